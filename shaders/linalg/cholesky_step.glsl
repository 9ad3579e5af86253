// One column of the Cholesky factors of [batch, size, size], in their lower triangles. The columns
// before it are done, and this one is taken off those after it. `a` is the matrices at the start.
#include "linalg/cholesky_pivot.glsl"

Value computeValue(int index) {
  int matrix = index;
  int column = splitIndex(matrix, size);
  int row = splitIndex(matrix, size);
  int top = matrix * size * size + current;  // of the current column
  float root = pivotRoot(readRest(top + current * size), readA(top + current * size));
  // A failure fills the whole matrix, and so fails every later step too.
  if (isNanBits(root)) return NAN;
  if (column > row) return 0.0;
  float own = readRest(top + row * size) / root;
  if (column == current) return row == current ? root : own;
  if (column < current) return readRest(index);
  return readRest(index) - own * (readRest(top + column * size) / root);
}
