// One step of a segmented scan over updates that are sorted by slot. `inner` counts Values.
//
// At the lowest level an entry is an update. Above it, an entry is the sum of the last segment
// in a chunk of CHUNK_SIZE lower entries, and ends a stretch of `span` sorted positions.
// Each output sums its segment backwards from one entry to the start of that entry's chunk, and
// adds the carry if the segment began before that. Nothing is subtracted, so one segment's
// rounding or NaN never reaches another.

#include "sorting/pairs.glsl"

ivec2 pairOfEntry(int entry) { return pairAt((entry + 1) * span - 1); }

// The sum of the segment that `entry` is in, up to that entry.
Value sumUpTo(int entry, int column) {
  int first = entry & -CHUNK_SIZE;
  ivec2 pair = pairOfEntry(entry);
  int slot = pair.x;

  // Each turn fetches the pair before, which also tells whether the segment has a carry.
  Value total = Value(0);
  do {
    total += readEntriesValue((span == 1 ? pair.y : entry) * inner + column);
    pair = pairOfEntry(--entry);
  } while (entry >= first && pair.x == slot);
  if (has_carries && first > 0 && pair.x == slot) {
    total += readCarriesValue((divideIndex(first, CHUNK_SIZE) - 1) * inner + column);
  }
  return total;
}

Value computeValue(int index) {
  int column = splitIndex(index, inner);
  int entry = at_ends ? readEnds(index) : (index + 1) * spacing - 1;
  return entry < 0 ? Value(0) : sumUpTo(entry, column);
}
