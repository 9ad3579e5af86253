// A block inside a larger tensor, at a place that the input `starts` gives at run time.
//
// Axes that the block spans in full are merged into the axis before them, so each of the RANK
// axes here stands for axis `origins[axis]` of the tensor, with `units[axis]` entries for each
// of its steps. If ALIGNED, an entry is a texel; otherwise it is an element.

#if ALIGNED
#define Index int
#define entriesOf(texel) (texel)
#else
#define Index ivec4
#define entriesOf(texel) laneIndices(texel)
#endif

int tensorExtent(int axis) { return extents[axis] * units[axis]; }
int blockExtent(int axis) { return sizes[axis] * units[axis]; }

// A negative start counts from the end. The block is then moved as far as it must be to fit.
int blockStart(int axis) {
  int start = readStarts(origins[axis]);
  if (start < 0) start += extents[axis];
  return clamp(start, 0, extents[axis] - sizes[axis]) * units[axis];
}

// The texels that one run of the block along its last axis can touch.
int patchLength() { return ALIGNED == 1 ? blockExtent(RANK - 1) : (blockExtent(RANK - 1) + 6) / 4; }

// Numbers the texels that the block touches. A run that is not ALIGNED gets as many numbers as it
// could need, and the spare ones repeat its last texel.
int patchedTexel(int index) {
  int run = blockExtent(RANK - 1), along = splitIndex(index, patchLength());
  int first = blockStart(RANK - 1), stride = 1;
  for (int axis = RANK - 2; axis >= 0; axis--) {
    stride *= tensorExtent(axis + 1);
    first += (splitIndex(index, blockExtent(axis)) + blockStart(axis)) * stride;
  }
  return ALIGNED == 1 ? first + along : min((first >> 2) + along, (first + run - 1) >> 2);
}
