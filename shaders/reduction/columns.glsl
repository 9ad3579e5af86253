// Reduces [outer, extent, inner] to [outer, chunks, inner] with COMBINE. `inner` counts Values.

#include "elementwise/arithmetic.glsl"

Value computeValue(int index) {
  int column = splitIndex(index, inner);
  int first = splitIndex(index, chunks) * chunk_size;
  int source = (index * extent + first) * inner + column;

  Texel total = texelOfBits(identity_bits);
  int left = min(chunk_size, extent - first);
  do {
    total = COMBINE(total, opaque(Texel(readXValue(source))));  // as in rows.glsl
    source += inner;
  } while (--left > 0);
  return Value(total);
}
