// A determinant as (fraction, exponent), so that no partial product overflows, and the rule for
// when a matrix counts as singular. A singular matrix has the fraction 0.
#include "elementwise/exponential.glsl"

vec2 timesPivot(vec2 product, float pivot) {
  int bits = floatBitsToInt(pivot);
  float fraction = product.x * intBitsToFloat((bits & ~0x7f800000) | 0x3f800000);
  float exponent = product.y + float(((bits >> 23) & 0xff) - 127);
  return abs(fraction) < 2.0 ? vec2(fraction, exponent) : vec2(0.5 * fraction, exponent + 1.0);
}

float largestOf(vec4 x) { return max(max(abs(x.x), abs(x.y)), max(abs(x.z), abs(x.w))); }

// Pivots compete in units of their row's largest entry, so that scaling a row changes nothing.
float rowScale(float largest) { return max(largest, 1e-37); }

// An error of e in entry (i, j) changes the determinant by e * inverse(j, i) times itself. Rounding
// errors follow `terms`, the largest term that went into each entry. So the root of the sum of
// these squares says how many times float32's rounding the determinant's relative error is.
float squaredSensitivity(vec4 terms, vec4 inverseColumn) {
  vec4 effects = terms * inverseColumn;
  vec4 bounded = min(abs(effects), 1e12);
  float total = dot(bounded, bounded);
  return all(mathIsFinite(effects)) ? total : NAN;
}

// `smallest` is the smallest pivot, in units of its row. A matrix of size `size` is singular if
// rounding alone could have made its determinant: that error would then be about 2^24 roundings.
vec2 judged(vec2 product, float sensitivity, float smallest, bool isFinite, int size) {
  // Long sums gather more error than their largest term shows.
  float limit = 2097152.0 * min(1.0, 4.0 * inversesqrt(float(size)));
  if (!isFinite) return vec2(NAN, 0.0);
  // The inverse has overflowed: through pivots that were only rounding, or else by itself.
  if (isNanBits(sensitivity)) return vec2(smallest < 1e-5 ? 0.0 : NAN, 0.0);
  return smallest == 0.0 || sensitivity > limit * limit ? vec2(0.0) : product;
}

bool isInvertible(vec2 product) { return !isNanBits(product.x) && product.x != 0.0; }

float valueOf(vec2 product) {
  return mathScale(vec4(product.x), ivec4(clamp(product.y, -252.0, 252.0))).x;
}
float signOf(vec2 product) { return isNanBits(product.x) ? NAN : sign(product.x); }
float logarithmOf(vec2 product) { return opLog(vec4(abs(product.x))).x + product.y * 0.693147181; }
