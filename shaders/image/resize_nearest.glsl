// Sizes are (height, width).

#include "pixels.glsl"
#include "scale_index.glsl"

int sourceOf(int pixel) {
  int column = min(scaleIndex(splitIndex(pixel, new_size.y), column_ratio), old_size.y - 1);
  int row = min(scaleIndex(splitIndex(pixel, new_size.x), row_ratio), old_size.x - 1);
  return (pixel * old_size.x + row) * old_size.y + column;
}

Texel computeTexel(int texel) {
  ivec4 offset;
  ivec4 pixels = pixelsOf(texel, channels, offset);
  return readElements(FOR_EACH_LANE(ivec4, sourceOf, pixels) * channels + offset);
}
