// Solves a x = b for small matrices, with b of [batch, size, columns].
// A step of 0 makes one matrix of `a` or of `b` serve the whole batch.
#include "linalg/small_elimination.glsl"

void prepare(int matrix) { eliminate(matrix * a_step); }

float entryOf(int matrix, int place) {
  int column = splitIndex(place, columns);
  ivec4 rows = ivec4(0, 1, 2, 3);
  vec4 wanted = readBLanes((matrix * b_step * size + min(rows, size - 1)) * columns + column);
  wanted = choose(lessThan(rows, ivec4(size)), wanted, vec4(0.0));
  // A product with the inverse leaves a larger residual than substitution. One correction mends it.
  vec4 x = wanted * inverted;
  // The hidden zero has the matrix fetched again, instead of held in registers all along.
  x += opaque(wanted - x * rowsOf(matrix * a_step + glb_zero)) * inverted;
  return isInvertible(product) ? laneOf(x, place) : NAN;
}

Texel computeTexel(int texel) { return fourEntries(texel); }
