// The pixels that one result of a pool, or of its gradient, depends on.

#include "convolution/places.glsl"

// `count` pixels along each axis, `gap` apart from `first` on. Clipping left out `skipped`.
struct Box { ivec3 first; ivec3 count; ivec3 gap; ivec3 skipped; };

ivec3 dividePlace(ivec3 a, ivec3 b) {
  return ivec3(divideIndex(a.x, b.x), divideIndex(a.y, b.y), divideIndex(a.z, b.z));
}

// How many steps of `gap` start within `extent`, which may be negative.
ivec3 stepsWithin(ivec3 extent, ivec3 gap) { return dividePlace(max(extent, 0) + gap - 1, gap); }

Box clippedBox(ivec3 first, ivec3 count, ivec3 gap, ivec3 size) {
#if DILATED
  ivec3 skipped = stepsWithin(-first, gap), room = stepsWithin(size - first, gap);
#else
  ivec3 skipped = max(-first, 0), room = size - first;
#endif
  ivec3 kept = min(count, room) - skipped;
  return Box(first + skipped * gap, max(kept, 0), gap, skipped);
}

int volumeOf(Box box) { return box.count.x * box.count.y * box.count.z; }

// The inputs in the window of an output.
Box windowOf(ivec3 place) {
  return clippedBox(place * strides - pad_before, filter_size, dilations, input_size);
}

// The outputs whose windows hold an input. No axis may have both a stride and a dilation.
Box readersOf(ivec3 place) {
  ivec3 last = dividePlace(place + pad_before, strides);
  ivec3 intoLast = place + pad_before - last * strides;
  ivec3 count = stepsWithin((filter_size - 1) * dilations + 1 - intoLast, strides * dilations);
  return clippedBox(last - (count - 1) * dilations, count, dilations, output_size);
}
