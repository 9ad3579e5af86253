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

// Four weights of a row, from `first` on. Those past the row's end weigh 0.
vec4 weightsFrom(int row, int first) {
  bvec4 inside = lessThan(first + ivec4(0, 1, 2, 3), ivec4(width));
  return choose(inside, readWeightsRun(row * width + first), vec4(0));
}

int computeValue(int index) {
  int row = divideIndex(index, samples), first = 16 * readParents(index);
  vec4 a = weightsFrom(row, first), b = weightsFrom(row, first + 4);
  vec4 c = weightsFrom(row, first + 8), d = weightsFrom(row, first + 12);
  vec4 fractions = toFractions(randomBits(index, level));
  vec4 ones = vec4(1);
  int group = pickLane(vec4(dot(a, ones), dot(b, ones), dot(c, ones), dot(d, ones)), fractions.x);
  vec4 lanes = group < 2 ? (group == 0 ? a : b) : (group == 2 ? c : d);
  return first + 4 * group + pickLane(lanes, fractions.y);
}
