// A matrix product whose inner axis is so short that blocks would not repay their extra passes.
// Strides are (batch, row, column). Those of `b`, and `columns`, count Values.

Value computeValue(int index) {
  int column = splitIndex(index, columns);
  int row = splitIndex(index, rows);
  int left = index * a_strides.x + row * a_strides.y;
  int right = index * b_strides.x + column * b_strides.z;

  Value total = Value(0);
  int remaining = depth;
  do {
    total += readA(left) * readBValue(right);
    left += a_strides.z;
    right += b_strides.y;
  } while (--remaining > 0);
  return total;
}
