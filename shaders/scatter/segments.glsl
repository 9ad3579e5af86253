// One step of a segmented scan over updates that are sorted by slot. `inner` counts Values.
//
// At the lowest level an entry is an update. Above it, an entry is the sum of the last segment
// in a chunk of CHUNK_SIZE lower entries, and ends a stretch of `span` sorted positions.
// Each output sums its segment backwards from one entry to the start of that entry's chunk, and
// adds the carry if the segment began before that. Nothing is subtracted, so one segment's
// rounding or NaN never reaches another.

#include "sorting/pairs.glsl"

ivec2 pairOfEntry(int entry) { return pairAt((entry + 1) * span - 1); }

Value computeValue(int index) {
  int column = splitIndex(index, inner);
  int entry = at_ends ? readEnds(index) : (index + 1) * spacing - 1;
  int first = max(entry, 0) & -CHUNK_SIZE;
  int slot = pairOfEntry(entry).x;

  Value total = Value(0);
  for (; entry >= first; entry--) {
    ivec2 pair = pairOfEntry(entry);
    if (pair.x != slot) break;
    total += readEntriesValue((span == 1 ? pair.y : entry) * inner + column);
  }
  if (has_carries && first > 0 && pairOfEntry(first - 1).x == slot) {
    total += readCarriesValue((divideIndex(first, CHUNK_SIZE) - 1) * inner + column);
  }
  return total;
}
