// Arithmetic on floats, and on int32 with wrap-around.

vec4 opAdd(vec4 a, vec4 b) { return a + b; }
ivec4 opAdd(ivec4 a, ivec4 b) { return a + b; }

vec4 opSub(vec4 a, vec4 b) { return a - b; }
ivec4 opSub(ivec4 a, ivec4 b) { return a - b; }

vec4 opMultiply(vec4 a, vec4 b) { return a * b; }
ivec4 opMultiply(ivec4 a, ivec4 b) { return a * b; }

vec4 opRealDiv(vec4 a, vec4 b) { return a / b; }

vec4 opNeg(vec4 x) { return intBitsToFloat(floatBitsToInt(x) ^ (1 << 31)); }
ivec4 opNeg(ivec4 x) { return -x; }

vec4 opSquare(vec4 x) { return x * x; }
ivec4 opSquare(ivec4 x) { return x * x; }

vec4 opSquaredDifference(vec4 a, vec4 b) { return opSquare(a - b); }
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
