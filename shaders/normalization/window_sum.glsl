// One stretch of a wide window's sum: adds the texels at `offsets` (first, past last) to `partial`.

#include "depth_window.glsl"

Texel computeTexel(int texel) {
  ivec4 low, high;
  depthWindow(texel, radius, low, high);
  int first = max(texel + offsets.x, low.x >> 2);
  int last = min(texel + offsets.y - 1, high.w >> 2);
  vec4 total = vec4(0.0);
  for (int other = first; other <= last; other++) {
    total += sumInside(low, high, other, readValuesTexel(other));
  }
  return readPartialTexel(texel) + total;
}
