// The determinants of small matrices. PART names a function of determinant.glsl.
#include "linalg/small_elimination.glsl"

void prepare(int matrix) { eliminate(matrix); }

float entryOf(int matrix, int place) { return PART(product); }

Texel computeTexel(int texel) { return fourEntries(texel); }
