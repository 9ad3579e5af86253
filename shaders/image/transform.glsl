// A projective map from output pixels to input positions. FILL_MODE names the function that
// brings positions outside the image back in.

#include "sample.glsl"

vec2 constantFill(vec2 position, vec2 size) { return position; }

vec2 nearestFill(vec2 position, vec2 size) { return clamp(position, vec2(0), size - 1.0); }

// Mirrors in the image's outer edges, half a pixel beyond the outermost centres.
vec2 reflectFill(vec2 position, vec2 size) {
  vec2 period = 2.0 * size;
  vec2 near = position - period * floor((position + 0.5) / period + 0.5);
  return nearestFill(max(near, -1.0 - near), size);
}

// As in TensorFlow, repeats are counted in steps of size - 1, but taken off in steps of size.
vec2 wrapFill(vec2 position, vec2 size) {
  vec2 repeats = floor(quotient(abs(position), max(size - 1.0, 1.0)));
  vec2 before = vec2(lessThan(position, vec2(0))), after = vec2(greaterThan(position, size - 1.0));
  return nearestFill(position + size * (before * (repeats + 1.0) - after * repeats), size);
}

Value computeValue(int index) {
  vec2 pixel;
  ivec2 layer = layerOf(index, pixel);
  int texel = 2 * min(layer.x, last_transform);
  vec4 first = readTransformsTexel(texel), second = readTransformsTexel(texel + 1);
  vec3 point = vec3(pixel.yx, 1);
  float depth = dot(vec3(second.zw, 1), point);
  vec2 projected = vec2(dot(vec3(first.w, second.xy), point), dot(first.xyz, point));
  if (depth == 0.0) return Value(fill_value);
  vec2 position = FILL_MODE(quotient(projected, vec2(depth)), vec2(old_size));
  return sampleImage(layer, position, Value(fill_value));
}
