// The softmax of [rows, extent], given each row's summary. Rows have at least four elements.

#include "elementwise/exponential.glsl"

Texel computeTexel(int texel) {
  int row = divideIndex(4 * texel, extent);
  vec4 summary = readSummariesTexel(row);
  vec4 peaks = summary.xxxx, scales = vec4(1.0 / summary.y);
  if ((extent & 3) != 0) {  // the texel may run on into the next row
    bvec4 later = greaterThanEqual(laneIndices(texel), ivec4((row + 1) * extent));
    summary = readSummariesTexel(row + 1);
    peaks = choose(later, summary.xxxx, peaks);
    scales = choose(later, vec4(1.0 / summary.y), scales);
  }
  return opExp(readXTexel(texel) - peaks) * scales;
}
