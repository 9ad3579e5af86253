// Pads each axis with its own mirror image. `repeats_edge` is 1 if the image starts with the edge
// element, and 0 if it starts with the one next to it.

Value computeValue(int index) {
  int source = 0, stride = 1;
  for (int axis = RANK - 1; axis >= 0; axis--) {
    int coordinate = (axis == 0 ? index : splitIndex(index, padded_extents[axis])) - before[axis];
    int last = extents[axis] - 1;
    coordinate = coordinate < 0 ? -coordinate - repeats_edge : coordinate;
    coordinate = coordinate > last ? 2 * last - coordinate + repeats_edge : coordinate;
    source += coordinate * stride;
    stride *= extents[axis];
  }
  return readXValue(source);
}
