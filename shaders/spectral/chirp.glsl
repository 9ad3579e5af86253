// Bluestein's factor: multiplies number k of each row by exp(direction * i pi k^2 / size).
// Rows go from `old_width` to `new_width`, and hold zeros from `size` on.

#include "pairs.glsl"
#include "image/scale_index.glsl"

// k^2 modulo 2 * size, exactly. As a float, k^2 would lose the phase from k = 4096 on.
int halfTurns(int k) { return k * k - 2 * size * scaleIndex(k, ivec3(k, 0, 2 * size)); }

vec4 computeTexel(int texel) {
  ivec2 row = numberIndices(texel);
  ivec2 k = splitIndices(row, new_width);
  // The filter is the chirp itself, also running backwards from the end: convolution is circular.
  if (is_filter) k = min(k, new_width - k);
  vec4 numbers = is_filter ? vec4(1, 0, 1, 0) : readNumbers(row * old_width + k);
  vec4 chirp = unitCircle(direction * ivec2(halfTurns(k.x), halfTurns(k.y)), 2 * size);
  return choose(lessThan(k.xxyy, ivec4(size)), opComplexMultiply(numbers, chirp) * scale, vec4(0));
}
