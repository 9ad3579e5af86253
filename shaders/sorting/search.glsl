// For each value, counts the elements of its row that are lower or, with `right`, not higher.

#include "sorting/order.glsl"

Value computeValue(int index) {
  int key = orderKey(readValues(index));
  int row = divideIndex(index, values_per_row) * extent;
  int low = 0, high = extent;
  while (low < high) {
    int middle = (low + high) >> 1;
    int found = orderKey(readSequence(row + middle));
    bool before = found < key || (right && found == key);
    low = before ? middle + 1 : low;
    high = before ? high : middle;
  }
  return low;
}
