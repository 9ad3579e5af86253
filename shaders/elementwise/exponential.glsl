// exp, log and their relatives. The built-ins differ between drivers and lose accuracy near 0.
#include "elementwise/arithmetic.glsl"

// exp(r) - 1 for |r| <= ln 2 / 2. The terms go in pairs, so that few wait for each other.
vec4 mathExpSeries(vec4 r) {
  vec4 square = r * r;
  vec4 low = 0.5 + r * (1.0 / 6.0);
  vec4 high = (1.0 / 24.0 + r * (1.0 / 120.0)) + square * (1.0 / 720.0 + r * (1.0 / 5040.0));
  return (r + square * low) + square * square * high;
}

// clamp(x, low, high) for low < 0 < high; NaN becomes either. Floats of one sign are ordered as
// their bits are, and integers are quicker to compare, since they need no test for NaN.
vec4 mathBounded(vec4 x, float low, float high) {
  ivec4 notAbove = min(floatBitsToInt(x), floatBitsToInt(high));
  return uintBitsToFloat(min(uvec4(notAbove), floatBitsToUint(low)));
}

// Splits x + extra into k ln 2 + r with |r| <= ln 2 / 2, and returns exp(r) - 1.
// `extra` holds digits that do not fit in x.
vec4 mathExpReduced(vec4 x, vec4 extra, out ivec4 k) {
  vec4 bounded = clamp(x, -104.0, 90.0);
  vec4 turns = roundEven((bounded + extra) * 1.44269504);
  // ln 2 in two parts; the first is short enough for its product to be exact.
  vec4 r = opaque(bounded - turns * 0.693359375) + (turns * 2.12194440e-4 + extra);
  k = glb_smallInt(turns);
  return mathExpSeries(r);
}
vec4 mathExpReduced(vec4 x, out ivec4 k) { return mathExpReduced(x, vec4(0.0), k); }

// exp(-|x|), which cannot overflow. NaN is left to the caller.
vec4 mathDecay(vec4 x) {
  ivec4 k;
  vec4 fraction = mathExpReduced(-abs(x), k);
  return mathScale(1.0 + fraction, k);
}

vec4 opExp(vec4 x) {
  ivec4 k;
  vec4 fraction = mathExpReduced(x, k);
  return mathKeepNan(x, mathScale(1.0 + fraction, k));
}

vec4 opExpm1(vec4 x) {
  // Below -18 the result is -1. In this range 2^(k - 1) is a normal number, so one scaling does.
  vec4 bounded = mathBounded(x, -18.0, 88.9);
  vec4 turns = roundEven(bounded * 1.44269504);
  vec4 r = opaque(bounded - turns * 0.693359375) + turns * 2.12194440e-4;
  // r / (exp(r) - 1) has no odd powers after the first, so it needs fewer terms than the series.
  // The last factor is 1 / 720, lowered to make up for the terms that are left out.
  vec4 square = r * r;
  vec4 ratio = (1.0 - 0.5 * r) + square * (1.0 / 12.0 - square * 0.0013854);
  vec4 scale = mathPowerOfTwo(glb_smallInt(turns) - 1);
  vec4 result = 2.0 * opaque(scale * r / ratio + opaque(scale - 0.5));
  // Magnitudes below about 2^-31, signed zeros and NaN are their own results. The addition wraps
  // NaN's bits round to negative numbers, so that one comparison finds them all.
  ivec4 magnitude = (floatBitsToInt(x) & 0x7fffffff) + 0x7fffff;
  return choose(lessThan(magnitude, ivec4(0x30800000)), x, result);
}

// Splits a positive x into 2^k (1 + f) with sqrt(1/2) <= 1 + f < sqrt(2), and returns f.
vec4 mathLogReduced(vec4 x, out vec4 k) {
  ivec4 exponent = (floatBitsToInt(x) - 0x3f3504f3) >> 23;
  k = vec4(exponent);
  return opaque(intBitsToFloat(floatBitsToInt(x) - (exponent << 23)) - 1.0);
}

// With s = f / (2 + f), log(1 + f) = 2 atanh(s) = 2 s + s mathLogTail(s).
vec4 mathLogTail(vec4 s) {
  vec4 z = s * s;
  return z * (2.0 / 3.0 + z * (0.4 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
}

// log(x), given its split.
vec4 mathLog(vec4 x, vec4 k, vec4 f) {
  vec4 s = f / (2.0 + f);
  // 2 s = f - s f, which keeps the division's error out of the leading term.
  vec4 result = k * 0.693147181 + opaque(f - s * (f - mathLogTail(s)));
  result = choose(mathHasSign(x), vec4(NAN), choose(mathIsFinite(x), result, x));
  return choose(mathIsZero(x), vec4(intBitsToFloat(floatBitsToInt(INFINITY) | (1 << 31))), result);
}

vec4 opLog(vec4 x) {
  vec4 k;
  vec4 f = mathLogReduced(x, k);
  return mathLog(x, k, f);
}

vec4 opLog1p(vec4 x) {
  vec4 k, sum = opaque(1.0 + x);
  vec4 f = mathLogReduced(sum, k);
  // With k = 0, x is f before the sum rounded it.
  return choose(mathIsZero(x), x, mathLog(sum, k, choose(equal(k, vec4(0.0)), x, f)));
}

vec4 opErf(vec4 x) {
  // Below 1, the Taylor series.
  vec4 z = x * x;
  vec4 series = 1.0 / 9360.0 - z * (1.0 / 75600.0 - z * (1.0 / 685440.0 - z * (1.0 / 6894720.0)));
  series = 1.0 / 42.0 - z * (1.0 / 216.0 - z * (1.0 / 1320.0 - z * series));
  vec4 near = 1.12837917 * abs(x) * (1.0 - z * (1.0 / 3.0 - z * (0.1 - z * series)));
  // Beyond, formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
  vec4 t = 1.0 / (1.0 + 0.3275911 * abs(x));
  vec4 fit = -0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429));
  vec4 far = 1.0 - t * (0.254829592 + t * fit) * mathDecay(z);
  return mathKeepNan(x, mathTimesSign(choose(lessThan(z, vec4(1.0)), near, far), x));
}
