// Sizes are (height, width), and `channels` counts Values.

#include "scale_index.glsl"

Value computeValue(int index) {
  int channel = splitIndex(index, channels);
  int column = min(scaleIndex(splitIndex(index, new_size.y), column_ratio), old_size.y - 1);
  int row = min(scaleIndex(splitIndex(index, new_size.x), row_ratio), old_size.x - 1);
  return readImagesValue(((index * old_size.x + row) * old_size.y + column) * channels + channel);
}
