// What the passes of an exported mpv shader call. Each pass gets only the functions that it names.
// mpv translates its shaders for many kinds of GPU, so these keep to plain arithmetic.

// Places are whole pixels along a picture's rows or columns, counted from its first.

vec2 centre(int x, int y) { return vec2(x, y) + 0.5; }

// GLSL leaves the rounding of a negative quotient open. `dropped` is what rounding down takes off.
int floorDiv(int a, int b) { return a >= 0 ? a / b : -((b - 1 - a) / b); }
float dropped(int a, int b) { return float(a - floorDiv(a, b) * b) / float(b); }

// 1 within a picture of this size, and 0 beyond it.
float isInside(int place, int size) { return float(place >= 0 && place < size); }

// The pixel that other padding shows: the edge, or a mirror without and with a second copy of it.
int clampPlace(int place, int size) { return clamp(place, 0, size - 1); }
int reflectPlace(int place, int size) { return max(min(place, 2 * size - 2 - place), -place); }
int symmetricPlace(int place, int size) { return max(min(place, 2 * size - 1 - place), -1 - place); }

// `here` and `there` are places within a pattern of at most 64 pixels a side, as fractions of it.
vec4 pickAt(vec4 here, vec4 there, vec4 yes, vec4 no) {
  return distance(here.xy, there.xy) < 0.005 ? yes : no;
}

// The shares of the pixels around a place that is `t` past one of them: the first two lanes for a
// line, and all four for Keys's cubic with PyTorch's parameter of -0.75.
vec4 linearShares(vec4 t) { return vec4(1.0 - t.x, t.x, 0.0, 0.0); }
vec4 cubicShares(vec4 t) {
  vec4 gap = abs(t - vec4(-1.0, 0.0, 1.0, 2.0));
  vec4 near = (1.25 * gap - 2.25) * gap * gap + 1.0;
  vec4 far = -0.75 * (gap - 1.0) * (gap - 2.0) * (gap - 2.0);
  return vec4(far.x, near.yz, far.w);
}

// Elementwise kernels. `opName` makes the kernel `Name` exportable. Booleans are 0 and 1.
// Parameters after the kernel's inputs get the attrs of their names.

vec4 opIdentity(vec4 x) { return x; }
vec4 opStopGradient(vec4 x) { return x; }
vec4 opCast(vec4 x) { return x; }
vec4 opZerosLike(vec4 x) { return vec4(0.0); }
vec4 opOnesLike(vec4 x) { return vec4(1.0); }
vec4 opTruth(vec4 x) { return vec4(notEqual(x, vec4(0.0))); }
vec4 opSelect(vec4 when, vec4 yes, vec4 no) { return mix(no, yes, greaterThan(when, vec4(0.5))); }

vec4 opEqual(vec4 a, vec4 b) { return vec4(equal(a, b)); }
vec4 opNotEqual(vec4 a, vec4 b) { return vec4(notEqual(a, b)); }
vec4 opLess(vec4 a, vec4 b) { return vec4(lessThan(a, b)); }
vec4 opLessEqual(vec4 a, vec4 b) { return vec4(lessThanEqual(a, b)); }
vec4 opGreater(vec4 a, vec4 b) { return vec4(greaterThan(a, b)); }
vec4 opGreaterEqual(vec4 a, vec4 b) { return vec4(greaterThanEqual(a, b)); }
vec4 opLogicalAnd(vec4 a, vec4 b) { return min(a, b); }
vec4 opLogicalOr(vec4 a, vec4 b) { return max(a, b); }
vec4 opLogicalXor(vec4 a, vec4 b) { return abs(a - b); }
vec4 opLogicalNot(vec4 x) { return 1.0 - x; }

vec4 opAdd(vec4 a, vec4 b) { return a + b; }
vec4 opSub(vec4 a, vec4 b) { return a - b; }
vec4 opMultiply(vec4 a, vec4 b) { return a * b; }
vec4 opRealDiv(vec4 a, vec4 b) { return a / b; }
vec4 opMaximum(vec4 a, vec4 b) { return max(a, b); }
vec4 opMinimum(vec4 a, vec4 b) { return min(a, b); }
vec4 opSquaredDifference(vec4 a, vec4 b) { return (a - b) * (a - b); }
vec4 opHypot(vec4 a, vec4 b) { return sqrt(a * a + b * b); }
vec4 opClipByValue(vec4 x, vec4 clip_value_min, vec4 clip_value_max) {
  return clamp(x, clip_value_min, clip_value_max);
}
vec4 opNeg(vec4 x) { return -x; }
vec4 opAbs(vec4 x) { return abs(x); }
vec4 opSign(vec4 x) { return sign(x); }
vec4 opSquare(vec4 x) { return x * x; }
vec4 opReciprocal(vec4 x) { return 1.0 / x; }
vec4 opSqrt(vec4 x) { return sqrt(x); }
vec4 opRsqrt(vec4 x) { return inversesqrt(x); }

