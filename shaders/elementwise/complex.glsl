// complex64. A texel of pairs holds two numbers: real, imaginary, real, imaginary.
#include "elementwise/arithmetic.glsl"

// Each part arrives repeated in both lanes of its pair.
vec4 opComplex(vec4 real, vec4 imag) { return vec4(real.x, imag.y, real.z, imag.w); }

vec4 opComplexMultiply(vec4 a, vec4 b) {
  return a * b.xxzz + a.yxwz * b.yyww * vec4(-1.0, 1.0, -1.0, 1.0);
}

vec4 opComplexSquare(vec4 x) { return opComplexMultiply(x, x); }

// b is scaled by its larger part first, so that its squared length stays in range.
vec4 opComplexDivide(vec4 a, vec4 b) {
  vec4 larger = max(abs(b), abs(b.yxwz)), unit = mathDivide(b, larger);
  vec4 inverse = unit * vec4(1.0, -1.0, 1.0, -1.0) / (unit * unit + unit.yxwz * unit.yxwz);
  return mathDivide(choose(mathIsZero(larger), a, opComplexMultiply(a, inverse)), larger);
}

// sqrt(a^2 + b^2), where the squares may overflow or vanish.
vec4 opHypot(vec4 a, vec4 b) {
  // Scaling by a power of two is exact, so the result is whole where it should be.
  ivec4 exponent = (max(mathMagnitudeBits(a), mathMagnitudeBits(b)) >> 23) - 127;
  exponent = clamp(exponent, -126, 126);
  vec4 x = opaque(a * mathPowerOfTwo(-exponent)), y = opaque(b * mathPowerOfTwo(-exponent));
  vec4 result = opSqrt(x * x + y * y) * mathPowerOfTwo(exponent);
  return choose(either(mathIsInfinite(a), mathIsInfinite(b)), vec4(INFINITY), result);
}
