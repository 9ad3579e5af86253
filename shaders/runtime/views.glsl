// Helpers for the generated code that reads a tensor through a view.

// Negative where a coordinate is not in range.x <= coordinate < range.y.
int glb_outside(int at, ivec2 range) { return (at - range.x) | (range.y - 1 - at); }
ivec4 glb_outside(ivec4 at, ivec2 range) { return (at - range.x) | (range.y - 1 - at); }

// The lanes of `texel` that hold four flat indices.
vec4 glb_pick(vec4 texel, ivec4 at) {
  return vec4(laneOf(texel, at.x), laneOf(texel, at.y), laneOf(texel, at.z), laneOf(texel, at.w));
}
ivec4 glb_pick(ivec4 texel, ivec4 at) {
  return ivec4(laneOf(texel, at.x), laneOf(texel, at.y), laneOf(texel, at.z), laneOf(texel, at.w));
}

// The lowest and the highest texel among the indices whose `padding` is not negative.
ivec2 glb_endTexels(ivec4 indices, ivec4 padding) {
  bvec4 isPadding = lessThan(padding, ivec4(0));
  ivec4 low = choose(isPadding, ivec4(1 << 30), indices), high = choose(isPadding, ivec4(0), indices);
  return ivec2(min(min(low.x, low.y), min(low.z, low.w)),
               max(max(high.x, high.y), max(high.z, high.w))) >> 2;
}

// Four elements, each from `low`, which is texel number `lowTexel`, or else from `high`.
vec4 glb_pickPair(vec4 low, vec4 high, ivec4 at, int lowTexel) {
  return choose(equal(at >> 2, ivec4(lowTexel)), glb_pick(low, at), glb_pick(high, at));
}
ivec4 glb_pickPair(ivec4 low, ivec4 high, ivec4 at, int lowTexel) {
  return choose(equal(at >> 2, ivec4(lowTexel)), glb_pick(low, at), glb_pick(high, at));
}
