// Integers of 2, 4, 8 or 16 bits, which lie back to back in int32 words, from the lowest bit up.

// Integers 4 * texel to 4 * texel + 3, out of `words`, which is texel number texel * bits / 32.
ivec4 glb_fields(ivec4 words, int texel, int bits, bool isSigned) {
  int firstBit = (texel & 15) * 4 * bits;
  ivec4 holders = bits == 16 ? ((texel & 1) == 0 ? words.xxyy : words.zzww)
                             : ivec4(laneOf(words, firstBit >> 5));
  // A word that holds all four is shifted once, so that each lane's own shift is a constant.
  if (bits < 8) holders >>= firstBit & 31;
  ivec4 starts = (ivec4(0, 1, 2, 3) * bits) & 31;
  if (isSigned) return (holders << (32 - bits - starts)) >> (32 - bits);
  return (holders >> starts) & ((1 << bits) - 1);
}
