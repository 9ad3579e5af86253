// Matrix products and convolutions. Fetches are the cost, so one invocation computes a block of
// the result, and uses each fetch many times.
//
// In a convolution, a matrix is one plane of the output's pixels, so a block runs on from the end
// of one row into the next. But if WINDOW is more than 1, a matrix is a single row, and the sum
// takes so many neighbouring taps at once: it fetches a run of pixels, `spacing` apart, of which
// tap t of pixel p reads entry p * STEP + t.

#include "matmul/operands.glsl"

#define SPAN ((BLOCK_ROWS - 1) * STEP + WINDOW)
#define WEIGHTS (4 * WINDOW * BLOCK_COLUMNS)

Texel sums[BLOCK_TEXELS];

// Adds `count` steps from `channel` on. `rows` are cursors into `left`, and those that are not
// `inside` it count as zeros. `weights` is where the steps' first tap starts in `right`.
// Those flags are ints, since zink crashes on an array of bool.
// Each inner loop runs over a whole array, since those are the loops that drivers unroll.
void addSteps(ivec2 rows[SPAN], int inside[SPAN], int weights, int channel, int count) {
  do {
    Texel x[SPAN];
    for (int i = 0; i < SPAN; i++) {
      Texel fetched = readLeftAhead(rows[i], channel);
      x[i] = (inside[i] != 0) ? fetched : Texel(0);
    }

    Texel w[WEIGHTS];
    for (int i = 0; i < WEIGHTS; i++) {
      int index = channel + i / (4 * BLOCK_COLUMNS) * channel_texels;
      int across = i / 4 % BLOCK_COLUMNS;
#if TRANSPOSED
      w[i] = readRightTexel(weights + (4 * across + i % 4) * channel_texels + index);
#else
      w[i] = readRightTexel(weights + (4 * index + i % 4) * column_texels + across);
#endif
    }

#if JUMPS && GLB_COMPUTE
    // This adds 0, and is here for its jump. A CPU that has missed its cache of decoded
    // instructions goes back to it only at a jump, and until then does sums at half speed.
    int turns = 0;
    do {} while (++turns < 2 + glb_zero);
    count += turns - 2;
#endif

    for (int i = 0; i < BLOCK_TEXELS; i++) {
      for (int t = 0; t < WINDOW; t++) {
        Texel v = x[i / BLOCK_COLUMNS * STEP + t];
        int first = 4 * (t * BLOCK_COLUMNS + i % BLOCK_COLUMNS);
        Texel a = w[first], b = w[first + 1], c = w[first + 2], d = w[first + 3];
#if TRANSPOSED
        sums[i] += v.x * Texel(a.x, b.x, c.x, d.x);
        sums[i] += v.y * Texel(a.y, b.y, c.y, d.y);
        sums[i] += v.z * Texel(a.z, b.z, c.z, d.z);
        sums[i] += v.w * Texel(a.w, b.w, c.w, d.w);
#else
        sums[i] += v.x * a;
        sums[i] += v.y * b;
        sums[i] += v.z * c;
        sums[i] += v.w * d;
#endif
      }
    }
    channel++;
  } while (--count > 0);
}

void computeMatrixBlock(int matrix, int row, int column, out Texel results[BLOCK_TEXELS]) {
  ivec3 place = splitPlace(matrix, stack);
  int weights = offsetOf(place, right_strides) + column * (TRANSPOSED == 1 ? 4 * channel_texels : 1);

  // What is left of `matrix` says which part of the sum this invocation takes.
  int firstStep = matrix * steps_per_part;
  int steps = min(steps_per_part, total_steps - firstStep);

  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = Texel(0);
  ivec2 rows[SPAN];
  int inside[SPAN];
#if CONVOLVES
  int x = splitIndex(row, output_size.z);
  ivec3 corner = ivec3(place.y, place.z + row, x) * strides - pad_before;
  int rowSpan = (output_size.z - 1) * strides.z;
  int channel = splitIndex(firstStep, channel_texels), tapIndex = firstStep * WINDOW;
  int tapTexels = 4 * channel_texels * column_texels;
  weights += tapIndex * tapTexels;
  ivec3 tap = splitPlace(tapIndex, filter_size);
  do {
    ivec3 at = corner + tap * dilations;
    int pixel = pixelAt(place.x, at, input_size), lastColumn = at.z + rowSpan - x * strides.z;
    int width = isWithin(at.x, input_size.x) ? input_size.z : 0;
    for (int i = 0; i < SPAN; i++) {
      rows[i] = cursorInLeft(pixel * channel_texels);
      inside[i] = int(isWithin(at.z, width) && isWithin(at.y, input_size.y));
      bool rowEnds = WINDOW == 1 && at.z == lastColumn;
      pixel += rowEnds ? strides.y * input_size.z - rowSpan : spacing;
      at.yz += rowEnds ? ivec2(strides.y, -rowSpan) : ivec2(0, spacing);
    }
    int count = min(steps, channel_texels - channel);
    addSteps(rows, inside, weights, channel, count);
    steps -= count;
    channel = 0;
    weights += WINDOW * tapTexels;
    tap = nextPlace(tap + ivec3(0, 0, WINDOW - 1), filter_size);
  } while (steps > 0);
#else
  for (int i = 0; i < SPAN; i++) {
    rows[i] = cursorInLeft(offsetOf(place, left_strides) + (row + i) * channel_texels);
    inside[i] = int(true);
  }
  addSteps(rows, inside, weights, firstStep, steps);
#endif
  results = sums;
}
