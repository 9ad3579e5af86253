// One step of a running COMBINE along the middle axis of [outer, extent, inner], in Values.
//
// Each output combines its chunk of CHUNK_SIZE elements as far as its own place, after the
// carry: the running total of the chunks before. With `spacing` at CHUNK_SIZE and no carries,
// the outputs are the chunks' own totals. Places count in the direction of the scan.

#include "elementwise/arithmetic.glsl"

Value computeValue(int index) {
  int column = splitIndex(index, inner);
  int position = splitIndex(index, count);
  int place = reverse && spacing == 1 ? extent - 1 - position : (position + 1) * spacing - 1;
  int first = place & -CHUNK_SIZE;

  Texel total = texelOfBits(identity_bits);
  if (carry_count > 0 && first > 0) {
    int chunk = divideIndex(first, CHUNK_SIZE);
    total = Texel(readCarriesValue((index * carry_count + chunk - 1) * inner + column));
  }
  int source = (index * extent + (reverse ? extent - 1 - first : first)) * inner + column;
  for (int left = place - first + (exclusive ? 0 : 1); left > 0; left--) {
    total = COMBINE(total, Texel(readXValue(source)));
    source += reverse ? -inner : inner;
  }
  return Value(total);
}
