#include "scale_index.glsl"

// The old pixel at or before resized `position`, and how far the position lies towards the next.
// Beyond the first and last pixels' centres, those pixels stand alone.
int lowerTap(int position, out float fraction) {
  int lower = scaleIndex(position, ratio);
  int remainder = position * ratio.x + ratio.y - lower * ratio.z;
  fraction = lower < 0 || lower >= old_extent - 1 ? 0.0 : float(remainder) / float(ratio.z);
  return clamp(lower, 0, old_extent - 1);
}
