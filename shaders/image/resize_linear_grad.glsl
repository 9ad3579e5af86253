// The transpose of resize_linear.glsl: each old pixel gathers from the resized pixels that read
// it. A long run of them is shared among the entries of the output's leading axis.

#include "linear_taps.glsl"

// The first resized position at or past the centre of old pixel `pixel`.
int firstPositionFrom(int pixel) {
  return clamp(scaleIndex(pixel, ivec3(ratio.z, ratio.x - 1 - ratio.y, ratio.x)), 0, new_extent);
}

Value computeValue(int index) {
  int offset = splitIndex(index, inner);
  int pixel = splitIndex(index, old_extent);
  int line = splitIndex(index, outer);
  int first = (pixel == 0 ? 0 : firstPositionFrom(pixel - 1)) + index * part_size;
  int stop = min(first + part_size, firstPositionFrom(pixel + 1));

  Value total = Value(0);
  for (int position = first; position < stop; position++) {
    float fraction;
    int lower = lowerTap(position, fraction);
    float weight = lower == pixel ? 1.0 - fraction : fraction;
    Value slope = readXValue((line * new_extent + position) * inner + offset);
    total += weight == 0.0 ? Value(0) : weight * slope;
  }
  return total;
}
