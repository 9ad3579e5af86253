// Threefry-4x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
// It is a block cipher on a counter, so every texel is independent of the others and of nearby
// seeds, and it needs no wide multiplication, which GLSL 330 lacks.

// Mixes the two pairs of words, then exchanges their second words.
uvec4 threefryRound(uvec4 words, uvec2 rotations) {
  uvec2 sums = words.xz + words.yw;
  uvec2 mixed = ((words.yw << rotations) | (words.yw >> (32u - rotations))) ^ sums;
  return uvec4(sums.x, mixed.y, sums.y, mixed.x);
}

uvec4 threefryFirstHalf(uvec4 words) {
  words = threefryRound(threefryRound(words, uvec2(10, 26)), uvec2(11, 21));
  return threefryRound(threefryRound(words, uvec2(13, 27)), uvec2(23, 5));
}

uvec4 threefrySecondHalf(uvec4 words) {
  words = threefryRound(threefryRound(words, uvec2(6, 20)), uvec2(17, 11));
  return threefryRound(threefryRound(words, uvec2(25, 10)), uvec2(18, 20));
}

// 128 random bits. The key is (seed, stream, 0, 0), and the counter (position, draw, 0, 0).
// Each seed serves `per_seed` consecutive indices, whose positions count from 0.
uvec4 randomBits(int index, int draw) {
  int position = splitIndex(index, per_seed);
  uvec4 key = uvec4(readSeed(index), stream, 0, 0);
  uint parity = 0x1BD11BDAu ^ key.x ^ key.y;
  uvec4 words = uvec4(position, draw, 0, 0) + key;
  words = threefryFirstHalf(words) + uvec4(key.yzw, parity + 1u);
  words = threefrySecondHalf(words) + uvec4(key.zw, parity, key.x + 2u);
  words = threefryFirstHalf(words) + uvec4(key.w, parity, key.x, key.y + 3u);
  words = threefrySecondHalf(words) + uvec4(parity, key.xy, key.z + 4u);
  return threefryFirstHalf(words) + uvec4(key.xyz, key.w + 5u);
}

// Multiples of 2^-24 in [0, 1).
vec4 toFractions(uvec4 bits) { return vec4(ivec4(bits >> 8)) * (1.0 / 16777216.0); }
