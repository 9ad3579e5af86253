// For each matrix, the pivot of the `current` column as (its row, its value, 0, 0).
#include "linalg/tableau.glsl"

Texel computeTexel(int matrix) {
  vec4 pivot = vec4(float(current), 0.0, 0.0, 0.0);
  float best = 0.0;
  for (int row = current; row < size; row++) {
    int start = rowStart(matrix, row);
    float value = readTableau(4 * start + current);
    float merit = abs(value) / readTableauTexel(start + NOTES).x;
    if (merit > best) {
      pivot.xy = vec2(float(row), value);
      best = merit;
    }
  }
  return pivot;
}
