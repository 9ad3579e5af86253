// Resizes the middle axis of [outer, old_extent, inner]. Each new position is a weighted sum of
// `band` neighbouring old ones, from its entry in `starts` on. `inner` counts Values.
// The output is [parts, outer, new_extent, inner]: a wide band is summed in parts.

Value computeValue(int index) {
  int lane = splitIndex(index, inner);
  int position = splitIndex(index, new_extent);
  int first = (splitIndex(index, outer) * old_extent + readStarts(position)) * inner + lane;
  int tap = index * part_size, stop = min(tap + part_size, band);

  Value total = Value(0.0);
  do {
    float weight = readWeights(position * band + tap);
    Value value = readXValue(first + tap * inner);
    // A tap without weight may lie past the end, or be NaN.
    total += weight != 0.0 ? weight * value : Value(0.0);
  } while (++tap < stop);
  return total;
}
