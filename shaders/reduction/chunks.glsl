// Which lanes of a texel hold elements from `start` up to `stop`, in rows of `extent`. Unless rows
// fill whole texels, a chunk's first and last texels also hold other rows' elements.
// One shader serves both sorts of row, and the test drops out once the sizes are baked in.
bvec4 lanesInChunk(int texel, int start, int stop) {
  bvec4 isInside = lessThan(uvec4(laneIndices(texel) - start), uvec4(stop - start));
  return either(isInside, bvec4((extent & 3) == 0));
}
