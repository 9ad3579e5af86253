// Matrix products and convolutions for compute dispatch only. A work group computes a tile of the
// result, a block for each invocation, from slices of the operands that it stages in shared
// memory. A slice is DEPTH steps of the sum. A convolution is one matrix, with a row for each pixel.

#include "matmul/operands.glsl"

#define MEMBERS (GLB_GROUP_WIDTH * GLB_GROUP_HEIGHT)
#define TILE_ROWS (GLB_GROUP_HEIGHT * BLOCK_ROWS)
#define TILE_COLUMNS (GLB_GROUP_WIDTH * BLOCK_COLUMNS)
#define ROWS_A_MEMBER (TILE_ROWS * DEPTH / MEMBERS)
#define RIGHT_TEXELS (4 * DEPTH * TILE_COLUMNS)

shared Texel leftSlice[DEPTH][TILE_ROWS];
// A block's columns lie apart, so that neighbouring invocations read neighbouring banks.
shared Texel rightSlice[4 * DEPTH][BLOCK_COLUMNS][GLB_GROUP_WIDTH];

// The matrix, row and column of the block of the invocation at `seat` in work group `group`.
ivec3 cornerInTile(int group, ivec2 seat) {
  ivec2 size = ivec2(TILE_ROWS, TILE_COLUMNS), tiles = (glb_matrices.yz + size - 1) / size;
  int across = splitIndex(group, tiles.y), down = splitIndex(group, tiles.x);
  return ivec3(group, ivec2(down, across) * size + seat * ivec2(BLOCK_ROWS, BLOCK_COLUMNS));
}

// Stages the weights of steps `first` on. Past the end of the sum they are zero.
// A transposed operand stays so: invocations that wrote lanes of one shared texel would race.
void stageRight(int start, int first, int column, int member) {
  for (int i = 0; i < RIGHT_TEXELS / MEMBERS; i++) {
    int item = member + i * MEMBERS;
#if TRANSPOSED
    int depth = item % DEPTH, element = item / DEPTH, across = element / 4;
    Texel fetched = readRightTexel(start + (4 * column + element) * channel_texels + first + depth);
    if (first + depth >= total_steps) fetched = Texel(0);
    rightSlice[4 * depth + element % 4][across % BLOCK_COLUMNS][across / BLOCK_COLUMNS] = fetched;
#else
    int inner = item / TILE_COLUMNS, across = item % TILE_COLUMNS;
    Texel fetched = readRightTexel(start + (4 * first + inner) * column_texels + column + across);
    if (first + inner / 4 >= total_steps) fetched = Texel(0);
    rightSlice[inner][across % BLOCK_COLUMNS][across / BLOCK_COLUMNS] = fetched;
#endif
  }
}

void computeMatrixBlock(int matrix, int row, int column, out Texel results[BLOCK_TEXELS]) {
  ivec2 seat = ivec2(gl_LocalInvocationID.yx);
  int member = int(gl_LocalInvocationIndex);
  ivec3 place = splitPlace(matrix, stack);
  int rightStart = offsetOf(place, right_strides);
  int firstColumn = column - seat.y * BLOCK_COLUMNS;

  // Each invocation stages the same few rows, and the same step, of every slice of `left`.
  int ownStep = member % DEPTH, ownRow = member / DEPTH;
  int firstRow = row - seat.x * BLOCK_ROWS + ownRow;
#if CONVOLVES
  ivec4 corners[ROWS_A_MEMBER];  // of each row's window, and its image
  for (int i = 0; i < ROWS_A_MEMBER; i++) {
    int image = firstRow + i * (MEMBERS / DEPTH);
    ivec3 pixel = splitPlace(image, output_size);
    corners[i] = ivec4(pixel * strides - pad_before, image);
  }
#else
  int leftStart = offsetOf(place, left_strides) + firstRow * channel_texels;
#endif

  Texel sums[BLOCK_TEXELS];
  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = Texel(0);
  for (int first = 0; first < total_steps; first += DEPTH) {
    int index = first + ownStep;
    bool isInSum = index < total_steps;
#if CONVOLVES
    int channel = splitIndex(index, channel_texels);
    ivec3 tap = splitPlace(index, filter_size) * dilations;
#endif
    for (int i = 0; i < ROWS_A_MEMBER; i++) {
#if CONVOLVES
      ivec3 at = corners[i].xyz + tap;
      Texel fetched = readLeftTexel(pixelAt(corners[i].w, at, input_size) * channel_texels + channel);
      bool isInside = isInSum && isWithin(at.z, widthAt(at, input_size));
#else
      Texel fetched = readLeftTexel(leftStart + i * (MEMBERS / DEPTH) * channel_texels + index);
      bool isInside = isInSum;
#endif
      leftSlice[ownStep][ownRow + i * (MEMBERS / DEPTH)] = isInside ? fetched : Texel(0);
    }
    stageRight(rightStart, first, firstColumn, member);
    memoryBarrierShared();
    barrier();

    for (int depth = 0; depth < DEPTH; depth++) {
      Texel weights[4 * BLOCK_COLUMNS];
      for (int i = 0; i < 4 * BLOCK_COLUMNS; i++) weights[i] = rightSlice[4 * depth + i % 4][i / 4][seat.y];
#if TRANSPOSED
      for (int w = 0; w < 4 * BLOCK_COLUMNS; w += 4) {
        Texel a = weights[w], b = weights[w + 1], c = weights[w + 2], d = weights[w + 3];
        weights[w] = Texel(a.x, b.x, c.x, d.x);
        weights[w + 1] = Texel(a.y, b.y, c.y, d.y);
        weights[w + 2] = Texel(a.z, b.z, c.z, d.z);
        weights[w + 3] = Texel(a.w, b.w, c.w, d.w);
      }
#endif
      for (int i = 0; i < BLOCK_TEXELS; i++) {
        Texel x = leftSlice[depth][BLOCK_ROWS * seat.x + i / BLOCK_COLUMNS];
        int w = 4 * (i % BLOCK_COLUMNS);
        sums[i] += x.x * weights[w];
        sums[i] += x.y * weights[w + 1];
        sums[i] += x.z * weights[w + 2];
        sums[i] += x.w * weights[w + 3];
      }
    }
    barrier();
  }
  results = sums;
}
