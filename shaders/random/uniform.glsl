// `bounds` are the first and last floats of the interval, which rounding must not leave.

#include "threefry.glsl"

vec4 computeTexel(int texel) {
  vec4 centred = 2.0 * toFractions(randomBits(texel, 0)) - 1.0;
  return clamp(middle + radius * centred, bounds.x, bounds.y);
}
