// Sums up each chunk of a row of [rows, extent] in one reading. The output texel holds the
// largest element, `peak`, and the sum of exp(element - peak), which is NaN if the softmax is.
// With MERGE, a row is `extent` such texels.

#include "reduction/chunks.glsl"

// Finite, so that the difference from an element of minus infinity is not NaN.
const float LOWEST = -3.4028234e38;

// Adds `weights` times exp(values) to each lane's summary. The built-in exp is good enough
// here: its error grows with the gap, where the term no longer counts.
void absorb(inout vec4 peaks, inout vec4 sums, vec4 values, vec4 weights) {
  vec4 ratio = exp(-abs(values - peaks));
  sums = choose(greaterThan(values, peaks), sums * ratio + weights, sums + weights * ratio);
  peaks = max(peaks, values);
}

Texel computeTexel(int index) {
  int first = splitIndex(index, chunks) * chunk_size;
  int start = index * extent + first;
  int stop = start + min(chunk_size, extent - first);

  vec4 peaks = vec4(LOWEST), sums = vec4(0.0);
  bvec4 spoiled = bvec4(false);
#if MERGE
  for (int texel = start; texel < stop; texel++) {
    vec4 summary = readXTexel(texel);
    absorb(peaks, sums, summary.xxxx, summary.yyyy);
  }
#else
  for (int texel = start >> 2; 4 * texel < stop; texel++) {
    vec4 values = choose(lanesInChunk(texel, start, stop), readXTexel(texel), vec4(-INFINITY));
    spoiled = either(spoiled, isNanBits(values));
    absorb(peaks, sums, values, vec4(1.0));
  }
  absorb(peaks, sums, peaks.zwxy, sums.zwxy);
  absorb(peaks, sums, peaks.yxwz, sums.yxwz);
#endif
  bool undefined = any(spoiled) || floatBitsToInt(peaks.x) == floatBitsToInt(INFINITY);
  return vec4(peaks.x, undefined ? NAN : sums.x, 0.0, 0.0);
}
