// The points numerators / denominator of a turn round the unit circle, as (cos, sin, cos, sin).
// Whole quarter turns come off in integers, so the error is that of a short series on any driver.
vec4 unitCircle(ivec2 numerators, int denominator) {
  float reciprocal = 1.0 / float(denominator);
  ivec2 quarters = ivec2(roundEven(4.0 * reciprocal * vec2(numerators)));
  vec2 x = vec2(4 * numerators - quarters * denominator) * (1.57079632679 * reciprocal);
  vec2 square = x * x;
  vec2 sine = x + x * square * (-1.0 / 6.0 + square * (1.0 / 120.0
      + square * (-1.0 / 5040.0 + square * (1.0 / 362880.0))));
  vec2 cosine = 1.0 + square * (-0.5 + square * (1.0 / 24.0
      + square * (-1.0 / 720.0 + square * (1.0 / 40320.0 - square * (1.0 / 3628800.0)))));

  vec4 points = vec4(cosine.x, sine.x, cosine.y, sine.y);
  points = choose(bvec4(quarters.xxyy & 1), points.yxwz * vec4(-1, 1, -1, 1), points);
  return choose(bvec4(quarters.xxyy & 2), -points, points);
}
