// Fills a tensor from a picture of any size, which it stretches with bilinear interpolation.

#include "webgl/picture.glsl"

uniform sampler2D glb_picture;
out Texel glb_output;

vec4 pixelAt(ivec2 place) {
  return texelFetch(glb_picture, clamp(place, ivec2(0), textureSize(glb_picture, 0) - 1), 0);
}

// By hand, since a GPU's own filter may round its weights to 8 bits.
vec4 colorAt(ivec2 pixel) {
  vec2 scale = vec2(textureSize(glb_picture, 0)) / vec2(EXTENT);
  vec2 place = (vec2(pixel) + 0.5) * scale - 0.5, share = fract(place);
  ivec2 corner = ivec2(floor(place));
  vec4 top = mix(pixelAt(corner), pixelAt(corner + ivec2(1, 0)), share.x);
  vec4 bottom = mix(pixelAt(corner + ivec2(0, 1)), pixelAt(corner + 1), share.x);
  return mix(top, bottom, share.y);
}

float elementAt(int index) {
  int pixel = index / PIXEL_STRIDE % (EXTENT.x * EXTENT.y);
  vec4 color = colorAt(ivec2(pixel % EXTENT.x, pixel / EXTENT.x));
  if (CHANNELS == 1) return dot(color.rgb, vec3(0.299, 0.587, 0.114));
  return color[index / CHANNEL_STRIDE % CHANNELS];
}

void main() {
  int first = 4 * (int(gl_FragCoord.y) * TEXTURE_WIDTH + int(gl_FragCoord.x));
  vec4 values;
  for (int lane = 0; lane < 4; lane++) values[lane] = elementAt(first + lane);
  values = glb_range.x + values * (glb_range.y - glb_range.x);
  glb_output = Texel(IS_INTEGER ? round(values) : values);
}
