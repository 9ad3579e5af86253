// Maps numbers to int keys that compare in the same order, so that one code serves every dtype.

// -0 equals 0, and every NaN gets the highest key.
ivec4 orderKeys(vec4 x) {
  ivec4 bits = floatBitsToInt(x);
  ivec4 magnitude = bits & 0x7fffffff;
  ivec4 keys = choose(lessThan(bits, ivec4(0)), -magnitude, magnitude);
  return choose(isNanBits(x), ivec4(0x7fffffff), keys);
}
ivec4 orderKeys(ivec4 x) { return x; }

int orderKey(float x) { return orderKeys(vec4(x)).x; }
int orderKey(int x) { return x; }
