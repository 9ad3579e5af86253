// Turns each eight elements of a row of [rows, extent] into a sorted run of (key, place) pairs.
// `flip` is all ones for falling order. The sort is stable, so padding stays at the row's end.

#include "sorting/order.glsl"

void exchange(inout ivec2 low, inout ivec2 high) {
  bool swapped = high.x < low.x;
  ivec2 lower = swapped ? high : low;
  high = swapped ? low : high;
  low = lower;
}

ivec4 keysFrom(int row, int place) {
  bvec4 inside = lessThan(place + ivec4(0, 1, 2, 3), ivec4(extent));
  return choose(inside, orderKeys(readXRun(row * extent + place)) ^ flip, ivec4(0x7fffffff));
}

void computeBlock(int block, out Texel results[BLOCK_TEXELS]) {
  int place = 8 * splitIndex(block, runs);
  ivec4 low = keysFrom(block, place), high = keysFrom(block, place + 4);
  ivec2 a = ivec2(low.x, place), b = ivec2(low.y, place + 1);
  ivec2 c = ivec2(low.z, place + 2), d = ivec2(low.w, place + 3);
  ivec2 e = ivec2(high.x, place + 4), f = ivec2(high.y, place + 5);
  ivec2 g = ivec2(high.z, place + 6), h = ivec2(high.w, place + 7);

  // Odd-even transposition. Only neighbours swap, which keeps equal keys in order.
  for (int turn = 0; turn < 4; turn++) {
    exchange(a, b); exchange(c, d); exchange(e, f); exchange(g, h);
    exchange(b, c); exchange(d, e); exchange(f, g);
  }
  results[0] = ivec4(a, b);
  results[1] = ivec4(c, d);
  results[2] = ivec4(e, f);
  results[3] = ivec4(g, h);
}
