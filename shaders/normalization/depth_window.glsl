// Sums over the channels within DEPTH_RADIUS of each lane. Everything is in flat indices, so a
// texel may straddle pixels and any depth works.

#define REACH ((DEPTH_RADIUS + 3) / 4)  // texels to either side that a window can touch

struct DepthWindow { ivec4 first; ivec4 last; };

DepthWindow depthWindow(int texel, int radius) {
  ivec4 lanes = laneIndices(texel);
  ivec4 channel = wrapIndex(max(lanes, 0), depth);
  return DepthWindow(lanes - min(channel, radius), lanes + min(depth - 1 - channel, radius));
}

// For each lane, the sum of those of `values`, the elements of `texel`, that lie in its window.
vec4 sumInside(DepthWindow window, int texel, vec4 values) {
  vec4 total = vec4(0.0);
  for (int lane = 0; lane < 4; lane++) {
    int index = 4 * texel + lane;
    bvec4 outside = lessThan((index - window.first) | (window.last - index), ivec4(0));
    total += choose(outside, vec4(0.0), vec4(values[lane]));
  }
  return total;
}
