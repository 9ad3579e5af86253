#include "threefry.glsl"

ivec4 computeTexel(int texel) {
  return ivec4(lessThan(toFractions(randomBits(texel, 0)), vec4(probability)));
}
