// Hyperbolic functions and their inverses, in forms that neither cancel near 0 nor overflow early.
#include "elementwise/exponential.glsl"

vec4 opSinh(vec4 x) {
  ivec4 k;
  vec4 fraction = mathExpReduced(abs(x), k);
  vec4 rising = mathScale(1.0 + fraction, k - 1);  // exp(|x|) / 2
  vec4 near = fraction - 0.5 * fraction * fraction / (1.0 + fraction);
  vec4 result = choose(equal(k, ivec4(0)), near, rising - 0.25 / rising);
  return mathKeepNan(x, mathTimesSign(result, x));
}

vec4 opCosh(vec4 x) {
  ivec4 k;
  vec4 fraction = mathExpReduced(abs(x), k);
  vec4 rising = mathScale(1.0 + fraction, k - 1);
  return mathKeepNan(x, rising + 0.25 / rising);
}

vec4 opTanh(vec4 x) {
  ivec4 k;
  vec4 fraction = mathExpReduced(-2.0 * min(abs(x), 10.0), k);
  vec4 scale = mathPowerOfTwo(k);
  vec4 fall = opaque(fraction * scale + opaque(scale - 1.0));  // expm1(-2 |x|)
  return mathKeepNan(x, mathTimesSign(abs(fall / (2.0 + fall)), x));
}

// 1 - tanh(x)^2.
vec4 opTanhSlope(vec4 x) {
  vec4 decay = mathDecay(x);
  vec4 sech = 2.0 * decay / (1.0 + decay * decay);
  return mathKeepNan(x, opSquare(opaque(sech)));
}

// log1p(sum), or log(2 t) where t is so large that the square in `sum` may overflow.
vec4 mathAreaLog(vec4 t, vec4 sum) {
  bvec4 large = greaterThan(t, vec4(1e9));
  return opLog1p(choose(large, t, sum)) + choose(large, vec4(0.693147181), vec4(0.0));
}

vec4 opAsinh(vec4 x) {
  vec4 t = opAbs(x);
  vec4 result = mathAreaLog(t, t + t * t / (1.0 + sqrt(1.0 + t * t)));
  return mathKeepNan(x, mathTimesSign(result, x));
}

vec4 opAcosh(vec4 x) {
  vec4 t = opaque(x - 1.0);
  vec4 result = mathAreaLog(t, t + opSqrt(t * (t + 2.0)));
  return mathKeepNan(x, choose(lessThan(x, vec4(1.0)), vec4(NAN), result));
}

vec4 opAtanh(vec4 x) {
  vec4 t = opAbs(x);
  vec4 result = 0.5 * opLog1p(opaque(2.0 * t / (1.0 - t)));
  return mathKeepNan(x, choose(greaterThan(t, vec4(1.0)), vec4(NAN), mathTimesSign(result, x)));
}
