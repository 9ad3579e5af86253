// output[c] = x[offset + sum(c * strides)] where starts <= c < stops, and the fill elsewhere.
// LAST_AXIS says how much of that a texel's four lanes have in common.

#define SCATTERED 0   // nothing: a texel may straddle rows
#define STRIDED 1     // one row
#define CONTIGUOUS 2  // one row, read from four consecutive elements
#define ALIGNED 3     // one row, read from one texel

#if LAST_AXIS == SCATTERED
#define Index ivec4
#else
#define Index int
#endif

Texel computeTexel(int texel) {
#if LAST_AXIS == SCATTERED
  Index rest = laneIndices(texel);
#else
  Index rest = 4 * texel;
#endif
  Index source = Index(offset);
  ivec4 outside = ivec4(0);  // negative in the lanes that fall outside some axis's range
  for (int axis = RANK - 1; axis >= 0; axis--) {
    Index coordinate = axis == 0 ? rest : splitIndex(rest, extents[axis]);
    source += coordinate * strides[axis];
#if PADDED
    bool spread = LAST_AXIS != SCATTERED && axis == RANK - 1;
    ivec4 lanes = coordinate + (spread ? ivec4(0, 1, 2, 3) : ivec4(0));
    outside |= (lanes - starts[axis]) | (stops[axis] - 1 - lanes);
#endif
  }

#if LAST_AXIS == ALIGNED
  Texel value = readXTexel(source >> 2);
#elif LAST_AXIS == CONTIGUOUS
  Texel value = readXRun(source);
#elif LAST_AXIS == STRIDED
  Texel value = readXLanes(source + ivec4(0, 1, 2, 3) * strides[RANK - 1]);
#else
  Texel value = readXLanes(source);
#endif
  return choose(lessThan(outside, ivec4(0)), texelOfBits(fill_bits), value);
}
