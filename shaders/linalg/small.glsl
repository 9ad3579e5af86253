// Matrices of up to 4 x 4, [batch, size, size], which one invocation holds whole, a row in a vec4.
// The including file defines `prepare`, which factors one matrix, and `entryOf`.

void prepare(int matrix);
float entryOf(int matrix, int place);

vec4 rowOf(int matrix, int row) {
  ivec4 columns = ivec4(0, 1, 2, 3);
  vec4 values = readARun((matrix * size + min(row, size - 1)) * size);
  return choose(lessThan(max(columns, row), ivec4(size)), values, vec4(equal(columns, ivec4(row))));
}

// A smaller matrix is filled up with the identity. GLSL's columns hold rows here.
mat4 rowsOf(int matrix) {
  return mat4(rowOf(matrix, 0), rowOf(matrix, 1), rowOf(matrix, 2), rowOf(matrix, 3));
}

// Counts places row by row.
float entryAt(mat4 rows, int place) {
  int column = splitIndex(place, size);
  vec4 row = place < 2 ? (place == 0 ? rows[0] : rows[1]) : (place == 2 ? rows[2] : rows[3]);
  return laneOf(row, column);
}

// Each matrix has `results` elements of the output, so a texel may span several.
vec4 fourEntries(int texel) {
  vec4 values = vec4(0.0);
  int index = 4 * texel, stop = min(index + 4, outputSize());
  do {
    int matrix = index;
    int place = splitIndex(matrix, results);
    prepare(matrix);
    do {
      values = choose(equal(laneIndices(texel), ivec4(index)), vec4(entryOf(matrix, place)), values);
      index++;
    } while (++place < results && index < stop);
  } while (index < stop);
  return values;
}
