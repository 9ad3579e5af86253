// Activations of the form x * gate(x), where the gate rises smoothly from 0 to 1.
#include "elementwise/activation.glsl"

// The standard normal distribution function. It is worked out from the nearer tail, because
// 1 + erf(x) has no digits left where x is very negative.
vec4 mathNormalCdf(vec4 x) {
  // The tail is exp(-x^2 / 2) times a slowly changing factor. This polynomial is a fit to that
  // factor, with a relative error under 2e-7 for as long as float32 can hold the tail.
  vec4 t = 1.0 / (1.0 + 0.3 * abs(x));
  vec4 high = -0.0520439311 + t * (0.204567954 + t * (-0.156165182 + t * 0.0354254169));
  vec4 fit = 0.119631993 + t * (0.120712367 + t * (0.100174462 + t * (0.127696839 + t * high)));
  vec4 tail = t * fit * mathDecay(0.5 * x * x);
  return choose(mathHasSign(x), tail, 1.0 - tail);
}

// x * gate, which is 0 and not NaN at minus infinity.
vec4 mathGated(vec4 x, vec4 gate) { return mathKeepNan(x, max(x, -1e30) * gate); }

vec4 opGelu(vec4 x) { return mathGated(x, mathNormalCdf(x)); }

// (1 + tanh(u)) / 2 is sigmoid(2 u), which does not cancel.
// The two factors are sqrt(8 / pi), and 0.044715 times that.
vec4 opGeluApproximate(vec4 x) {
  return mathGated(x, opSigmoid(x * (1.59576912 + 0.0713548163 * x * x)));
}

vec4 opSilu(vec4 x) { return mathGated(x, opSigmoid(x)); }
