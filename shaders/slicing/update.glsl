// A texel of `x`, with `update` in place of the block.

#include "slicing/block.glsl"

Texel updatedTexel(int texel) {
  Index rest = entriesOf(texel), source = Index(0);
  Index outside = Index(0);  // negative for entries that lie outside the block along some axis
  int stride = 1;
  for (int axis = RANK - 1; axis >= 0; axis--) {
    Index coordinate = axis == 0 ? rest : splitIndex(rest, tensorExtent(axis));
    coordinate -= blockStart(axis);
    outside |= coordinate | (blockExtent(axis) - 1 - coordinate);
    source += coordinate * stride;
    stride *= blockExtent(axis);
  }
#if ALIGNED
  Texel updated = readUpdateTexel(source);
#else
  Texel updated = readUpdateLanes(source);
#endif
  return choose(lessThan(ivec4(outside), ivec4(0)), readXTexel(texel), updated);
}
