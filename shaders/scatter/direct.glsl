// For small jobs: each output of [slots, inner] looks through all the updates, in order.
// They are summed, or with `replace` each takes the place of what came before.

Value computeValue(int index) {
  Value result = replace ? readBaseValue(index) : Value(0);
  int column = splitIndex(index, inner);
  for (int update = 0; update < count; update++) {
    Value value = readUpdatesValue(update * inner + column);
    if (readSlots(update) == index) result = replace ? value : result + value;
  }
  return result;
}
