// Local response normalisation, given norm = bias + alpha * (the window's sum of squares).

// norm^-beta. The built-in log2 is poor only in relative terms, which does not matter here.
vec4 mathLrnScale(vec4 norm, vec4 beta) {
  vec4 magnitude = exp2(-beta * log2(abs(norm)));
  // A negative bias can make the norm negative, and then only whole powers exist.
  vec4 parity = choose(equal(fract(beta), vec4(0.0)), 1.0 - 4.0 * fract(0.5 * beta), vec4(NAN));
  vec4 scale = choose(lessThan(norm, vec4(0.0)), parity * magnitude, magnitude);
  return choose(equal(beta, vec4(0.0)), vec4(1.0), choose(isNanBits(norm), norm, scale));
}

vec4 opLrnNorm(vec4 squares, vec4 bias, vec4 alpha) { return bias + alpha * squares; }

vec4 opLrn(vec4 x, vec4 norm, vec4 beta) { return x * mathLrnScale(norm, beta); }

// What an output passes back to each input in its window, but for a common factor.
vec4 opLrnShare(vec4 dy, vec4 y, vec4 norm) { return dy * y / norm; }

// `shares` is the sum of opLrnShare over the window.
vec4 opLrnGrad(vec4 x, vec4 dy, vec4 norm, vec4 shares, vec4 alpha, vec4 beta) {
  return dy * mathLrnScale(norm, beta) - 2.0 * alpha * beta * x * shares;
}
