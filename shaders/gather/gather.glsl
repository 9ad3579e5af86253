// output[b, o, i, v] = x[b, o, indices[b, i, 0], ..., indices[b, i, DEPTH - 1], v],
// or 0 where one of those indices is out of range.

Value computeValue(int index) {
  int slab = index;  // becomes (b, o)
  int within = splitIndex(slab, inner);
  int pick = splitIndex(slab, picks);
  int first = (divideIndex(slab, outer) * picks + pick) * DEPTH;

  int source = slab;
  bool inside = true;
  for (int axis = 0; axis < DEPTH; axis++) {
    int coordinate = readIndices(first + axis);
    inside = inside && uint(coordinate) < uint(extents[axis]);
    source = source * extents[axis] + coordinate;
  }
  Value value = readXValue(source * inner + within);
  return inside ? value : Value(0);
}
