// Floats by their bits, which no driver's optimiser or NaN handling can change.

ivec4 mathMagnitudeBits(vec4 x) { return floatBitsToInt(x) & 0x7fffffff; }

// True for -0 too.
bvec4 mathHasSign(vec4 x) { return lessThan(floatBitsToInt(x), ivec4(0)); }

// Denormals count as zero, since drivers flush them in arithmetic.
bvec4 mathIsZero(vec4 x) { return lessThan(mathMagnitudeBits(x), ivec4(0x00800000)); }
bvec4 mathIsInfinite(vec4 x) { return equal(mathMagnitudeBits(x), ivec4(0x7f800000)); }
bvec4 mathIsFinite(vec4 x) { return lessThan(mathMagnitudeBits(x), ivec4(0x7f800000)); }
bvec4 mathEitherNan(vec4 a, vec4 b) { return either(isNanBits(a), isNanBits(b)); }

// x, negated where `source` has its sign bit set.
vec4 mathTimesSign(vec4 x, vec4 source) {
  return intBitsToFloat(floatBitsToInt(x) ^ (floatBitsToInt(source) & (1 << 31)));
}

vec4 mathKeepNan(vec4 x, vec4 result) { return choose(isNanBits(x), x, result); }

// The first 12 bits of x. Products of such halves are exact, with or without fused multiply-add.
vec4 mathHighHalf(vec4 x) { return intBitsToFloat(floatBitsToInt(x) & ~0xfff); }

// 2^k, for -126 <= k <= 127.
vec4 mathPowerOfTwo(ivec4 k) { return intBitsToFloat((k + 127) << 23); }

// x 2^k in two steps, so that |k| may reach 252.
vec4 mathScale(vec4 x, ivec4 k) {
  return opaque(x * mathPowerOfTwo(k >> 1)) * mathPowerOfTwo(k - (k >> 1));
}
