// For [outer, extent, inner], the place of the best element in each chunk of the middle axis.
// With PLAYOFF, the chunks are instead of the `count` winners of an earlier pass.

#include "reduction/contest.glsl"

Value computeValue(int index) {
  int column = splitIndex(index, inner);
  int first = splitIndex(index, chunks) * chunk_size;

  // If nothing beats the lowest score, the first place of the whole axis wins in the end.
  ivec4 best = ivec4(LOWEST_SCORE), winners = ivec4(0);
  for (int i = first; i < min(first + chunk_size, count); i++) {
#if PLAYOFF
    int place = readEarlier((index * count + i) * inner + column);
#else
    int place = i;
#endif
    ivec4 scores = scoresOf(readXValue((index * extent + place) * inner + column));
    challenge(best, winners, scores, ivec4(place));
  }
  return Value(winners);
}
