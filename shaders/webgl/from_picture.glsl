// Fills a tensor from a picture of any size, as `read_picture` does in Python.

#include "webgl/picture.glsl"

uniform sampler2D glb_picture;
out Texel glb_output;

// Transparent parts are shown over white, unless the tensor takes alpha too.
vec4 pixelAt(ivec2 place) {
  vec4 color = texelFetch(glb_picture, place, 0);
  return CHANNELS == 4 ? color : mix(vec4(1.0), color, color.a);
}

// A bilinear filter that widens as the picture shrinks, so that every pixel counts. The player
// keeps the loops short: it first shrinks a picture that is very many times too large.
vec4 colorAt(ivec2 pixel) {
  vec2 size = vec2(textureSize(glb_picture, 0)), scale = size / vec2(EXTENT);
  if (CROPS) scale = vec2(min(scale.x, scale.y));
  vec2 centre = (vec2(pixel) + 0.5 - 0.5 * vec2(EXTENT)) * scale + 0.5 * size;
  vec2 reach = max(scale, 1.0);
  ivec2 first = ivec2(max(centre - reach + 0.5, 0.0)), end = ivec2(min(centre + reach + 0.5, size));
  vec4 sum = vec4(0.0);
  float total = 0.0, opacity = 0.0;  // colours count as much as they show
  for (int y = first.y; y < end.y; y++) {
    for (int x = first.x; x < end.x; x++) {
      vec2 shares = max(1.0 - abs(vec2(x, y) + 0.5 - centre) / reach, 0.0);
      vec4 color = pixelAt(ivec2(x, y));
      float weight = shares.x * shares.y, shown = CHANNELS == 4 ? weight * color.a : weight;
      sum += vec4(shown * color.rgb, weight * color.a);
      total += weight;
      opacity += shown;
    }
  }
  return opacity > 0.0 ? sum / vec4(vec3(opacity), total) : pixelAt(ivec2(centre));
}

float elementAt(int index) {
  int pixel = index / PIXEL_STRIDE % (EXTENT.x * EXTENT.y);
  int channel = index / CHANNEL_STRIDE % CHANNELS;
  vec4 color = colorAt(ivec2(pixel % EXTENT.x, pixel / EXTENT.x));
  float level = CHANNELS == 1 ? dot(color.rgb, vec3(0.299, 0.587, 0.114)) : color[channel];
  return (mix(glb_range.x, glb_range.y, level) - MEAN[channel]) / DEVIATION[channel];
}

void main() {
  int first = 4 * (int(gl_FragCoord.y) * TEXTURE_WIDTH + int(gl_FragCoord.x));
  vec4 values;
  for (int lane = 0; lane < 4; lane++) values[lane] = elementAt(first + lane);
  glb_output = Texel(IS_INTEGER ? round(values) : values);
}