vec4 opFloor(vec4 x) { return floor(x); }
vec4 opCeil(vec4 x) { return ceil(x); }
vec4 opRound(vec4 x) { return roundEven(x); }
vec4 opTruncate(vec4 x) { return trunc(x); }
vec4 opRoundMantissa(vec4 x, vec4 bits) {
  vec4 unit = exp2(floor(log2(max(abs(x), 1e-30))) - bits);
  return roundEven(x / unit) * unit;
}

// A GPU's 91 / 7 may fall just short of 13, so the remainder corrects the quotient.
vec4 opFloorDiv(vec4 a, vec4 b) {
  vec4 nearest = roundEven(a / b);
  return nearest - opLess((a - nearest * b) * b, vec4(0.0));
}
vec4 opMod(vec4 a, vec4 b) { return a - opFloorDiv(a, b) * b; }

vec4 opExp(vec4 x) { return exp(x); }
vec4 opExpm1(vec4 x) { return exp(x) - 1.0; }
vec4 opLog(vec4 x) { return log(x); }
vec4 opLog2(vec4 x) { return log2(x); }
vec4 opLog10(vec4 x) { return 0.30103 * log2(x); }
vec4 opLog1p(vec4 x) { return log(1.0 + x); }

// GLSL's pow is undefined for a negative base, and for 0 to the power of 0.
vec4 opPow(vec4 a, vec4 b) {
  vec4 flips = opLess(a, vec4(0.0)) * mod(b, 2.0);
  return opSelect(opEqual(b, vec4(0.0)), vec4(1.0), (1.0 - 2.0 * flips) * pow(abs(a), b));
}

vec4 opSin(vec4 x) { return sin(x); }
vec4 opCos(vec4 x) { return cos(x); }
vec4 opTan(vec4 x) { return tan(x); }
vec4 opAsin(vec4 x) { return asin(x); }
vec4 opAcos(vec4 x) { return acos(x); }
vec4 opAtan(vec4 x) { return atan(x); }
vec4 opAtan2(vec4 a, vec4 b) { return atan(a, b + opEqual(abs(a) + abs(b), vec4(0.0))); }
vec4 opSinh(vec4 x) { return sinh(x); }
vec4 opCosh(vec4 x) { return cosh(x); }
vec4 opTanh(vec4 x) { return tanh(clamp(x, -10.0, 10.0)); }
vec4 opAsinh(vec4 x) { return sign(x) * asinh(abs(x)); }
vec4 opAcosh(vec4 x) { return acosh(x); }
vec4 opAtanh(vec4 x) { return atanh(x); }

// Abramowitz and Stegun's formula 7.1.26.
vec4 opErf(vec4 x) {
  vec4 t = 1.0 / (1.0 + 0.3275911 * abs(x));
  vec4 high = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
  return sign(x) * (1.0 - t * (0.254829592 + t * (-0.284496736 + t * high)) * exp(-x * x));
}

vec4 opRelu(vec4 x) { return max(x, 0.0); }
vec4 opRelu6(vec4 x) { return clamp(x, 0.0, 6.0); }
vec4 opPrelu(vec4 x, vec4 alpha) { return max(x, 0.0) + alpha * min(x, 0.0); }
vec4 opLeakyRelu(vec4 x, vec4 alpha) { return opPrelu(x, alpha); }
vec4 opStep(vec4 x, vec4 alpha) { return mix(alpha, vec4(1.0), greaterThan(x, vec4(0.0))); }
vec4 opElu(vec4 x) { return max(x, 0.0) + opExpm1(min(x, 0.0)); }
vec4 opSelu(vec4 x) { return 1.05070099 * max(x, 0.0) + 1.75809934 * opExpm1(min(x, 0.0)); }
vec4 opSigmoid(vec4 x) { return 1.0 / (1.0 + exp(-max(x, -80.0))); }
vec4 opSilu(vec4 x) { return x * opSigmoid(x); }
vec4 opSoftplus(vec4 x) { return max(x, 0.0) + opLog1p(exp(-abs(x))); }
vec4 opGelu(vec4 x) { return 0.5 * x * (1.0 + opErf(0.70710678 * x)); }
vec4 opGeluApproximate(vec4 x) { return x * opSigmoid(x * (1.59576912 + 0.0713548163 * x * x)); }
