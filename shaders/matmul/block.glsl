// The inner loop of matrix products and convolutions. Fetches are the cost, so one invocation
// computes ROWS consecutive rows by COLUMNS texels of the result, and uses each fetch many times.
//
// A step of the loop takes four channels (one texel of `left`, four rows of `right`) at WINDOW
// neighbouring taps. Tap i of row r is tap 0 of row r + i, so those share fetches too.
// All offsets and strides count texels.

#define SPAN (ROWS + WINDOW - 1)

void computeBlock(int block, out Texel results[BLOCK_TEXELS]) {
  int column = splitIndex(block, column_blocks) * COLUMNS;
  int row = splitIndex(block, row_blocks) * ROWS;
  ivec3 outer;
  outer.z = splitIndex(block, outer_extents.z);
  outer.y = splitIndex(block, outer_extents.y);
  outer.x = splitIndex(block, outer_extents.x);
  ivec3 leftOffsets = outer * left_strides, rightOffsets = outer * right_strides;
  int leftStart = leftOffsets.x + leftOffsets.y + leftOffsets.z + row * row_stride;
  int rightStart = rightOffsets.x + rightOffsets.y + rightOffsets.z + column;

  // What is left of the index says which part of the sum this invocation takes.
  int tapIndex = block * steps_per_part;
  int steps = min(steps_per_part, total_steps - tapIndex);
  int channel = splitIndex(tapIndex, channel_texels);
  ivec3 tap = ivec3(tapIndex, 0, 0);
  tap.z = splitIndex(tap.x, tap_extents.z);
  tap.y = splitIndex(tap.x, tap_extents.y);

  Texel sums[BLOCK_TEXELS];
  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = Texel(0);

  int tapRows = 4 * channel_texels;
  do {
    ivec3 tapOffsets = tap * tap_strides;
    int leftAt = leftStart + tapOffsets.x + tapOffsets.y + tapOffsets.z + channel;
    int rightAt = rightStart + (tapIndex * WINDOW * tapRows + 4 * channel) * column_texels;

    Texel inputs[SPAN];
    for (int i = 0; i < SPAN; i++) inputs[i] = readLeftTexel(leftAt + i * row_stride);

    Texel weights[4 * WINDOW * COLUMNS];
    for (int i = 0; i < 4 * WINDOW * COLUMNS; i++) {
      int rightRow = i / (4 * COLUMNS) * tapRows + i % 4;
      weights[i] = readRightTexel(rightAt + rightRow * column_texels + i / 4 % COLUMNS);
    }

    for (int i = 0; i < BLOCK_TEXELS; i++) {
      for (int shift = 0; shift < WINDOW; shift++) {
        Texel x = inputs[i / COLUMNS + shift];
        int first = 4 * (shift * COLUMNS + i % COLUMNS);
        sums[i] += x.x * weights[first];
        sums[i] += x.y * weights[first + 1];
        sums[i] += x.z * weights[first + 2];
        sums[i] += x.w * weights[first + 3];
      }
    }

    // Advance like an odometer: channels, then the taps' axes from the last to the first.
    if (++channel == channel_texels) {
      channel = 0;
      tapIndex++;
      if (++tap.z == tap_extents.z) {
        tap.z = 0;
        if (++tap.y == tap_extents.y) tap = ivec3(tap.x + 1, 0, 0);
      }
    }
  } while (--steps > 0);
  results = sums;
}
