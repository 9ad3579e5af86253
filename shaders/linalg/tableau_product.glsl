// For each matrix, its determinant as (fraction, exponent, 0, 0), from tableau_rows.glsl's texels.
#include "linalg/determinant.glsl"

Texel computeTexel(int matrix) {
  vec2 product = vec2(1.0, 0.0);
  float sensitivity = 0.0, smallest = 1.0;
  bool isFinite = true;
  for (int row = 0; row < size; row++) {
    vec4 found = readRowsTexel(matrix * size + row);
    sensitivity += found.x;
    product = timesPivot(product, found.y);
    smallest = min(smallest, found.z);
    isFinite = isFinite && found.w != 0.0;
  }
  return vec4(judged(product, sensitivity, smallest, isFinite, size), 0.0, 0.0);
}
