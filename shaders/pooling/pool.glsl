// Pools and their gradients: each result folds a box of pixels of `x` into one. The output is
// [batch, *result_size, chunks, channels], where each chunk takes a share of a long loop.
// `channels` counts Values. With WEIGHTED, each tap's weight is added to what it sees.
//
// A wide window is folded an axis at a time. After the first such stage, TRACED is set, and
// `origins` holds for each of the stage's inputs its flat index in the first stage's input.

#include "pooling/boxes.glsl"

#define MAXIMUM 0        // of the window, skipping NaN
#define FIND 1           // the lowest index in the window at which x equals `targets`
#define MEAN 2           // of the window, padding left out
#define PICK 3           // the value at the index that `targets`, the result of FIND, names
#define SHARE 4          // MEAN's gradient; here and below, x is dy
#define ROUTE 5          // to the input that `targets` names
#define ROUTE_TO_TAPS 6  // to the tap that saw that input

#if INTEGER_INPUT
#define Pixel ivec4
#define isLarger(a, b) greaterThan(a, b)
#else
#define Pixel vec4
#define isLarger(a, b) both(greaterThan(a, b), not(isNanBits(a)))
#endif

// The flat indices of the elements in a Value.
#define elementsOf(value) (VECTORIZED == 1 ? laneIndices(value) : ivec4(value))
#if TRACED
#define originsOf(value) ivec4(readOriginsValue(value))
#else
#define originsOf(value) elementsOf(value)
#endif

Value computeValue(int index) {
  int rest = index;
  int channel = splitIndex(rest, channels);
  int done = IS_SPLIT == 1 ? splitIndex(rest, chunks) * chunk_size : 0;
  int result = rest * channels + channel;
  ivec3 place = splitPlace(rest, result_size);
  int image = rest;

  ivec3 first = ivec3(0), skipped = ivec3(0), gap = MODE == ROUTE_TO_TAPS ? ivec3(1) : dilations;
#if MODE == ROUTE_TO_TAPS
  ivec3 count = output_size;
#elif MODE == SHARE || MODE == ROUTE
  ivec3 count = readersOf(place, first, skipped);
#else
  ivec3 count = windowOf(place, first, skipped);
#endif
  ivec3 size = MODE >= SHARE ? output_size : input_size;
  int steps = min(chunk_size, volumeOf(count) - done);
  ivec3 at = IS_SPLIT == 1 ? splitPlace(done, max(count, 1)) : ivec3(0);

#if MODE == FIND
  Pixel target = Pixel(readTargetsValue(result));
#elif MODE == PICK
  ivec4 target = ivec4(readTargetsValue(result));
#elif MODE == ROUTE
  ivec4 own = originsOf(result);
#endif
  Texel total = texelOfBits(identity_bits);
  // With the test at the end, software renderers do not run the body once more than is needed.
  bool isEmpty = steps <= 0;
  do {
    ivec3 there = first + at * gap;
    int source = pixelAt(image, there, size) * channels + channel;
    Pixel value = Pixel(readXValue(source));
#if WEIGHTED
    value += readWeightsValue(pixelAt(0, skipped + at, filter_size) * channels + channel);
#endif

#if MODE == MAXIMUM
    total = choose(isLarger(value, total), value, total);
#elif MODE == FIND
    total = choose(equal(value, target), min(total, originsOf(source)), total);
#elif MODE == PICK
    total = choose(equal(elementsOf(source), target), value, total);
#elif MODE == MEAN
    total += value;
#elif MODE == SHARE
    total += value / float(windowVolume(there));
#else
#if MODE == ROUTE_TO_TAPS
    ivec3 seen = there * strides - pad_before + place * dilations;
    ivec4 own = elementsOf(pixelAt(image, seen, input_size) * channels + channel);
    own = isWithin(seen.z, widthAt(seen, input_size)) ? own : ivec4(-1);
#endif
    total += choose(equal(ivec4(readTargetsValue(source)), own), value, vec4(0.0));
#endif
    at = nextPlace(at, count);
  } while (--steps > 0);
  if (isEmpty) total = texelOfBits(identity_bits);

#if MODE == MEAN
  total = volumeOf(count) > 0 ? total / float(volumeOf(count)) : vec4(NAN);
#endif
  return Value(total);
}
