// A segment's mean, from its sum. Empty segments give 0, and integers round towards 0.

vec4 opSegmentMean(vec4 total, vec4 count) { return total / max(count, 1.0); }
ivec4 opSegmentMean(ivec4 total, ivec4 count) {
  return sign(total) * ivec4(glb_magnitude(total) / uvec4(max(count, 1)));
}
