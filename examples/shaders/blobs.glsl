// The pattern: each pixel is the sum of all the blobs. One texel is one pixel.

#include "blob.glsl"

vec4 computeTexel(int pixel) {
  vec2 position = positionOf(pixel % size.x, pixel / size.x);
  vec3 color = vec3(0.0);
  for (int index = 0; index < count; index++) {
    Blob blob = readBlob(index);
    color += blob.color * weightAt(stretch(blob, position - blob.centre));
  }
  return vec4(color, 0.0);
}
