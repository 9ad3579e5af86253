// Draws the texels that patch_values.glsl has computed over those of the tensor.

#include "slicing/block.glsl"

Texel computePatch(int index) { return readValuesTexel(index); }
