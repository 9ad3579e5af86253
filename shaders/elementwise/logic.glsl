// Comparisons, logic and selection. bool is an ivec4 of zeros and ones.
#include "elementwise/bits.glsl"

// False beside NaN, even where the optimiser folds x == x or turns !(a < b) into a >= b.
ivec4 mathOrdered(bvec4 holds, vec4 a, vec4 b) {
  return ivec4(both(holds, not(mathEitherNan(a, b))));
}

ivec4 opEqual(vec4 a, vec4 b) { return mathOrdered(equal(a, b), a, b); }
ivec4 opEqual(ivec4 a, ivec4 b) { return ivec4(equal(a, b)); }

ivec4 opNotEqual(vec4 a, vec4 b) { return opEqual(a, b) ^ 1; }
ivec4 opNotEqual(ivec4 a, ivec4 b) { return ivec4(notEqual(a, b)); }

ivec4 opLess(vec4 a, vec4 b) { return mathOrdered(lessThan(a, b), a, b); }
ivec4 opLess(ivec4 a, ivec4 b) { return ivec4(lessThan(a, b)); }

ivec4 opLessEqual(vec4 a, vec4 b) { return mathOrdered(lessThanEqual(a, b), a, b); }
ivec4 opLessEqual(ivec4 a, ivec4 b) { return ivec4(lessThanEqual(a, b)); }

ivec4 opGreater(vec4 a, vec4 b) { return opLess(b, a); }
ivec4 opGreater(ivec4 a, ivec4 b) { return opLess(b, a); }

ivec4 opGreaterEqual(vec4 a, vec4 b) { return opLessEqual(b, a); }
ivec4 opGreaterEqual(ivec4 a, ivec4 b) { return opLessEqual(b, a); }

ivec4 opIsNan(vec4 x) { return ivec4(isNanBits(x)); }
ivec4 opIsInf(vec4 x) { return ivec4(mathIsInfinite(x)); }
ivec4 opIsFinite(vec4 x) { return ivec4(mathIsFinite(x)); }

ivec4 opBitwiseAnd(ivec4 a, ivec4 b) { return a & b; }
ivec4 opLogicalAnd(ivec4 a, ivec4 b) { return a & b; }
ivec4 opLogicalOr(ivec4 a, ivec4 b) { return a | b; }
ivec4 opLogicalXor(ivec4 a, ivec4 b) { return a ^ b; }
ivec4 opLogicalNot(ivec4 x) { return x ^ 1; }

vec4 opSelect(ivec4 when, vec4 t, vec4 e) { return choose(notEqual(when, ivec4(0)), t, e); }
ivec4 opSelect(ivec4 when, ivec4 t, ivec4 e) { return choose(notEqual(when, ivec4(0)), t, e); }
