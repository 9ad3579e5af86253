// Box and Muller's method: two radii and two angles give four normal numbers.

#include "threefry.glsl"
#include "elementwise/exponential.glsl"
#include "spectral/unit_circle.glsl"

vec4 computeTexel(int texel) {
  uvec4 bits = randomBits(texel, 0);
  vec4 radii = sqrt(-2.0 * opLog(1.0 - toFractions(bits.xxzz)));
  return radii * unitCircle(ivec2(bits.yw >> 8), 1 << 24);
}
