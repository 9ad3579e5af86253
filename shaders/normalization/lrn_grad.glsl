// Windows are symmetric, so the outputs that depend on a channel are those in its own window.
// Only they are visited, and the cost does not depend on the depth.

#include "lrn_norm.glsl"

Texel computeTexel(int texel) {
  ivec4 low, high;
  depthWindow(texel, DEPTH_RADIUS, low, high);
  vec4 shares = vec4(0.0);
  vec4 ownNorm = vec4(1.0);
  for (int other = texel - REACH; other <= texel + REACH; other++) {
    vec4 norm = normAt(other);
    if (other == texel) ownNorm = norm;
    shares += sumInside(low, high, other, opLrnShare(readDyTexel(other), readYTexel(other), norm));
  }
  return opLrnGrad(readXTexel(texel), readDyTexel(texel), ownNorm, shares, vec4(alpha), vec4(beta));
}
