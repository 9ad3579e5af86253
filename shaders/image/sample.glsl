// Reads `image`, of `old_size` (height, width), between pixels. Positions are (row, column), with
// pixel centres at whole numbers, and `channels` counts Values.

// Takes an output's index apart. Returns its image and channel, which are called its layer.
ivec2 layerOf(int index, out vec2 pixel) {
  int channel = splitIndex(index, channels);
  int column = splitIndex(index, new_size.y), row = splitIndex(index, new_size.x);
  pixel = vec2(row, column);
  return ivec2(index, channel);
}

// a / b. Where that is a multiple of 0.5, and so decides a tie, it is exact on every driver.
vec2 quotient(vec2 a, vec2 b) {
  vec2 estimate = a / b, rounded = 0.5 * roundEven(2.0 * estimate);
  return choose(equal(rounded * b, a).xyxy, rounded.xyxy, estimate.xyxy).xy;
}

Value readPixel(ivec2 layer, vec2 pixel, Value outside) {
  bool inside = all(greaterThanEqual(pixel, vec2(0))) && all(lessThan(pixel, vec2(old_size)))
      && !any(isNanBits(pixel.xyxy));
  ivec2 at = inside ? ivec2(pixel) : ivec2(0);
  int index = ((layer.x * old_size.x + at.x) * old_size.y + at.y) * channels + layer.y;
  Value value = readImageValue(index);
  return inside ? value : outside;
}

#if BILINEAR
// A neighbour without weight is not used, so it may be NaN or infinite.
Value blend(Value a, Value b, float fraction) {
  return fraction > 0.0 && a != b ? a + (b - a) * fraction : a;
}

Value sampleImage(ivec2 layer, vec2 position, Value outside) {
  vec2 corner = floor(position), fraction = position - corner;
  Value top = blend(readPixel(layer, corner, outside),
                    readPixel(layer, corner + vec2(0, 1), outside), fraction.y);
  Value bottom = blend(readPixel(layer, corner + vec2(1, 0), outside),
                       readPixel(layer, corner + vec2(1, 1), outside), fraction.y);
  return blend(top, bottom, fraction.x);
}
#else
Value sampleImage(ivec2 layer, vec2 position, Value outside) {
  return readPixel(layer, floor(position + 0.5), outside);
}
#endif
