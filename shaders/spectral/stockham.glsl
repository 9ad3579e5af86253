// One pass of Stockham's FFT: joins `radix` transforms of length `span` into one.
// Each output is a polynomial in a single twiddle factor, with the inputs as its coefficients.

#include "pairs.glsl"

vec4 computeTexel(int texel) {
  ivec2 group = numberIndices(texel);
  ivec2 frequency = splitIndices(group, span * radix);
  ivec2 groupInRow = splitIndices(group, groups);
  int stride = groups * span;
  ivec2 first = group * stride * radix + groupInRow * span + wrapIndex(frequency.xyxy, span).xy;
  vec4 twiddle = unitCircle(direction * frequency, span * radix);

#if EVEN_SPAN
// Both numbers' inputs then share a texel.
#define readTerm(term) readXTexel((first.x + (term) * stride) >> 1)
#else
#define readTerm(term) readNumbers(first + (term) * stride)
#endif
  vec4 total = readTerm(radix - 1);
  for (int term = radix - 2; term >= 0; term--) {
    total = opComplexMultiply(total, twiddle) + readTerm(term);
  }
  return total * scale;
}
