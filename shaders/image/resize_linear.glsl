// Interpolates along the middle axis of [outer, extent, inner]. `inner` counts Values.

#include "linear_taps.glsl"

Value computeValue(int index) {
  int offset = splitIndex(index, inner);
  float fraction;
  int lower = lowerTap(splitIndex(index, new_extent), fraction);
  int source = (index * old_extent + lower) * inner + offset;
  Value before = readXValue(source), after = readXValue(source + inner);
  return fraction == 0.0 ? before : before + (after - before) * fraction;
}
