// Sums dy over the rectangle of resized pixels that copied this one. A large rectangle is shared
// among the entries of the output's leading axis, `part_size` pixels each.

#include "scale_index.glsl"

// The resized positions that pick `position`, as (first, past last): scaleIndex inverted.
ivec2 copiesOf(int position, ivec3 ratio, int oldExtent, int newExtent) {
  ivec3 inverse = ivec3(ratio.z, ratio.x - 1 - ratio.y, ratio.x);
  int first = position == 0 ? 0 : scaleIndex(position, inverse);
  int stop = position == oldExtent - 1 ? newExtent : scaleIndex(position + 1, inverse);
  return clamp(ivec2(first, stop), 0, newExtent);
}

Value computeValue(int index) {
  int channel = splitIndex(index, channels);
  ivec2 columns = copiesOf(splitIndex(index, old_size.y), column_ratio, old_size.y, new_size.y);
  ivec2 rows = copiesOf(splitIndex(index, old_size.x), row_ratio, old_size.x, new_size.x);
  int image = splitIndex(index, batch);

  int width = columns.y - columns.x;
  int row = index * part_size;
  int count = min(part_size, width * (rows.y - rows.x) - row);
  int column = splitIndex(row, max(width, 1));
  int corner = (image * new_size.x + rows.x) * new_size.y + columns.x;

  Value total = Value(0);
  for (; count > 0; count--) {
    total += readDyValue((corner + row * new_size.y + column) * channels + channel);
    if (++column == width) {
      column = 0;
      row++;
    }
  }
  return total;
}
