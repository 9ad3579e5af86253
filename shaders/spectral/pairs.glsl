// Complex tensors are read by the index of the number. A texel holds two.

#include "elementwise/complex.glsl"
#include "unit_circle.glsl"

ivec2 numberIndices(int texel) { return 2 * texel + ivec2(0, 1); }

// splitIndex, for a texel's two numbers.
ivec2 splitIndices(inout ivec2 indices, int extent) {
  ivec4 rest = indices.xyxy;
  ivec2 coordinates = splitIndex(rest, extent).xy;
  indices = rest.xy;
  return coordinates;
}

vec4 readNumbers(ivec2 indices) {
  vec4 first = readXTexel(indices.x >> 1), second = readXTexel(indices.y >> 1);
  return vec4((indices.x & 1) == 0 ? first.xy : first.zw,
              (indices.y & 1) == 0 ? second.xy : second.zw);
}
