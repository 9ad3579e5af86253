// Circular functions and their inverses. The built-ins are only accurate absolutely, near 0.
#include "elementwise/arithmetic.glsl"

// The high 32 bits of a 24-bit times a 32-bit number. GLSL 330 has no umulExtended.
uvec4 mathMultiplyHigh(uvec4 a, uvec4 b) {
  uvec4 aLow = a & 0xffffu, aHigh = a >> 16, bLow = b & 0xffffu, bHigh = b >> 16;
  uvec4 middle = aLow * bHigh + ((aLow * bLow) >> 16);
  return aHigh * bHigh + (middle >> 16) + (((middle & 0xffffu) + aHigh * bLow) >> 16);
}

// The word that `index`, from 0 to 4, names among five.
uvec4 mathPickWord(ivec4 index, uint a, uint b, uint c, uint d, uint e) {
  bvec4 odd = equal(index & 1, ivec4(1));
  ivec4 early = choose(odd, ivec4(b), ivec4(a)), late = choose(odd, ivec4(d), ivec4(c));
  ivec4 word = choose(lessThan(index, ivec4(2)), early, late);
  return uvec4(choose(equal(index, ivec4(4)), ivec4(e), word));
}

// 32 bits out of two words, starting `shift` bits into the first.
uvec4 mathJoinWords(uvec4 first, uvec4 second, ivec4 shift) {
  return (first << shift) | ((second >> 1) >> (31 - shift));
}

// Splits |x| into quadrant pi/2 + r with |r| <= pi/4, and returns r, to full relative accuracy
// for every float. This is Payne and Hanek's method: of the binary digits of 2/pi, only 96 that
// depend on x's exponent affect |x| 2/pi modulo 4.
vec4 mathQuarterTurns(vec4 x, out ivec4 quadrant) {
  const uint d1 = 0xa2f9836eu, d2 = 0x4e441529u, d3 = 0xfc2757d1u, d4 = 0xf534ddc0u;
  const uint d5 = 0xdb629599u, d6 = 0x3c439041u, d7 = 0xfe5163abu;
  ivec4 bits = mathMagnitudeBits(x);
  ivec4 offset = max((bits >> 23) - 120, 0), index = offset >> 5, shift = offset & 31;
  uvec4 word0 = mathPickWord(index, 0u, d1, d2, d3, d4);
  uvec4 word1 = mathPickWord(index, d1, d2, d3, d4, d5);
  uvec4 word2 = mathPickWord(index, d2, d3, d4, d5, d6);
  uvec4 word3 = mathPickWord(index, d3, d4, d5, d6, d7);

  // The product in fixed point: 2 whole bits and 30 of fraction in `high`, 32 more in `low`.
  uvec4 mantissa = uvec4((bits & 0x7fffff) | 0x800000);
  uvec4 middle = mathJoinWords(word1, word2, shift), partial = mantissa * middle;
  uvec4 low = partial + mathMultiplyHigh(mantissa, mathJoinWords(word2, word3, shift));
  uvec4 high = mantissa * mathJoinWords(word0, word1, shift) + mathMultiplyHigh(mantissa, middle);
  high += uvec4(lessThan(low, partial)) + (low >> 31);  // the carry; and `low` is read as signed

  uvec4 nearest = (high + 0x20000000u) >> 30;
  vec4 fraction = vec4(ivec4(high - (nearest << 30))) + vec4(ivec4(low)) * (1.0 / 4294967296.0);
  bvec4 small = lessThan(abs(x), vec4(0.785));
  quadrant = choose(small, ivec4(0), ivec4(nearest));
  return choose(small, opAbs(x), fraction * (1.57079633 / 1073741824.0));
}

// sin(quadrant pi/2 + r), by Taylor series.
vec4 mathSine(vec4 r, ivec4 quadrant) {
  vec4 z = r * r;
  vec4 sine = r - r * z * (1.0 / 6.0 - z * (1.0 / 120.0 - z * (1.0 / 5040.0 - z / 362880.0)));
  vec4 cosine = 1.0 - z * (0.5 - z * (1.0 / 24.0 - z * (1.0 / 720.0 - z / 40320.0)));
  vec4 value = choose(equal(quadrant & 1, ivec4(0)), sine, cosine);
  return intBitsToFloat(floatBitsToInt(value) ^ ((quadrant & 2) << 30));
}

vec4 opSin(vec4 x) {
  ivec4 quadrant;
  vec4 r = mathQuarterTurns(x, quadrant);
  return choose(mathIsFinite(x), mathTimesSign(mathSine(r, quadrant), x), vec4(NAN));
}

vec4 opCos(vec4 x) {
  ivec4 quadrant;
  vec4 r = mathQuarterTurns(x, quadrant);
  return choose(mathIsFinite(x), mathSine(r, quadrant + 1), vec4(NAN));
}

vec4 opTan(vec4 x) {
  ivec4 quadrant;
  vec4 r = mathQuarterTurns(x, quadrant);
  vec4 ratio = mathSine(r, quadrant) / mathSine(r, quadrant + 1);
  return choose(mathIsFinite(x), mathTimesSign(ratio, x), vec4(NAN));
}

vec4 opAtan2(vec4 y, vec4 x) {
  vec4 shorter = min(abs(y), abs(x)), longer = max(abs(y), abs(x));
  vec4 ratio = choose(equal(shorter, longer), vec4(1.0), mathDivide(shorter, longer));
  ratio = choose(mathIsZero(shorter), vec4(0.0), ratio);
  // Past tan(pi/8), measure from the diagonal, so that the Taylor series stays short.
  bvec4 diagonal = greaterThan(ratio, vec4(0.414213562));
  vec4 t = choose(diagonal, (ratio - 1.0) / (ratio + 1.0), ratio), z = t * t;
  vec4 series = 1.0 / 9.0 - z * (1.0 / 11.0 - z * (1.0 / 13.0 - z / 15.0));
  vec4 angle = t - t * z * (1.0 / 3.0 - z * (0.2 - z * (1.0 / 7.0 - z * series)));
  angle = choose(diagonal, 0.785398163 + angle, angle);
  angle = choose(greaterThan(abs(y), abs(x)), 1.57079633 - angle, angle);
  angle = choose(mathHasSign(x), 3.14159265 - angle, angle);
  return choose(mathEitherNan(y, x), vec4(NAN), mathTimesSign(angle, y));
}

vec4 opAtan(vec4 x) { return opAtan2(x, vec4(1.0)); }

// sqrt(1 - x^2), without cancelling near 1.
vec4 mathOtherLeg(vec4 x) { return opSqrt(opaque(1.0 - x) * opaque(1.0 + x)); }

vec4 opAsin(vec4 x) { return opAtan2(x, mathOtherLeg(x)); }
vec4 opAcos(vec4 x) { return opAtan2(mathOtherLeg(x), x); }
