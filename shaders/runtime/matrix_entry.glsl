// The entry point of programs that compute a stack of matrices in blocks of BLOCK_ROWS rows by
// BLOCK_COLUMNS texels. `glb_matrices` holds their number, their rows and their columns in texels.
//
// A shader that stores to an image puts each texel in its row-major place. A fragment shader can
// only write its own pixel, so the rows of a block go to as many planes, and whoever reads the
// texture allows for that.

#if GLB_COMPUTE
layout(local_size_x = GLB_GROUP_WIDTH, local_size_y = GLB_GROUP_HEIGHT) in;
#endif

#if GLB_TEAM_SIZE > 1
shared Texel glb_shares[BLOCK_TEXELS][GLB_TEAM_SIZE][GLB_GROUP_WIDTH];

// Adds up the sums of a team, which is a column of the work group, in its first member.
void glb_poolSums(inout Texel sums[BLOCK_TEXELS]) {
  uvec2 seat = gl_LocalInvocationID.xy;
  for (int i = 0; i < BLOCK_TEXELS; i++) glb_shares[i][seat.y][seat.x] = sums[i];
  barrier();
  if (seat.y > 0u) return;
  for (int member = 1; member < glb_busyMembers; member++) {
    for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] += glb_shares[i][member][seat.x];
  }
}
#endif

// The matrix, row and column at which a block starts.
ivec3 glb_cornerOf(int block) {
  int column = splitIndex(block, glb_blockCounts.y) * BLOCK_COLUMNS;
  int row = splitIndex(block, glb_blockCounts.x) * BLOCK_ROWS;
  return ivec3(block, row, column);
}

void main() {
  glb_loadParameters();
#if GLB_VERTEX
  gl_Position = vec4(4.0, 4.0, 4.0, 1.0);  // off screen: only the stores matter
  int block = gl_VertexID;
#elif GLB_COMPUTE
  ivec2 groupPlace = ivec2(gl_WorkGroupID.xy) + ivec2(0, glb_firstGroupRow);
  int group = groupPlace.y * int(gl_NumWorkGroups.x) + groupPlace.x;
  int block = group * GLB_GROUP_WIDTH + int(gl_LocalInvocationID.x);
#else
  ivec2 pixel = ivec2(gl_FragCoord.xy);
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

  Texel sums[BLOCK_TEXELS];
#if GLB_TEAM_SIZE > 1
  // To the program, each member's share of the sums is a further stack of matrices.
  int member = min(int(gl_LocalInvocationID.y), glb_busyMembers - 1);
  computeMatrixBlock(corner.x + member * glb_matrices.x, corner.y, corner.z, sums);
  glb_poolSums(sums);
  stores = stores && gl_LocalInvocationID.y == 0u;
#else
  computeMatrixBlock(corner.x, corner.y, corner.z, sums);
#endif

  GlbStored results[BLOCK_TEXELS];
  for (int i = 0; i < BLOCK_TEXELS; i++) {
    ivec2 place = corner.yz + ivec2(i / BLOCK_COLUMNS, i % BLOCK_COLUMNS);
    int texel = (corner.x * glb_matrices.y + place.x) * glb_matrices.z + place.y;
#if GLB_EPILOGUE
    results[i] = glb_epilogue(texel, place.y, sums[i]);
#else
    results[i] = sums[i];
#endif
#if GLB_STORES_TO_IMAGE
    // OpenGL drops a store outside the image, which is cheaper than a branch around it.
    bool isInside = stores && all(lessThan(place, glb_matrices.yz));
    imageStore(glb_output, glb_pixelOf(isInside ? texel : -1), GLB_ROUND(results[i]));
#endif
  }
#if !GLB_STORES_TO_IMAGE
  glb_store(pixel, results);
#endif
}
