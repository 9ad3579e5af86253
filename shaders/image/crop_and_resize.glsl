#include "sample.glsl"

Value computeValue(int index) {
  vec2 pixel;
  ivec2 layer = layerOf(index, pixel);
  vec4 box = readBoxesTexel(layer.x);
  layer.x = readBoxImages(layer.x);
  if (layer.x < 0 || layer.x >= batch) return Value(0);

  // A crop's lone row or column lies in the middle of the box.
  vec2 steps = vec2(max(new_size - 1, 1));
  vec2 taken = pixel + 0.5 * vec2(equal(new_size, ivec2(1)));
  // From 0 to `steps` across the image. Nothing is divided yet, so an edge is never overshot.
  vec2 along = box.xy * (steps - taken) + box.zw * taken;
  vec2 last = vec2(old_size - 1);
  vec2 scaled = along * last;
  if (any(lessThan(scaled, vec2(0))) || any(greaterThan(scaled, steps * last))
      || any(isNanBits(scaled.xyxy))) {
    return Value(fill_value);
  }
  return sampleImage(layer, min(quotient(scaled, steps), last), Value(fill_value));
}
