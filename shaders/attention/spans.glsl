// A cache in two parts, `settled` and `recent`, each [batch, shared heads, slots, depth].
//
// A row is one head of one query, and `sharers` neighbouring heads use the same head of the cache.
// Each query has a texel in `spans`: the first and the end slot that it sees in either part.
// Scores count the settled slots and then the recent ones.

ivec4 spansOf(int row) { return readSpansTexel(divideIndex(row, heads)); }

// The number of the row's head among all those of the cache.
int cacheHeadOf(int row) {
  int head = splitIndex(row, heads);
  return divideIndex(divideIndex(row, queries) * heads + head, sharers);
}

// Which of the four slots from `first` on lie in `span`.
bvec4 inSpan(int first, ivec2 span) {
  ivec4 slots = first + ivec4(0, 1, 2, 3);
  return both(greaterThanEqual(slots, span.xxxx), lessThan(slots, span.yyyy));
}

// Texel `at` of the cache, and the same texel of the three slots after it.
#define readTwoSlots(read, at) read(at), read(at + depth_texels)
#define readFourSlots(read, at) mat4(readTwoSlots(read, at), readTwoSlots(read, at + 2 * depth_texels))
