// Evenly spaced floats. They are counted from the anchor, the element nearest to zero, so that
// nothing cancels. `coarse_step` has few enough bits for its products to be exact.

Texel computeTexel(int texel) {
  ivec4 index = laneIndices(texel);
  vec4 steps = vec4(index - anchor_index);
  vec4 value = opaque(steps * coarse_step) + opaque(steps * fine_step + anchor);
  value = choose(equal(index, ivec4(outputSize() - 1)), vec4(last), value);
  return choose(equal(index, ivec4(0)), vec4(first), value);
}
