// Turns each update's DEPTH coordinates into one slot number, or -1 if any is out of range.
// Each batch of updates has slots of its own.

Value computeValue(int update) {
  int slot = divideIndex(update, batch_size);
  bool inside = true;
  for (int axis = 0; axis < DEPTH; axis++) {
    int coordinate = readIndices(update * DEPTH + axis);
    inside = inside && coordinate >= 0 && coordinate < extents[axis];
    slot = slot * extents[axis] + coordinate;
  }
  return inside ? slot : -1;
}
