// The pixels that one result of a pool, or of its gradient, depends on.

#include "convolution/places.glsl"

// A box is `count` pixels along each axis, `dilations` apart from `first` on. Clipping left out
// `skipped`. These functions return the count.

ivec3 dividePlace(ivec3 a, ivec3 b) {
  return ivec3(divideIndex(a.x, b.x), divideIndex(a.y, b.y), divideIndex(a.z, b.z));
}

// How many steps of `gap` start within `extent`, which may be negative.
ivec3 stepsWithin(ivec3 extent, ivec3 gap) { return dividePlace(max(extent, 0) + gap - 1, gap); }

ivec3 clippedBox(inout ivec3 first, ivec3 count, ivec3 size, out ivec3 skipped) {
#if DILATED
  skipped = stepsWithin(-first, dilations);
  ivec3 room = stepsWithin(size - first, dilations);
#else
  skipped = max(-first, 0);
  ivec3 room = size - first;
#endif
  first += skipped * dilations;
  return max(min(count, room) - skipped, 0);
}

int volumeOf(ivec3 count) { return count.x * count.y * count.z; }

// The inputs in the window of an output.
ivec3 windowOf(ivec3 place, out ivec3 first, out ivec3 skipped) {
  first = place * strides - pad_before;
  return clippedBox(first, filter_size, input_size, skipped);
}

int windowVolume(ivec3 place) {
  ivec3 first, skipped;
  return volumeOf(windowOf(place, first, skipped));
}

// The outputs whose windows hold an input. No axis may have both a stride and a dilation.
ivec3 readersOf(ivec3 place, out ivec3 first, out ivec3 skipped) {
  ivec3 last = dividePlace(place + pad_before, strides);
  ivec3 intoLast = place + pad_before - last * strides;
  ivec3 count = stepsWithin((filter_size - 1) * dilations + 1 - intoLast, strides * dilations);
  first = last - (count - 1) * dilations;
  return clippedBox(first, count, output_size, skipped);
}
