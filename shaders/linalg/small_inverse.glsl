// The inverses of small matrices.
#include "linalg/small_elimination.glsl"

void prepare(int matrix) { eliminate(matrix); }

float entryOf(int matrix, int place) {
  return isInvertible(product) ? entryAt(inverted, place) : NAN;
}

Texel computeTexel(int texel) { return fourEntries(texel); }
