// Joins the chunks of attention/chunks.glsl into one softmax. A head's sink is one more score, of a
// value that is zero. A query that gives no weight to anything gets zeros.

Texel computeTexel(int texel) {
  int row = texel, column = splitIndex(row, depth_texels);
  float sink = readSinks(divideIndex(row, queries * heads) * heads + wrapIndex(row, heads));
  float peak = max(sink, -3.4028234e38), total = exp(sink - peak);
  vec4 sums = vec4(0.0);
  int at = row * chunks * (depth_texels + 1), left = chunks;
  do {
    vec2 chunk = readPartsTexel(at + depth_texels).xy;
    float newPeak = max(peak, chunk.x), shrink = exp(peak - newPeak), factor = exp(chunk.x - newPeak);
    sums = sums * shrink + readPartsTexel(at + column) * factor;
    total = total * shrink + chunk.y * factor;
    peak = newPeak;
    at += depth_texels + 1;
  } while (--left > 0);
  return total == 0.0 ? vec4(0.0) : sums / total;
}
