// The mean and variance of each chunk of a row of [rows, extent], as one texel:
// (rough mean, what the rough mean misses, variance, number of elements).
// With MERGE, a row is `extent` such texels. Without CENTERED, the mean is taken to be 0.
//
// A chunk is read twice: for a rough mean, and then for the deviations from it. That keeps all
// digits when the mean is large beside the spread.

#include "reduction/chunks.glsl"

float sumOfLanes(vec4 x) { return (x.x + x.y) + (x.z + x.w); }

// Deviations must be from the value that is stored. A GPU would take them from the unrounded one.
float roughMean(float total, float count) { return opaque(total / count); }

// A texel's elements less `center`, with 0 for those outside the chunk.
vec4 deviations(int texel, int start, int stop, float center) {
  return choose(lanesInChunk(texel, start, stop), readXTexel(texel) - center, vec4(0.0));
}

Texel computeTexel(int index) {
  int first = splitIndex(index, chunks) * chunk_size;
  int start = index * extent + first;
  int stop = start + min(chunk_size, extent - first);

  float count = 0.0, rough = 0.0;
  vec4 sums = vec4(0.0), squares = vec4(0.0);
#if MERGE
  for (int texel = start; texel < stop; texel++) {
    vec4 part = readXTexel(texel);
    rough += part.w * part.x;
    count += part.w;
  }
  rough = roughMean(rough, count);
  for (int texel = start; texel < stop; texel++) {
    vec4 part = readXTexel(texel);
    float gap = opaque(part.x - rough) + part.y;
    sums.x += part.w * gap;
    squares.x += part.w * (gap * gap + part.z);
  }
#else
  count = float(stop - start);
  int texel = start >> 2;
#if CENTERED
  vec4 totals = vec4(0.0);
  do {
    totals += deviations(texel, start, stop, 0.0);
  } while (4 * ++texel < stop);
  rough = roughMean(sumOfLanes(totals), count);
  texel = start >> 2;
#endif
  do {
    vec4 gaps = opaque(deviations(texel, start, stop, rough));
#if CENTERED
    sums += gaps;
#endif
    squares += gaps * gaps;
  } while (4 * ++texel < stop);
#endif
  float missed = sumOfLanes(sums) / count;
  float variance = sumOfLanes(squares) / count - missed * missed;
  // Rounding can leave a constant row's variance just under 0. abs, unlike max, keeps NaN.
  return vec4(rough, missed, abs(variance), count);
}
