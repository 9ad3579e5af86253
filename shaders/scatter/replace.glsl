// Gives each row of [slots, inner] its last update, or leaves it as it is in `base`.

#include "sorting/pairs.glsl"

Value computeValue(int index) {
  Value kept = readBaseValue(index);
  int column = splitIndex(index, inner);
  int end = readEnds(index);
  return end < 0 ? kept : readUpdatesValue(pairAt(end).y * inner + column);
}
