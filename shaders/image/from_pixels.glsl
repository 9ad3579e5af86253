// Sees grey, grey and alpha, RGB or RGBA as RGBA, and keeps the first `channels`.

ivec4 computeTexel(int texel) {
  ivec4 pixel = laneIndices(texel);
  ivec4 channel = splitIndex(pixel, channels);
  bvec4 isAlpha = equal(channel, ivec4(3));
  ivec4 colour = source_channels < 3 ? ivec4(0) : channel;
  ivec4 source = choose(isAlpha, ivec4(source_channels - 1), colour);
  ivec4 values = readPixelsLanes(pixel * source_channels + source);
  bool hasAlpha = (source_channels & 1) == 0;
  return hasAlpha ? values : choose(isAlpha, ivec4(255), values);
}
