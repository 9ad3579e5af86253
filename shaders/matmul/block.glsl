// Matrix products and convolutions. Fetches are the cost, so one invocation computes a block of
// the result, and uses each fetch many times.
//
// In a convolution, a matrix is one row of the output's pixels. A turn of the loop then takes
// WINDOW neighbouring taps at once: it fetches a run of inputs, `spacing` pixels apart, and tap t
// of pixel p reads entry p * STEP + t.

#include "matmul/operands.glsl"

#define SPAN ((BLOCK_ROWS - 1) * STEP + WINDOW)

void computeMatrixBlock(int matrix, int row, int column, out Texel results[BLOCK_TEXELS]) {
  ivec3 place = splitPlace(matrix, stack);
  int rightStart = offsetOf(place, right_strides);

  // What is left of `matrix` says which part of the sum this invocation takes.
  int channel = matrix * steps_per_part;
  int turns = min(steps_per_part, total_steps - channel);
#if CONVOLVES
  ivec3 corner = ivec3(place.yz, row) * strides - pad_before;
  int tapIndex = channel;
  channel = splitIndex(tapIndex, channel_texels);
  tapIndex *= WINDOW;
  int rest = tapIndex;
  ivec3 tap = splitPlace(rest, filter_size);
#else
  int leftStart = offsetOf(place, left_strides) + row * channel_texels;
#endif

  Texel sums[BLOCK_TEXELS];
  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = Texel(0);
  do {
    Texel inputs[SPAN];
#if CONVOLVES
    ivec3 start = corner + tap * dilations;
    int width = widthAt(start, input_size);
    int first = pixelAt(place.x, start, input_size) * channel_texels + channel;
    for (int i = 0; i < SPAN; i++) {
      Texel fetched = readLeftTexel(first + i * spacing * channel_texels);
      inputs[i] = isWithin(start.z + i * spacing, width) ? fetched : Texel(0);
    }
    int index = tapIndex * channel_texels + channel;
#else
    for (int i = 0; i < SPAN; i++) inputs[i] = readLeftTexel(leftStart + i * channel_texels + channel);
    int index = channel;
#endif

    // Drivers unroll a loop whose counter runs over a whole array, so each loop here does.
    Texel weights[4 * WINDOW * BLOCK_COLUMNS];
    for (int i = 0; i < 4 * WINDOW * BLOCK_COLUMNS; i++) {
      int at = index + i / (4 * BLOCK_COLUMNS) * channel_texels, across = column + i / 4 % BLOCK_COLUMNS;
#if TRANSPOSED
      weights[i] = readRightTexel(rightStart + (4 * across + i % 4) * channel_texels + at);
#else
      weights[i] = readRightTexel(rightStart + (4 * at + i % 4) * column_texels + across);
#endif
    }

    for (int i = 0; i < BLOCK_TEXELS; i++) {
      for (int t = 0; t < WINDOW; t++) {
        Texel x = inputs[i / BLOCK_COLUMNS * STEP + t];
        int w = 4 * (t * BLOCK_COLUMNS + i % BLOCK_COLUMNS);
        Texel a = weights[w], b = weights[w + 1], c = weights[w + 2], d = weights[w + 3];
#if TRANSPOSED
        addProduct(sums[i], x.x, Texel(a.x, b.x, c.x, d.x));
        addProduct(sums[i], x.y, Texel(a.y, b.y, c.y, d.y));
        addProduct(sums[i], x.z, Texel(a.z, b.z, c.z, d.z));
        addProduct(sums[i], x.w, Texel(a.w, b.w, c.w, d.w));
#else
        addProduct(sums[i], x.x, a);
        addProduct(sums[i], x.y, b);
        addProduct(sums[i], x.z, c);
        addProduct(sums[i], x.w, d);
#endif
      }
    }

    channel++;
#if CONVOLVES
    if (channel == channel_texels) {
      channel = 0;
      tapIndex += WINDOW;
      tap = nextPlace(tap + ivec3(0, 0, WINDOW - 1), filter_size);
    }
#endif
  } while (--turns > 0);
  results = sums;
}
