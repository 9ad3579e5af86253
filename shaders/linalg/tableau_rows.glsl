// For each row of a finished tableau:
// (its squared sensitivity, its pivot, that in units of the row, 1 if the row was finite).
#include "linalg/determinant.glsl"
#include "linalg/tableau.glsl"

Texel computeTexel(int line) {
  int start = line * ROW_TEXELS;
  vec4 notes = readTableauTexel(start + NOTES);
  int top = 4 * (rowStart(divideIndex(line, size), 0) + INVERSE) + int(notes.z);
  float sensitivity = 0.0;
  for (int texel = 0; texel < width; texel++) {
    ivec4 rows = min(laneIndices(texel), size - 1);  // the spare lanes' terms are zeros
    vec4 column = readTableauLanes(top + rows * 4 * ROW_TEXELS);
    sensitivity += squaredSensitivity(readTableauTexel(start + TERMS + texel), column);
  }
  return vec4(sensitivity, notes.y, abs(notes.y) / notes.x, notes.w);
}
