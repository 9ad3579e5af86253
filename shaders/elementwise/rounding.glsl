// Rounding, and division that rounds down. Nothing here relies on `/` being correctly rounded.
#include "elementwise/arithmetic.glsl"

// Some drivers round through an integer, which loses -0, NaN and large values.
vec4 mathRounded(vec4 x, vec4 rounded) {
  bvec4 hasFraction = lessThan(mathMagnitudeBits(x), ivec4(0x4b000000));  // below 2^23
  return choose(hasFraction, mathTimesSign(opAbs(rounded), x), x);
}

vec4 opFloor(vec4 x) { return mathRounded(x, floor(x)); }
vec4 opCeil(vec4 x) { return mathRounded(x, ceil(x)); }
vec4 opRound(vec4 x) { return mathRounded(x, roundEven(x)); }
ivec4 opFloor(ivec4 x) { return x; }
ivec4 opCeil(ivec4 x) { return x; }
ivec4 opRound(ivec4 x) { return x; }

// The nearest float with `bits` bits after the point of its mantissa, from 1 to 22. Ties go to even.
vec4 opRoundMantissa(vec4 x, vec4 bits) {
  ivec4 whole = floatBitsToInt(x), dropped = 23 - clamp(ivec4(bits), 1, 22);
  ivec4 isOdd = (whole >> dropped) & 1, unit = ivec4(1) << dropped;
  return choose(isNanBits(x), x, intBitsToFloat((whole + isOdd + (unit >> 1) - 1) & -unit));
}

vec4 opSign(vec4 x, vec4 ofNan) {
  return choose(isNanBits(x), ofNan, choose(mathIsZero(x), vec4(0.0), mathTimesSign(vec4(1.0), x)));
}
ivec4 opSign(ivec4 x) { return sign(x); }

// Divides a finite a by b != 0, rounding down, by long division of the mantissas. Returns the
// remainder's magnitude, and the low 32 bits of the quotient's.
vec4 mathLongDivide(vec4 a, vec4 b, out ivec4 quotient) {
  ivec4 aBits = mathMagnitudeBits(a), bBits = mathMagnitudeBits(b);
  ivec4 remainder = (aBits & 0x7fffff) | 0x800000, divisor = (bBits & 0x7fffff) | 0x800000;
  ivec4 bitsLeft = max((aBits >> 23) - (bBits >> 23), 0);
  vec4 reciprocal = 1.0 / vec4(divisor);
  quotient = ivec4(0);
  // Each turn estimates 19 bits in floats. The products wrap around, but their difference is
  // smaller than the divisor, so it is exact. At most 14 turns, and one for ordinary operands.
  do {
    ivec4 shift = min(bitsLeft, 19);
    ivec4 digits = ivec4(roundEven(vec4(remainder) * reciprocal * mathPowerOfTwo(shift)));
    remainder = (remainder << shift) - digits * divisor;
    quotient = (quotient << shift) + digits;
    bitsLeft -= shift;
  } while (bitsLeft != ivec4(0));
  ivec4 overshot = remainder >> 31;
  quotient += overshot;
  remainder += divisor & overshot;

  // With opposite signs, rounding down takes the magnitude up.
  bvec4 opposite = both(notEqual(mathHasSign(a), mathHasSign(b)), not(mathIsZero(a)));
  bvec4 up = both(opposite, notEqual(remainder, ivec4(0)));
  vec4 result = mathScale(vec4(choose(up, divisor - remainder, remainder)), (bBits >> 23) - 150);
  bvec4 smaller = lessThan(aBits, bBits);
  quotient = choose(smaller, ivec4(opposite), quotient + ivec4(up));
  return choose(smaller, choose(opposite, opAbs(b) - opAbs(a), opAbs(a)), result);
}

vec4 opMod(vec4 a, vec4 b) {
  ivec4 quotient;
  vec4 remainder = mathLongDivide(a, b, quotient);
  bvec4 undefined = either(not(mathIsFinite(a)), either(isNanBits(b), mathIsZero(b)));
  return choose(undefined, vec4(NAN), mathTimesSign(remainder, b));
}

vec4 opFloorDiv(vec4 a, vec4 b) {
  ivec4 quotient;
  mathLongDivide(a, b, quotient);
  vec4 ratio = mathDivide(a, b), exact = mathTimesSign(mathTimesSign(vec4(quotient), a), b);
  bvec4 fits = lessThan(mathMagnitudeBits(ratio), ivec4(0x4e800000));  // below 2^30
  return choose(both(mathIsInfinite(a), not(mathIsZero(b))), vec4(NAN), choose(fits, exact, ratio));
}

// Divides magnitudes, since GLSL leaves negative operands undefined. As in NumPy, x // 0 is 0.
ivec4 opFloorDiv(ivec4 a, ivec4 b) {
  uvec4 divisor = max(glb_magnitude(b), 1u);
  bvec4 opposite = lessThan(a ^ b, ivec4(0));
  ivec4 quotient = ivec4((glb_magnitude(a) + uvec4(opposite) * (divisor - 1u)) / divisor);
  return choose(equal(b, ivec4(0)), ivec4(0), choose(opposite, -quotient, quotient));
}

ivec4 opMod(ivec4 a, ivec4 b) {
  return choose(equal(b, ivec4(0)), ivec4(0), a - opFloorDiv(a, b) * b);
}

// Euclid's algorithm, on magnitudes. At most 46 turns, for neighbouring Fibonacci numbers.
ivec4 opGcd(ivec4 a, ivec4 b) {
  uvec4 larger = glb_magnitude(a), smaller = glb_magnitude(b);
  while (smaller != uvec4(0u)) {
    uvec4 rest = larger % max(smaller, 1u);
    larger = uvec4(choose(equal(smaller, uvec4(0u)), ivec4(larger), ivec4(smaller)));
    smaller = rest;
  }
  return ivec4(larger);
}
