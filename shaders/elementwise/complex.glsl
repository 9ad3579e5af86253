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
  vec4 larger = max(abs(a), abs(b)), ratio = mathDivide(min(abs(a), abs(b)), larger);
  vec4 result = choose(mathIsZero(larger), larger, larger * sqrt(1.0 + ratio * ratio));
  result = choose(mathEitherNan(a, b), vec4(NAN), result);
  return choose(either(mathIsInfinite(a), mathIsInfinite(b)), vec4(INFINITY), result);
}
