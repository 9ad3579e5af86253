// Reduces [rows, extent] to [rows, chunks] with COMBINE, reading whole texels.

#include "elementwise/arithmetic.glsl"

Value computeValue(int index) {
  int first = splitIndex(index, chunks) * chunk_size;
  int start = index * extent + first;
  int stop = start + min(chunk_size, extent - first);

  Texel identity = texelOfBits(identity_bits);
  Texel total = identity;
  int texel = start >> 2;
  do {
    Texel values = readXTexel(texel);
#if RAGGED
    // The first and last texels also hold other rows' elements.
    ivec4 lanes = laneIndices(texel);
    values = choose(lessThan((lanes - start) | (stop - 1 - lanes), ivec4(0)), identity, values);
#endif
    total = COMBINE(total, opaque(values));  // so that fusion changes no rounding
  } while (4 * ++texel < stop);
  total = COMBINE(total, total.zwxy);
  return COMBINE(total, total.yxwz).x;
}
