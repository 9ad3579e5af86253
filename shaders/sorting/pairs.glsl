// Reads the input `pairs`, which holds a sort's entries two to a texel.

// The entry's key, and the place in its row that it came from.
ivec2 pairAt(int position) {
  ivec4 two = readPairsTexel(position >> 1);
  return (position & 1) == 0 ? two.xy : two.zw;
}
