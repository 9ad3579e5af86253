#include "elementwise/trigonometric.glsl"

// The points numerators / denominator of a turn round the unit circle, as (cos, sin, cos, sin).
// Whole quarter turns come off in integers, so the error is that of a short series on any driver.
vec4 unitCircle(ivec2 numerators, int denominator) {
  float reciprocal = 1.0 / float(denominator);
  ivec2 quarters = glb_smallInt(roundEven(4.0 * reciprocal * vec2(numerators)));
  vec2 rest = vec2(4 * numerators - quarters * denominator) * (1.57079633 * reciprocal);
  return mathSine(rest.xxyy, quarters.xxyy + ivec4(1, 0, 1, 0));
}
