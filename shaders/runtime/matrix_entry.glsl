// The entry point of programs that compute a stack of matrices in blocks of BLOCK_ROWS rows by
// BLOCK_COLUMNS texels. `glb_matrices` holds their number, their rows and their columns in texels.
//
// A shader that stores to an image puts each texel in its row-major place. A fragment shader can
// only write its own pixel, so the rows of a block go to as many planes, and whoever reads the
// texture allows for that.
//
// With GLB_STRIPS, an invocation instead walks down `glb_stripRows` texels of a column. It calls
// the program's `startStrip`, and then `nextInStrip` for each, so the program can carry values along.

#if GLB_COMPUTE
layout(local_size_x = GLB_GROUP_WIDTH, local_size_y = GLB_GROUP_HEIGHT) in;
#endif

#if GLB_TEAMS
// A work group holds as many teams as fit: all their first members, then their second, and so on.
// A team's size follows the input's, so it is a uniform, which saves a shader for each.
shared Texel glb_shares[BLOCK_TEXELS][GLB_GROUP_WIDTH];

// Adds up the sums of each team in its first member.
void glb_poolSums(inout Texel sums[BLOCK_TEXELS], int teams) {
  int seat = int(gl_LocalInvocationID.x);
  for (int i = 0; i < BLOCK_TEXELS; i++) glb_shares[i][seat] = sums[i];
  memoryBarrierShared();
  barrier();
  if (seat >= teams) return;
  for (int member = 1; member < glb_teamSize; member++) {
    for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] += glb_shares[i][seat + member * teams];
  }
}
#endif

#if !GLB_STRIPS
#define glb_stripRows BLOCK_ROWS
#endif

// The matrix, row and column at which a block or a strip starts.
ivec3 glb_cornerOf(int block) {
  int column = splitIndex(block, glb_blockCounts.y) * BLOCK_COLUMNS;
  int row = splitIndex(block, glb_blockCounts.x) * glb_stripRows;
  return ivec3(block, row, column);
}

int glb_texelAt(ivec3 place) {
  return (place.x * glb_matrices.y + place.y) * glb_matrices.z + place.z;
}

#if GLB_EPILOGUE
#define glb_finish(place, sum) glb_epilogue(glb_texelAt(place), sum)
#else
#define glb_finish(place, sum) (sum)
#define glb_readColumn(column)
#endif

#if GLB_COMPUTE
// OpenGL drops a store outside the image, which is cheaper than a branch around it.
void glb_storeAt(ivec3 place, Texel sum, bool isInside) {
  GlbStored result = glb_finish(place, sum);
  imageStore(glb_output, glb_pixelOf(isInside ? glb_texelAt(place) : -1), GLB_ROUND(result));
}

#if BLOCK_COLUMNS > 2
#error A block is one or two texels wide.
#endif

// Stores one column of the block at `corner`, but no more than `rows` of it.
void glb_storeColumn(ivec3 corner, int column, Texel block[BLOCK_TEXELS], int rows) {
  // Selected, since an array that is indexed by a variable is slow wherever it is used.
  Texel sums[BLOCK_ROWS];
  for (int i = 0; i < BLOCK_ROWS; i++) {
    int first = i * BLOCK_COLUMNS;
    sums[i] = choose(bvec4(column == 0), block[first], block[first + BLOCK_COLUMNS - 1]);
  }
  ivec3 top = corner + ivec3(0, 0, column);
  rows = top.z < glb_matrices.z ? rows : 0;
  glb_readColumn(top.z);
#if GLB_ROLLS_EPILOGUE
  // llvmpipe spends most of a compile on the epilogue and the store, so let it see them only once:
  // the loop's bound is not a constant, and a sum is selected, since indexing would be slow.
  int row = 0;
  do {
    Texel sum = sums[0];
    for (int i = 1; i < BLOCK_ROWS; i++) sum = choose(bvec4(row == i), sums[i], sum);
    glb_storeAt(top + ivec3(0, row, 0), sum, row < rows);
  } while (++row < BLOCK_ROWS + glb_zero);
#else
  for (int i = 0; i < BLOCK_ROWS; i++) glb_storeAt(top + ivec3(0, i, 0), sums[i], i < rows);
#endif
}
#endif

void main() {
  glb_start();
#if GLB_COMPUTE
  ivec2 groupPlace = ivec2(gl_WorkGroupID.xy) + ivec2(0, glb_firstGroupRow);
  int group = groupPlace.y * int(gl_NumWorkGroups.x) + groupPlace.x;
#if GLB_TEAMS
  int teams = glb_divideSmall(GLB_GROUP_WIDTH, glb_teamSize), member = int(gl_LocalInvocationID.x);
  int block = group * teams + splitIndex(member, teams);
#else
  int block = group * GLB_GROUP_WIDTH + int(gl_LocalInvocationID.x);
#endif
#else
  ivec2 pixel = glb_smallInt(gl_FragCoord.xy);
  int block = (pixel.y << glb_outputShift) + pixel.x;
#endif

  // Spare invocations work too, since a work group's barriers need them all, but store nothing.
#if GLB_TILED
  ivec3 corner = cornerInTile(group, ivec2(gl_LocalInvocationID.yx));
  bool stores = corner.x < glb_matrices.x;
#else
  ivec3 corner = glb_cornerOf(min(block, glb_invocations - 1));
  bool stores = block < glb_invocations;
#endif

#if GLB_STRIPS
  startStrip(corner.x, corner.y, corner.z);
  glb_readColumn(corner.z);
  int end = min(corner.y + glb_stripRows, glb_matrices.y);
  do {
    glb_storeAt(corner, nextInStrip(), stores);
  } while (++corner.y < end);
#else
  Texel sums[BLOCK_TEXELS];
#if GLB_TEAMS
  // To the program, each member's share of the sums is a further stack of matrices.
  int share = min(member, glb_teamSize - 1);
  computeMatrixBlock(corner.x + share * glb_matrices.x, corner.y, corner.z, sums);
  glb_poolSums(sums, teams);
  stores = stores && member == 0;
#else
  computeMatrixBlock(corner.x, corner.y, corner.z, sums);
#endif

#if !GLB_COMPUTE
  GlbStored results[BLOCK_TEXELS];
  glb_readColumn(corner.z);
  for (int i = 0; i < BLOCK_TEXELS; i++) results[i] = glb_finish(corner + ivec3(0, i, 0), sums[i]);
  glb_store(pixel, results);
#else
  int rows = stores ? glb_matrices.y - corner.y : 0;
#if GLB_ROLLS_EPILOGUE
  int column = 0;
  do {
    glb_storeColumn(corner, column, sums, rows);
  } while (BLOCK_COLUMNS > 1 && ++column < BLOCK_COLUMNS + glb_zero);
#else
  // The columns are written out, since drivers do not unroll a loop that holds another.
  glb_storeColumn(corner, 0, sums, rows);
  if (BLOCK_COLUMNS > 1) glb_storeColumn(corner, 1, sums, rows);
#endif
#endif
#endif
}
