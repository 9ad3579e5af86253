// Inverts the normal distribution function between -2 and 2, so nothing is drawn twice.

#include "threefry.glsl"
#include "elementwise/exponential.glsl"

const float MASS_WITHIN_TWO = 0.954499736;

vec4 computeTexel(int texel) {
  vec4 x = MASS_WITHIN_TWO * (2.0 * toFractions(randomBits(texel, 0)) - 1.0);
  // A least-squares fit of sqrt(2) * erfinv(x) / x in w, good to 4e-8.
  vec4 w = -opLog(1.0 - x * x);
  vec4 ratio = 1.25331412 + w * (0.328117886 + w * (0.0163248599 + w * (-0.0032777591
      + w * (-0.000215133418 + w * (9.05454453e-5 - w * 6.34567885e-6)))));
  return clamp(x * ratio, -2.0, 2.0);
}
