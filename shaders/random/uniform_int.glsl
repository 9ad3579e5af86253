// Scales a 64-bit fraction to the range, so that no value is favoured by more than 1 in 2^32.

#include "threefry.glsl"

// The upper word of a * b.
uvec4 multiplyHigh(uvec4 a, uint b) {
  uvec4 aLow = a & 0xffffu, aHigh = a >> 16;
  uint bLow = b & 0xffffu, bHigh = b >> 16;
  uvec4 first = aHigh * bLow + ((aLow * bLow) >> 16);
  uvec4 second = aLow * bHigh + (first & 0xffffu);
  return aHigh * bHigh + (first >> 16) + (second >> 16);
}

ivec4 computeTexel(int texel) {
  uint count = uint(last - first) + 1u;  // 0 stands for all 2^32
  uvec4 high = randomBits(texel, 0), low = randomBits(texel, 1);
  uvec4 middle = high * count;
  uvec4 carry = uvec4(lessThan(middle + multiplyHigh(low, count), middle));
  return first + ivec4(count == 0u ? high : multiplyHigh(high, count) + carry);
}
