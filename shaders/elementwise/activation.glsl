// Activation functions. All of them keep NaN.
#include "elementwise/exponential.glsl"

// Read as integers, the floats from -0 to -infinity lie below all others, NaNs included.
bvec4 mathIsNegative(vec4 x) { return lessThanEqual(floatBitsToInt(x), ivec4(-0x800000)); }

vec4 opRelu(vec4 x) { return choose(mathIsNegative(x), vec4(0.0), x); }
ivec4 opRelu(ivec4 x) { return max(x, 0); }

vec4 opRelu6(vec4 x) { return mathKeepNan(x, clamp(x, 0.0, 6.0)); }
ivec4 opRelu6(ivec4 x) { return clamp(x, 0, 6); }

// ReLU, ReLU6 or the identity, by its bounds, so that one shader serves all three.
vec4 opBounded(vec4 x, vec4 low, vec4 high) {
  return mathKeepNan(x, choose(lessThanEqual(x, low), low, min(x, high)));
}

vec4 opPrelu(vec4 x, vec4 alpha) { return choose(lessThan(x, vec4(0.0)), alpha * x, x); }

vec4 opStep(vec4 x, vec4 alpha) {
  return mathKeepNan(x, choose(greaterThan(x, vec4(0.0)), vec4(1.0), alpha));
}
ivec4 opStep(ivec4 x, ivec4 alpha) { return choose(greaterThan(x, ivec4(0)), ivec4(1), alpha); }

vec4 opElu(vec4 x) { return choose(mathIsNegative(x), opExpm1(x), x); }

vec4 opEluGrad(vec4 dy, vec4 y) {
  return mathKeepNan(y, choose(mathIsNegative(y), dy * (y + 1.0), dy));
}

vec4 opSelu(vec4 x) { return choose(mathIsNegative(x), 1.75809934 * opExpm1(x), 1.05070099 * x); }

vec4 opSigmoid(vec4 x) {
  vec4 decay = mathDecay(x);
  return mathKeepNan(x, choose(mathHasSign(x), decay, vec4(1.0)) / (1.0 + decay));
}

// sigmoid(x) (1 - sigmoid(x)).
vec4 opSigmoidSlope(vec4 x) {
  vec4 decay = mathDecay(x);
  return mathKeepNan(x, decay / opSquare(1.0 + decay));
}

vec4 opSoftplus(vec4 x) { return opRelu(x) + opLog1p(mathDecay(x)); }
