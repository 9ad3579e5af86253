// Reduces [rows, extent] to [rows, chunks] with COMBINE, reading whole texels.

#include "elementwise/arithmetic.glsl"
#include "reduction/chunks.glsl"

Value computeValue(int index) {
  int first = splitIndex(index, chunks) * chunk_size;
  int start = index * extent + first;
  int stop = start + min(chunk_size, extent - first);

  Texel identity = texelOfBits(identity_bits);
  Texel total = identity;
  int texel = start >> 2;
  do {
    Texel values = choose(lanesInChunk(texel, start, stop), readXTexel(texel), identity);
    total = COMBINE(total, opaque(values));  // so that fusion changes no rounding
  } while (4 * ++texel < stop);
  total = COMBINE(total, total.zwxy);
  return COMBINE(total, total.yxwz).x;
}
