// The determinants of large matrices. PART names a function of determinant.glsl.
#include "linalg/determinant.glsl"

Value computeValue(int matrix) { return PART(readProductsTexel(matrix).xy); }
