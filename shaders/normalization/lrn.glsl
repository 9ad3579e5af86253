#include "lrn_norm.glsl"

Texel computeTexel(int texel) {
  return opLrn(readXTexel(texel), normAt(texel), vec4(beta));
}
