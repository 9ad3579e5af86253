// Copies `x`, with `update` in place of the block.

#include "slicing/update.glsl"

Texel computeTexel(int texel) { return updatedTexel(texel); }
