// Interpolates along the middle axis of [outer, extent, inner]. A "pixel" is `inner` elements.

#include "linear_taps.glsl"
#include "pixels.glsl"

int sourceOf(int pixel) {
  float fraction;
  int lower = lowerTap(splitIndex(pixel, new_extent), fraction);
  return pixel * old_extent + lower;
}

float fractionOf(int pixel) {
  float fraction;
  lowerTap(splitIndex(pixel, new_extent), fraction);
  return fraction;
}

Texel computeTexel(int texel) {
  ivec4 offset;
  ivec4 pixels = pixelsOf(texel, inner, offset);
  ivec4 source = FOR_EACH_LANE(ivec4, sourceOf, pixels) * inner + offset;
  vec4 fraction = FOR_EACH_LANE(vec4, fractionOf, pixels);
  vec4 before = readElements(source), after = readElements(source + inner);
  return choose(equal(fraction, vec4(0.0)), before, before + (after - before) * fraction);
}
