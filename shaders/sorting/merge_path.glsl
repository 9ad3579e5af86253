// Merges neighbouring sorted runs of `run` pairs, and keeps the first `merged_run` of each result.
// A row has `row_length` pairs, so its last run may be short or lack a partner. An invocation
// finds where its outputs start in the two runs (the "merge path") and walks on from there.

#include "sorting/pairs.glsl"

int left, leftEnd, right, rightEnd;
ivec2 leftHead, rightHead;

// Gets ready to give the pairs of a merged row from `position` on.
void startMerging(int row, int position) {
  int skipped = splitIndex(position, merged_run);
  int rowEnd = (row + 1) * row_length;
  int leftStart = row * row_length + 2 * run * position;
  leftEnd = min(leftStart + run, rowEnd);
  rightEnd = min(leftEnd + run, rowEnd);

  // How many of the skipped outputs come from the left run.
  int low = max(0, skipped - (rightEnd - leftEnd)), high = min(skipped, leftEnd - leftStart);
  while (low < high) {
    int middle = (low + high) >> 1;
    bool more = pairAt(leftStart + middle).x <= pairAt(leftEnd + skipped - 1 - middle).x;
    low = more ? middle + 1 : low;
    high = more ? high : middle;
  }
  left = leftStart + low;
  right = leftEnd + skipped - low;
  leftHead = pairAt(left);
  rightHead = pairAt(right);
}

// The lower of the two heads. Ties go to the left run, which keeps the sort stable.
ivec2 takeNext() {
  bool fromLeft = right >= rightEnd || (left < leftEnd && leftHead.x <= rightHead.x);
  ivec2 taken = fromLeft ? leftHead : rightHead;
  left += int(fromLeft);
  right += int(!fromLeft);
  ivec2 next = pairAt(fromLeft ? left : right);
  leftHead = fromLeft ? next : leftHead;
  rightHead = fromLeft ? rightHead : next;
  return taken;
}

ivec4 takeTwo() {
  ivec2 first = takeNext();
  return ivec4(first, takeNext());
}
