#include "depth_window.glsl"
#include "lrn_formulas.glsl"

// bias + alpha * (the sum of squares of x over the window), for the four lanes of a texel.
vec4 normAt(int texel) {
  ivec4 low, high;
  depthWindow(texel, DEPTH_RADIUS, low, high);
  vec4 squares = vec4(0.0);
  for (int offset = -REACH; offset <= REACH; offset++) {
    vec4 x = readXTexel(texel + offset);
    squares += sumInside(low, high, texel + offset, x * x);
  }
  return opLrnNorm(squares, vec4(bias), vec4(alpha));
}
