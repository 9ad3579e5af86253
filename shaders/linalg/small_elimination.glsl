// Gauss-Jordan elimination with partial pivoting, of one small matrix.
//
// It works in place, to save registers: once column k of the matrix is cleared, its lane holds a
// column of the inverse instead, the one numbered by the first place of the k-th pivot's row.
// The rows take turns to be first, so that nothing is indexed by a variable, which compiles slowly.
#include "linalg/determinant.glsl"
#include "linalg/small.glsl"

// A row's three parts. Not a struct, whose members some drivers keep at half precision.
#define Row mat3x4
#define ENTRIES 0
#define TERMS 1  // see determinant.glsl
#define NOTES 2  // the row's scale, and its first place

mat4 inverted;  // `v * inverted` is the inverse times the vector v
vec2 product;

Row startRow(vec4 entries, int place) {
  return Row(entries, abs(entries), vec4(rowScale(largestOf(entries)), float(place), 0.0, 0.0));
}

Row pick(bool when, Row yes, Row no) {
  return Row(when ? yes[ENTRIES] : no[ENTRIES], when ? yes[TERMS] : no[TERMS],
             vec4(when ? yes[NOTES].xy : no[NOTES].xy, 0.0, 0.0));
}

float meritOf(Row row, int column) { return abs(laneOf(row[ENTRIES], column)) / row[NOTES].x; }

// `isOpen` says that `other` has not been a pivot's row yet.
void compete(inout Row first, inout Row other, int column, bool isOpen) {
  float gain = meritOf(other, column) - meritOf(first, column);
  bool wins = isOpen && gain > 0.0;
  Row winner = pick(wins, other, first);
  other = pick(wins, first, other);
  first = winner;
  product.x *= wins ? -1.0 : 1.0;
}

vec4 withLane(vec4 values, int lane, float value) {
  return choose(equal(ivec4(0, 1, 2, 3), ivec4(lane)), vec4(value), values);
}

Row cleared(Row row, vec4 unit, int column, bool isOpen) {
  float factor = laneOf(row[ENTRIES], column);
  vec4 removed = factor * unit, larger = max(row[TERMS], abs(withLane(removed, column, factor)));
  // Only the lanes that were still the matrix's get new terms.
  vec4 terms = choose(lessThan(ivec4(0, 1, 2, 3), ivec4(isOpen ? column : 4)), row[TERMS], larger);
  return Row(withLane(row[ENTRIES], column, 0.0) - removed, terms, row[NOTES]);
}

// Lane k of `entries` goes to lane places[k].
vec4 inOrder(vec4 entries, vec4 places) {
  vec4 ordered = withLane(entries.wwww, int(places.x), entries.x);
  return withLane(withLane(ordered, int(places.y), entries.y), int(places.z), entries.z);
}

void eliminate(int matrix) {
  Row a = startRow(rowOf(matrix, 0), 0), b = startRow(rowOf(matrix, 1), 1);
  Row c = startRow(rowOf(matrix, 2), 2), d = startRow(rowOf(matrix, 3), 3);
  bvec4 areFinite = both(both(mathIsFinite(a[ENTRIES]), mathIsFinite(b[ENTRIES])),
                         both(mathIsFinite(c[ENTRIES]), mathIsFinite(d[ENTRIES])));

  product = vec2(1.0, 0.0);
  float smallest = 1.0;
  int column = 0;
  do {
    compete(a, b, column, column < 3);
    compete(a, c, column, column < 2);
    compete(a, d, column, column < 1);
    float pivot = laneOf(a[ENTRIES], column);
    smallest = min(smallest, meritOf(a, column));
    product = timesPivot(product, pivot);
    vec4 unit = withLane(a[ENTRIES], column, 1.0) / (pivot == 0.0 ? 1.0 : pivot);
    Row done = Row(unit, a[TERMS], a[NOTES]);
    a = cleared(b, unit, column, column < 3);
    b = cleared(c, unit, column, column < 2);
    c = cleared(d, unit, column, column < 1);
    d = done;
  } while (++column < 4 + glb_zero);

  mat4 columns = transpose(mat4(a[ENTRIES], b[ENTRIES], c[ENTRIES], d[ENTRIES]));
  float sensitivity =
      squaredSensitivity(a[TERMS], columns[0]) + squaredSensitivity(b[TERMS], columns[1]) +
      squaredSensitivity(c[TERMS], columns[2]) + squaredSensitivity(d[TERMS], columns[3]);
  product = judged(product, sensitivity, smallest, all(areFinite), size);
  vec4 places = vec4(a[NOTES].y, b[NOTES].y, c[NOTES].y, d[NOTES].y);
  inverted = mat4(inOrder(a[ENTRIES], places), inOrder(b[ENTRIES], places),
                  inOrder(c[ENTRIES], places), inOrder(d[ENTRIES], places));
}
