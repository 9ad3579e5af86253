// Copies the block out of `x`.

#include "slicing/block.glsl"

Texel computeTexel(int texel) {
  Index rest = entriesOf(texel), source = Index(0);
  int stride = 1;
  for (int axis = RANK - 1; axis >= 0; axis--) {
    Index coordinate = axis == 0 ? rest : splitIndex(rest, blockExtent(axis));
    source += (coordinate + blockStart(axis)) * stride;
    stride *= tensorExtent(axis);
  }
#if ALIGNED
  return readXTexel(source);
#else
  return readXLanes(source);
#endif
}
