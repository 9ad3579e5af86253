// Draws a tensor as a picture over the whole viewport, with its first row at the top.

#include "webgl/picture.glsl"

uniform Sampler glb_tensor;
in vec2 glb_place;
out vec4 glb_output;

float channelAt(int pixel, int channel) {
  int index = pixel * PIXEL_STRIDE + min(channel, CHANNELS - 1) * CHANNEL_STRIDE;
  ivec2 place = ivec2(index / 4 % TEXTURE_WIDTH, index / 4 / TEXTURE_WIDTH);
  float value = float(texelFetch(glb_tensor, place, 0)[index % 4]);
  return (value - glb_range.x) / (glb_range.y - glb_range.x);
}

void main() {
  ivec2 place = clamp(ivec2(glb_place * vec2(EXTENT)), ivec2(0), EXTENT - 1);
  int pixel = place.y * EXTENT.x + place.x;
  float alpha = CHANNELS == 4 ? channelAt(pixel, 3) : 1.0;
  glb_output = vec4(channelAt(pixel, 0), channelAt(pixel, 1), channelAt(pixel, 2), alpha);
}
