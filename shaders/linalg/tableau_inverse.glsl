// Copies the inverses out of a finished tableau.
#include "linalg/determinant.glsl"
#include "linalg/tableau.glsl"

Value computeValue(int line) {
  int column = splitIndex(line, size);
  float entry = readTableau(4 * (line * ROW_TEXELS + INVERSE) + column);
  return isInvertible(readProductsTexel(divideIndex(line, size)).xy) ? entry : NAN;
}
