// Gauss-Jordan elimination with partial pivoting, of one small matrix.
// The rows take turns to be first, so that nothing is indexed by a variable, which compiles slowly.
#include "linalg/determinant.glsl"
#include "linalg/small.glsl"

// A row's four parts. Not a struct, whose members some drivers keep at half precision.
#define Row mat4
#define REST 0     // what is left of the matrix
#define INVERSE 1  // the inverse so far
#define TERMS 2    // see determinant.glsl
#define NOTES 3    // the row's scale, and its first place

mat4 original, inverted;  // `v * original` is the matrix times the vector v
vec2 product;

Row startRow(vec4 entries, int place) {
  vec4 unit = vec4(equal(ivec4(0, 1, 2, 3), ivec4(place)));
  vec4 notes = vec4(rowScale(largestOf(entries)), float(place), 0.0, 0.0);
  return Row(entries, unit, abs(entries), notes);
}

Row pick(bool when, Row yes, Row no) {
  return Row(when ? yes[REST] : no[REST], when ? yes[INVERSE] : no[INVERSE],
             when ? yes[TERMS] : no[TERMS], when ? yes[NOTES] : no[NOTES]);
}

float meritOf(Row row, int column) { return abs(laneOf(row[REST], column)) / row[NOTES].x; }

// `isOpen` says that `other` has not been a pivot's row yet.
void compete(inout Row first, inout Row other, int column, bool isOpen) {
  float gain = meritOf(other, column) - meritOf(first, column);
  bool wins = isOpen && gain > 0.0;
  Row winner = pick(wins, other, first);
  other = pick(wins, first, other);
  first = winner;
  product.x *= wins ? -1.0 : 1.0;
}

Row cleared(Row row, Row unit, int column, bool isOpen) {
  float factor = laneOf(row[REST], column);
  vec4 removed = factor * unit[REST], larger = max(row[TERMS], abs(removed));
  return Row(row[REST] - removed, row[INVERSE] - factor * unit[INVERSE],
             isOpen ? larger : row[TERMS], row[NOTES]);
}

float sensitivityOf(Row row) {
  int place = int(row[NOTES].y);
  vec4 column = vec4(laneOf(inverted[0], place), laneOf(inverted[1], place),
                     laneOf(inverted[2], place), laneOf(inverted[3], place));
  return squaredSensitivity(row[TERMS], column);
}

void eliminate(int matrix) {
  original = rowsOf(matrix);
  Row a = startRow(original[0], 0), b = startRow(original[1], 1);
  Row c = startRow(original[2], 2), d = startRow(original[3], 3);
  bvec4 areFinite = both(both(mathIsFinite(a[REST]), mathIsFinite(b[REST])),
                         both(mathIsFinite(c[REST]), mathIsFinite(d[REST])));

  product = vec2(1.0, 0.0);
  float smallest = 1.0;
  int column = 0;
  do {
    compete(a, b, column, column < 3);
    compete(a, c, column, column < 2);
    compete(a, d, column, column < 1);
    float pivot = laneOf(a[REST], column);
    smallest = min(smallest, meritOf(a, column));
    product = timesPivot(product, pivot);
    pivot = pivot == 0.0 ? 1.0 : pivot;
    Row unit = Row(a[REST] / pivot, a[INVERSE] / pivot, a[TERMS], a[NOTES]);
    a = cleared(b, unit, column, column < 3);
    b = cleared(c, unit, column, column < 2);
    c = cleared(d, unit, column, column < 1);
    d = unit;
  } while (++column < 4);

  inverted = mat4(a[INVERSE], b[INVERSE], c[INVERSE], d[INVERSE]);
  float sensitivity = sensitivityOf(a) + sensitivityOf(b) + sensitivityOf(c) + sensitivityOf(d);
  product = judged(product, sensitivity, smallest, all(areFinite), size);
}
