// For [rows, extent], the place of the best element in each chunk of a row. Reads whole texels.

#include "reduction/contest.glsl"

Value computeValue(int index) {
  int first = splitIndex(index, chunks) * chunk_size;
  int last = min(first + chunk_size, extent) - 1;
  int row = index * extent;

  ivec4 best = ivec4(LOWEST_SCORE), winners = ivec4(first);
  for (int texel = (row + first) >> 2; 4 * texel <= row + last; texel++) {
    ivec4 places = laneIndices(texel) - row;
    bvec4 outside = lessThan((places - first) | (last - places), ivec4(0));
    ivec4 scores = choose(outside, ivec4(LOWEST_SCORE), scoresOf(readXTexel(texel)));
    challenge(best, winners, scores, places);
  }
  int highest = max(max(best.x, best.y), max(best.z, best.w));
  winners = choose(equal(best, ivec4(highest)), winners, ivec4(extent));
  return min(min(winners.x, winners.y), min(winners.z, winners.w));
}
