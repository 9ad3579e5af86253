// Attention over one chunk of slots: the values, weighted by exp(score - the chunk's peak score).
// A chunk's texels are those sums, and then one that holds the peak and the total weight.

#include "attention/spans.glsl"

#define LOWEST (-3.4028234e38)

int rowScores;  // the texel of the scores of the part's first slots
ivec2 span;
float peak = LOWEST, total = 0.0;
vec4 sums = vec4(0.0);

// Adds four slots. When the peak rises, what has been summed so far is scaled down to it.
void addSlots(int slot, mat4 values) {
  bvec4 isSeen = inSpan(slot, span);
  vec4 scores = readScoresTexel(rowScores + (slot >> 2)), seen = choose(isSeen, scores, vec4(LOWEST));
  float newPeak = max(peak, max(max(seen.x, seen.y), max(seen.z, seen.w)));
  float shrink = exp(peak - newPeak);
  vec4 weights = choose(isSeen, exp(scores - newPeak), vec4(0.0));
  for (int i = 0; i < 4; i++) values[i] = isSeen[i] ? values[i] : vec4(0.0);
  sums = sums * shrink + values * weights;
  total = total * shrink + dot(weights, vec4(1.0));
  peak = newPeak;
}

Texel computeTexel(int texel) {
  int row = texel, column = splitIndex(row, depth_texels + 1), chunk = splitIndex(row, chunks);
  bool isRecent = chunk >= settled_chunks;
  if (isRecent) chunk -= settled_chunks;
  int slots = isRecent ? recent_slots : settled_slots;
  ivec4 spans = spansOf(row);
  span = clamp(isRecent ? spans.zw : spans.xy, chunk * CHUNK, min((chunk + 1) * CHUNK, slots));
  rowScores = (row * (settled_slots + recent_slots) + (isRecent ? settled_slots : 0)) >> 2;
  int start = cacheHeadOf(row) * slots * depth_texels + min(column, depth_texels - 1);

  // One loop for each part, since a choice inside the loop would fetch from both.
  for (int slot = span.x & ~3; slot < (isRecent ? 0 : span.y); slot += 4) {
    addSlots(slot, readFourSlots(readSettledTexel, start + slot * depth_texels));
  }
  for (int slot = span.x & ~3; slot < (isRecent ? span.y : 0); slot += 4) {
    addSlots(slot, readFourSlots(readRecentTexel, start + slot * depth_texels));
  }
  return column < depth_texels ? sums : vec4(peak, total, 0.0, 0.0);
}
