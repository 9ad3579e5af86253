// A merge in which an invocation writes one block.

#include "sorting/merge_path.glsl"

void computeBlock(int block, out Texel results[BLOCK_TEXELS]) {
  int position = 2 * BLOCK_TEXELS * splitIndex(block, blocks_per_row);
  startMerging(block, position);
  for (int texel = 0; texel < BLOCK_TEXELS; texel++) results[texel] = takeTwo();
}
