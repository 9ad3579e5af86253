#include "sample.glsl"

Value computeValue(int index) {
  vec2 pixel;
  ivec2 layer = layerOf(index, pixel);
  vec2 offset = pixel - center;
  vec2 position = center + cosine * offset + sine * vec2(offset.y, -offset.x);
  return sampleImage(layer, position, readFillValue(layer.y));
}
