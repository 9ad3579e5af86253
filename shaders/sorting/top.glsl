// Reads the first `k` pairs of each sorted row: their places, or with VALUES the elements there.

#include "sorting/pairs.glsl"

Value computeValue(int index) {
  int rank = splitIndex(index, k);
  int place = pairAt(index * row_length + rank).y;
#if VALUES
  return readX(index * extent + place);
#else
  return place;
#endif
}
