// One step of Gauss-Jordan elimination: swaps the pivot's row into place, divides it by the pivot,
// and takes it off the other rows, which clears the `current` column.
#include "linalg/tableau.glsl"

Texel computeTexel(int matrix) {
  int texel = splitIndex(matrix, ROW_TEXELS);
  int row = splitIndex(matrix, size);
  vec4 pivot = readPivotsTexel(matrix);
  int chosen = int(pivot.x);
  int start = rowStart(matrix, row == current ? chosen : row == chosen ? current : row);
  vec4 own = readTableauTexel(start + texel);
  if (texel == NOTES) {
    if (row == current) own.y = chosen == current ? pivot.y : -pivot.y;
    return own;
  }

  bool isTerms = texel >= TERMS && texel < INVERSE;
  vec4 unit = readTableauTexel(rowStart(matrix, chosen) + (isTerms ? texel - TERMS : texel));
  unit /= pivot.y == 0.0 ? 1.0 : pivot.y;
  vec4 removed = readTableau(4 * start + current) * unit;
  if (isTerms) return row > current ? max(own, abs(removed)) : own;
  return row == current ? unit : own - removed;
}
