// The products of a query with four keys. Keys outside its spans are not read, and give 0.

#include "attention/spans.glsl"

Texel computeTexel(int texel) {
  int row = texel, slot = 4 * splitIndex(row, (settled_slots + recent_slots) >> 2);
  bool isRecent = slot >= settled_slots;
  if (isRecent) slot -= settled_slots;
  ivec4 spans = spansOf(row);
  bvec4 isSeen = inSpan(slot, isRecent ? spans.zw : spans.xy);
  int key = (cacheHeadOf(row) * (isRecent ? recent_slots : settled_slots) + slot) * depth_texels;
  int steps = any(isSeen) ? depth_texels : 0;

  // One loop for each part, since a choice inside the loop would fetch from both.
  vec4 sums = vec4(0.0);
  for (int i = 0; i < (isRecent ? 0 : steps); i++) {
    sums += readQTexel(row * depth_texels + i) * readFourSlots(readSettledTexel, key + i);
  }
  for (int i = 0; i < (isRecent ? steps : 0); i++) {
    sums += readQTexel(row * depth_texels + i) * readFourSlots(readRecentTexel, key + i);
  }
  return choose(isSeen, sums, vec4(0.0));
}
