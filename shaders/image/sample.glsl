// Reads `image`, of `old_size` (height, width), between pixels. Positions are (row, column), with
// pixel centres at whole numbers, and `channels` counts Values.

// The output index taken apart.
struct Place { int image; vec2 pixel; int channel; };

Place placeOf(int index) {
  int channel = splitIndex(index, channels);
  int column = splitIndex(index, new_size.y), row = splitIndex(index, new_size.x);
  return Place(index, vec2(row, column), channel);
}

// a / b. Where that is a multiple of 0.5, and so decides a tie, it is exact on every driver.
vec2 quotient(vec2 a, vec2 b) {
  vec2 estimate = a / b, rounded = 0.5 * roundEven(2.0 * estimate);
  return choose(equal(rounded * b, a).xyxy, rounded.xyxy, estimate.xyxy).xy;
}

Value readPixel(Place place, vec2 pixel, Value outside) {
  bool inside = all(greaterThanEqual(pixel, vec2(0))) && all(lessThan(pixel, vec2(old_size)))
      && !any(isNanBits(pixel.xyxy));
  ivec2 at = inside ? ivec2(pixel) : ivec2(0);
  int index = ((place.image * old_size.x + at.x) * old_size.y + at.y) * channels + place.channel;
  Value value = readImageValue(index);
  return inside ? value : outside;
}

#if BILINEAR
// A neighbour without weight is not used, so it may be NaN or infinite.
Value blend(Value a, Value b, float fraction) {
  return fraction > 0.0 && a != b ? a + (b - a) * fraction : a;
}

Value sampleImage(Place place, vec2 position, Value outside) {
  vec2 corner = floor(position), fraction = position - corner;
  Value top = blend(readPixel(place, corner, outside),
                    readPixel(place, corner + vec2(0, 1), outside), fraction.y);
  Value bottom = blend(readPixel(place, corner + vec2(1, 0), outside),
                       readPixel(place, corner + vec2(1, 1), outside), fraction.y);
  return blend(top, bottom, fraction.x);
}
#else
Value sampleImage(Place place, vec2 position, Value outside) {
  return readPixel(place, floor(position + 0.5), outside);
}
#endif
