// a ** b, with the special cases of C and NumPy.
#include "elementwise/exponential.glsl"

// log(x) as a 12-bit head, which is returned, plus `rest`: about 30 bits in all.
vec4 mathLongLog(vec4 x, out vec4 rest) {
  vec4 k;
  vec4 f = mathLogReduced(x, k), fHigh = mathHighHalf(f);
  vec4 s = opaque(f / (2.0 + f)), sHigh = mathHighHalf(s);
  // What sHigh lacks, from the exact remainder f - sHigh (2 + f).
  vec4 remainder = opaque(opaque(f - 2.0 * sHigh) - sHigh * fHigh) - sHigh * opaque(f - fHigh);
  vec4 small = opaque(2.0 * remainder / (2.0 + f) + s * mathLogTail(s) - k * 2.12194440e-4);
  vec4 whole = k * 0.693359375;
  vec4 head = mathHighHalf(whole + 2.0 * sHigh + small);
  rest = opaque(opaque(whole - head) + 2.0 * sHigh) + small;
  return head;
}

// For a positive, finite base. The result's relative error is the absolute error of b log(a),
// which reaches 88, so that product is carried in two floats.
vec4 mathPositivePower(vec4 a, vec4 b) {
  vec4 rest;
  vec4 head = mathLongLog(a, rest), bHigh = mathHighHalf(b);
  vec4 product = opaque(bHigh * head), extra = opaque(b - bHigh) * head + b * rest;
  ivec4 k;
  // Past the range of exp the result is 0 or infinite, and `extra` may be large.
  extra = choose(lessThan(abs(product), vec4(104.0)), extra, vec4(0.0));
  vec4 fraction = mathExpReduced(product, extra, k);
  return mathScale(1.0 + fraction, k);
}

// For 0 <= n < 16, by multiplying: 3 ** 2 and 10 ** 3 are then exact.
vec4 mathSmallPower(vec4 a, ivec4 n) {
  vec4 result = vec4(1.0);
  for (int bit = 1; bit < 16; bit *= 2) {
    result = choose(equal(n & bit, ivec4(0)), result, result * a);
    a *= a;
  }
  return result;
}

vec4 opPow(vec4 a, vec4 b) {
  vec4 base = opAbs(a);
  vec4 result = mathPositivePower(base, b);
  bvec4 extreme = either(mathIsZero(a), either(mathIsInfinite(a), mathIsInfinite(b)));
  bvec4 grows = equal(lessThan(base, vec4(1.0)), mathHasSign(b));
  result = choose(extreme, choose(grows, vec4(INFINITY), vec4(0.0)), result);
  result = choose(equal(base, vec4(1.0)), vec4(1.0), result);

  ivec4 n = glb_anyInt(clamp(b, -16777216.0, 16777216.0));  // larger floats are all even
  bvec4 whole = either(equal(floor(b), b), mathIsInfinite(b));
  result = choose(both(whole, equal(n & 1, ivec4(1))), mathTimesSign(result, a), result);
  bvec4 negative = both(lessThan(a, vec4(0.0)), mathIsFinite(a));
  result = choose(either(both(negative, not(whole)), mathEitherNan(a, b)), vec4(NAN), result);

  // This also makes NaN ** 0 equal 1.
  bvec4 small = both(both(whole, not(isNanBits(b))), equal(n >> 4, ivec4(0)));
  result = choose(small, mathSmallPower(a, n), result);
  return choose(equal(floatBitsToInt(a), ivec4(0x3f800000)), a, result);
}

// Wraps around. A negative exponent gives the fraction truncated: 0, unless the base is 1 or -1.
ivec4 opPow(ivec4 a, ivec4 b) {
  bvec4 negative = lessThan(b, ivec4(0));
  ivec4 result = ivec4(either(not(negative), equal(glb_magnitude(a), uvec4(1u))));
  // At most 31 turns.
  for (ivec4 n = choose(negative, b & 1, b); n != ivec4(0); n >>= 1) {
    result = choose(equal(n & 1, ivec4(0)), result, result * a);
    a *= a;
  }
  return result;
}

// Whole at the powers of two, which floor(log2(x)) relies on. Only the fraction's logarithm rounds.
vec4 opLog2(vec4 x) {
  vec4 k;
  vec4 f = mathLogReduced(x, k);
  return k + opaque(mathLog(x, vec4(0.0), f) * 1.44269504);
}

// Whole at the powers of ten, as far as float32 holds them exactly.
vec4 opLog10(vec4 x) {
  vec4 result = opLog(x) * 0.434294482, whole = roundEven(result);
  vec4 power = mathSmallPower(vec4(10.0), ivec4(clamp(whole, 0.0, 15.0)));
  return choose(both(equal(power, x), not(isNanBits(x))), whole, result);
}
