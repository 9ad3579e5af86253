#include "sample.glsl"

Value computeValue(int index) {
  Place place = placeOf(index);
  vec2 offset = place.pixel - center;
  vec2 position = center + cosine * offset + sine * vec2(offset.y, -offset.x);
  return sampleImage(place, position, readFillValue(place.channel));
}
