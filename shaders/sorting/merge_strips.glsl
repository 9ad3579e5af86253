// A merge in strips, so that one search serves many pairs. Each row is a matrix, one texel wide.

#include "sorting/merge_path.glsl"

void startStrip(int matrix, int texel, int column) { startMerging(matrix, 2 * texel); }

Texel nextInStrip() { return takeTwo(); }
