// exp and its relatives. The built-ins differ between drivers and lose accuracy near 0.

// Splits x into k ln 2 + r with |r| <= ln 2 / 2, and returns exp(r) - 1.
vec4 mathExpReduced(vec4 x, out ivec4 k) {
  vec4 bounded = clamp(x, -104.0, 89.0);
  vec4 turns = roundEven(bounded * 1.44269504);
  // ln 2 in two parts; the first is short enough for its product to be exact.
  vec4 r = opaque(bounded - turns * 0.693359375) + turns * 2.12194440e-4;
  k = ivec4(turns);
  vec4 series = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0));
  return r + r * r * (0.5 + r * (1.0 / 6.0 + r * series));
}

// 2^k, for -126 <= k <= 127.
vec4 mathPowerOfTwo(ivec4 k) { return intBitsToFloat((k + 127) << 23); }

// x 2^k in two steps, so that |k| may reach 252.
vec4 mathScale(vec4 x, ivec4 k) {
  return opaque(x * mathPowerOfTwo(k >> 1)) * mathPowerOfTwo(k - (k >> 1));
}

vec4 opExp(vec4 x) {
  ivec4 k;
  vec4 fraction = mathExpReduced(x, k);
  return choose(isNanBits(x), x, mathScale(1.0 + fraction, k));
}

vec4 opExpm1(vec4 x) {
  ivec4 k;
  vec4 fraction = mathExpReduced(x, k);
  // With k = 0 the series is the answer. Otherwise |result| > 0.29, so subtracting 1 is harmless.
  vec4 result = choose(equal(k, ivec4(0)), fraction, mathScale(1.0 + fraction, k) - 1.0);
  return choose(isNanBits(x), x, result);
}
