// Sums over the channels within DEPTH_RADIUS of each lane. Everything is in flat indices, so a
// texel may straddle pixels and any depth works.

#define REACH ((DEPTH_RADIUS + 3) / 4)  // texels to either side that a window can touch

// The lowest and the highest index in each lane's window.
void depthWindow(int texel, int radius, out ivec4 low, out ivec4 high) {
  ivec4 lanes = laneIndices(texel);
  ivec4 channel = wrapIndex(max(lanes, 0), depth);
  low = lanes - min(channel, radius);
  high = lanes + min(depth - 1 - channel, radius);
}

// For each lane, the sum of those of `values`, the elements of `texel`, that lie in its window.
vec4 sumInside(ivec4 low, ivec4 high, int texel, vec4 values) {
  vec4 total = vec4(0.0);
  for (int lane = 0; lane < 4; lane++) {
    int index = 4 * texel + lane;
    bvec4 outside = lessThan((index - low) | (high - index), ivec4(0));
    total += choose(outside, vec4(0.0), vec4(values[lane]));
  }
  return total;
}
