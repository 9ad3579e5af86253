// A matrix product for compute dispatch only. A work group of 16 x 16 invocations computes a tile
// of 128 x 128 results, 8 x 8 each, from slices of the operands that it stages in shared memory.
// All offsets and strides count texels.

#define SIDE 16  // invocations along each side of the tile
#define DEPTH 4  // texels of the inner axis in a slice

shared Texel leftSlice[DEPTH][8 * SIDE];
// Even and odd columns lie apart, so that neighbouring invocations read neighbouring banks.
shared Texel rightSlice[4 * DEPTH][2][SIDE];

// Blocks are numbered row by row, while a group takes a square of them.
int blockOf(int group, int member) {
  int column = splitIndex(group, column_blocks / SIDE) * SIDE + member % SIDE;
  return (group * SIDE + member / SIDE) * column_blocks + column;
}

void computeBlock(int block, out Texel results[BLOCK_TEXELS]) {
  ivec2 place;
  place.y = splitIndex(block, column_blocks);
  place.x = splitIndex(block, row_blocks);
  ivec2 seat = place & (SIDE - 1), corner = (place - seat) * ivec2(8, 2);
  int member = seat.x * SIDE + seat.y;
  int leftStart = block * left_stride + corner.x * row_stride;
  int rightStart = block * right_stride + corner.y;

  Texel sums[BLOCK_TEXELS];
  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = Texel(0);

  for (int first = 0; first < channel_texels; first += DEPTH) {
    // Each invocation stages two texels of each operand. Past the inner axis's end they are zero.
    for (int i = 0; i < 2; i++) {
      int item = member + i * SIDE * SIDE;
      int row = item / DEPTH, depth = item % DEPTH;
      Texel left = readLeftTexel(leftStart + row * row_stride + first + depth);
      leftSlice[depth][row] = first + depth < channel_texels ? left : Texel(0);

      int inner = item / (2 * SIDE), column = item % (2 * SIDE);
      Texel right = readRightTexel(rightStart + (4 * first + inner) * column_texels + column);
      bool isInside = first + inner / 4 < channel_texels;
      rightSlice[inner][column % 2][column / 2] = isInside ? right : Texel(0);
    }
    barrier();

    for (int depth = 0; depth < DEPTH; depth++) {
      Texel weights[8];
      for (int i = 0; i < 8; i++) weights[i] = rightSlice[4 * depth + i % 4][i / 4][seat.y];
      for (int i = 0; i < BLOCK_TEXELS; i++) {
        Texel x = leftSlice[depth][8 * seat.x + i / 2];
        sums[i] += x.x * weights[4 * (i % 2)];
        sums[i] += x.y * weights[4 * (i % 2) + 1];
        sums[i] += x.z * weights[4 * (i % 2) + 2];
        sums[i] += x.w * weights[4 * (i % 2) + 3];
      }
    }
    barrier();
  }
  results = sums;
}
