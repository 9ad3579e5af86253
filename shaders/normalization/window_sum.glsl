// One stretch of a wide window's sum: adds the texels at `offsets` (first, past last) to `partial`.

#include "depth_window.glsl"

Texel computeTexel(int texel) {
  DepthWindow window = depthWindow(texel, radius);
  int first = max(texel + offsets.x, window.first.x >> 2);
  int last = min(texel + offsets.y - 1, window.last.w >> 2);
  vec4 total = vec4(0.0);
  for (int other = first; other <= last; other++) {
    total += sumInside(window, other, readValuesTexel(other));
  }
  return readPartialTexel(texel) + total;
}
