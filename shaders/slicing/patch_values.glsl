// The new values of just those texels of `x` that the block touches.

#include "slicing/update.glsl"

Texel computeTexel(int index) { return updatedTexel(patchedTexel(index)); }
