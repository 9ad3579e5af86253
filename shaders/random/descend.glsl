// One step down a tree of summed weights: from the node that a sample has reached, to one of its
// 16 children. Fresh bits at each step give even the rarest of a million classes its true chance.

#include "threefry.glsl"

// A lane, with chances in proportion to `weights`. If they are all 0, the first.
int pickLane(vec4 weights, float fraction) {
  // Summed in order, so that a lane of weight 0 ends exactly where the one before it does.
  float first = weights.x, second = opaque(first + weights.y), third = opaque(second + weights.z);
  float total = third + weights.w;
  vec3 ends = vec3(first, second, third);
  ivec3 passed = ivec3(lessThanEqual(ends, vec3(fraction * total)))
      & ivec3(lessThan(ends, vec3(total)));
  return passed.x + passed.y + passed.z;
}

int computeValue(int index) {
  int parent = readParents(index);
  int first = 4 * (divideIndex(index, samples) * parents_per_row + parent);
  vec4 a = readWeightsTexel(first), b = readWeightsTexel(first + 1);
  vec4 c = readWeightsTexel(first + 2), d = readWeightsTexel(first + 3);
  vec4 fractions = toFractions(randomBits(index, level));
  vec4 ones = vec4(1);
  int group = pickLane(vec4(dot(a, ones), dot(b, ones), dot(c, ones), dot(d, ones)), fractions.x);
  vec4 lanes = group < 2 ? (group == 0 ? a : b) : (group == 2 ? c : d);
  return 16 * parent + 4 * group + pickLane(lanes, fractions.y);
}
