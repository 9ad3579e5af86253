// Winograd's transform of the input. Each patch of 2 x 2 outputs sees 4 x 4 pixels, and those
// become 16 terms. The result is [4, 4, batch, patch rows, patch columns, channels].
//
// Along one axis, the terms of pixels d0 to d3 are d0 - d2, d1 + d2, d2 - d1 and d1 - d3.

#include "convolution/places.glsl"

// Zero outside the picture.
vec4 readPixel(int image, int row, int column, int channel) {
  bool inside = isWithin(row, input_size.x) && isWithin(column, input_size.y);
  int pixel = (image * input_size.x + row) * input_size.y + column;
  vec4 value = readXTexel(inside ? pixel * channel_texels + channel : 0);
  return inside ? value : vec4(0.0);
}

vec4 computeTexel(int texel) {
  int channel = splitIndex(texel, channel_texels);
  ivec2 corner;
  corner.y = 2 * splitIndex(texel, patch_counts.y) - pad_before.y;
  corner.x = 2 * splitIndex(texel, patch_counts.x) - pad_before.x;
  int image = splitIndex(texel, batch);

  // For both axes at once: the term's two pixels, and the sign of the second.
  ivec2 term = ivec2(texel >> 2, texel & 3);
  ivec2 isSum = ivec2(equal(term, ivec2(1))), isLast = ivec2(equal(term, ivec2(3)));
  ivec2 first = corner + term - 2 * isLast;
  ivec2 second = corner + 2 + isLast - ivec2(equal(term, ivec2(2)));
  vec2 signs = vec2(2 * isSum - 1);

  vec4 upper = readPixel(image, first.x, first.y, channel) +
               signs.y * readPixel(image, first.x, second.y, channel);
  vec4 lower = readPixel(image, second.x, first.y, channel) +
               signs.y * readPixel(image, second.x, second.y, channel);
  return upper + signs.x * lower;
}
