// Arithmetic on floats, and on int32 with wrap-around.
#include "elementwise/bits.glsl"

vec4 opAdd(vec4 a, vec4 b) { return a + b; }
ivec4 opAdd(ivec4 a, ivec4 b) { return a + b; }

vec4 opAddN(vec4 a, vec4 b) { return a + b; }
vec4 opAddN(vec4 a, vec4 b, vec4 c) { return a + b + c; }
vec4 opAddN(vec4 a, vec4 b, vec4 c, vec4 d) { return (a + b) + (c + d); }
ivec4 opAddN(ivec4 a, ivec4 b) { return a + b; }
ivec4 opAddN(ivec4 a, ivec4 b, ivec4 c) { return a + b + c; }
ivec4 opAddN(ivec4 a, ivec4 b, ivec4 c, ivec4 d) { return a + b + c + d; }

vec4 opNeg(vec4 x) { return intBitsToFloat(floatBitsToInt(x) ^ (1 << 31)); }
ivec4 opNeg(ivec4 x) { return -x; }

// Once passes are fused, the optimiser would turn x - x into 0 and (x + y) - y into x.
vec4 opSub(vec4 a, vec4 b) { return opaque(a) + opaque(opNeg(b)); }
ivec4 opSub(ivec4 a, ivec4 b) { return a - b; }

vec4 opMultiply(vec4 a, vec4 b) { return a * b; }
ivec4 opMultiply(ivec4 a, ivec4 b) { return a * b; }

// One side of a division by b. GPUs multiply by an inexact reciprocal, which is flushed to zero
// when b is huge, and `mathRefine` cannot take a tiny b. So both sides are scaled by a power of two.
vec4 mathScaledFor(vec4 side, vec4 b) {
#if !GLB_DIVIDES_EXACTLY
  vec4 scale = choose(greaterThan(abs(b), vec4(1e37)), vec4(0.0625), vec4(1.0));
  side *= choose(lessThan(abs(b), vec4(1e-20)), mathPowerOfTwo(ivec4(56)), scale);
#endif
  return opaque(side);
}

vec4 mathDivide(vec4 a, vec4 b) { return mathScaledFor(a, b) / mathScaledFor(b, b); }

// Corrects the last bits of `guess`, which is nearly a / b. For the root of a, b is the guess too,
// and `share` is 0.5. So a GPU rounds as a CPU does: 91 / 7 is whole, and 7.5 / 3 is a tie.
vec4 mathRefine(vec4 guess, vec4 a, vec4 b, float share) {
#if GLB_DIVIDES_EXACTLY
  return guess;
#else
  guess = opaque(guess);
  vec4 high = mathHighHalf(guess), low = guess - high, bHigh = mathHighHalf(b), bLow = b - bHigh;
  vec4 rest = opaque(opaque(opaque(a - high * bHigh) - high * bLow) - low * bHigh) - low * bLow;
  vec4 better = guess + share * rest / b;
  // With tiny numbers, parts of `rest` are flushed to zero.
  bvec4 isExact = greaterThan(min(min(abs(a), abs(b)), abs(guess)), vec4(1e-23));
  return choose(both(isExact, mathIsFinite(better)), better, guess);
#endif
}

vec4 opRealDiv(vec4 a, vec4 b) {
  return mathRefine(mathDivide(a, b), mathScaledFor(a, b), mathScaledFor(b, b), 1.0);
}

vec4 opReciprocal(vec4 x) { return opRealDiv(vec4(1.0), x); }

vec4 opAbs(vec4 x) { return intBitsToFloat(mathMagnitudeBits(x)); }
ivec4 opAbs(ivec4 x) { return ivec4(glb_magnitude(x)); }

vec4 opSquare(vec4 x) { return x * x; }
ivec4 opSquare(ivec4 x) { return x * x; }

vec4 opSquaredDifference(vec4 a, vec4 b) { return opSquare(opSub(a, b)); }
ivec4 opSquaredDifference(ivec4 a, ivec4 b) { return opSquare(a - b); }

// The built-in max and min drop NaN.
vec4 opMaximum(vec4 a, vec4 b) {
  return choose(isNanBits(a), a, choose(isNanBits(b), b, max(a, b)));
}
ivec4 opMaximum(ivec4 a, ivec4 b) { return max(a, b); }

vec4 opMinimum(vec4 a, vec4 b) {
  return choose(isNanBits(a), a, choose(isNanBits(b), b, min(a, b)));
}
ivec4 opMinimum(ivec4 a, ivec4 b) { return min(a, b); }

vec4 opClipByValue(vec4 x, vec4 low, vec4 high) { return mathKeepNan(x, min(max(x, low), high)); }
ivec4 opClipByValue(ivec4 x, ivec4 low, ivec4 high) { return min(max(x, low), high); }

// GLSL defines the roots of positive, finite numbers only.
vec4 opSqrt(vec4 x) {
  vec4 guess = sqrt(x), root = mathRefine(guess, x, guess, 0.5);
  root = choose(mathHasSign(x), vec4(NAN), choose(mathIsFinite(x), root, x));
  return choose(mathIsZero(x), mathTimesSign(vec4(0.0), x), root);
}

vec4 opRsqrt(vec4 x) {
  vec4 root = choose(mathHasSign(x), vec4(NAN), inversesqrt(x));
  return mathKeepNan(x, choose(mathIsZero(x), mathTimesSign(vec4(INFINITY), x), root));
}
