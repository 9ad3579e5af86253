// For each slot, the position of its last update among the `count` sorted ones, or -1 if none.

#include "sorting/pairs.glsl"

Value computeValue(int slot) {
  int low = 0, high = count;
  bool found = false;
  while (low < high) {
    int middle = (low + high) >> 1;
    int key = pairAt(middle).x;
    found = found || key == slot;
    low = key <= slot ? middle + 1 : low;
    high = key <= slot ? high : middle;
  }
  return found ? low - 1 : -1;
}
