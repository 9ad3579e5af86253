// The tableau before the first step.
#include "linalg/determinant.glsl"
#include "linalg/tableau.glsl"

vec4 entries(int line, int texel) {
  bvec4 isInside = lessThan(laneIndices(texel), ivec4(size));
  return choose(isInside, readARun(line * size + 4 * texel), vec4(0.0));
}

Texel computeTexel(int line) {
  int texel = splitIndex(line, ROW_TEXELS);
  int row = wrapIndex(line, size);
  if (texel < TERMS) return entries(line, texel);
  if (texel < INVERSE) return abs(entries(line, texel - TERMS));
  if (texel < NOTES) return vec4(equal(laneIndices(texel - INVERSE), ivec4(row)));

  float largest = 0.0;
  bool isFinite = true;
  for (int next = 0; next < width; next++) {
    vec4 values = entries(line, next);
    largest = max(largest, largestOf(values));
    isFinite = isFinite && all(mathIsFinite(values));
  }
  return vec4(rowScale(largest), 0.0, float(row), float(isFinite));
}
