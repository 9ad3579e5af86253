// The chain rule for blobs.glsl: what one row of pixels adds to one blob's eight derivatives.

#include "blob.glsl"

void computeBlock(int block, out vec4 results[2]) {
  int row = block / count;
  Blob blob = readBlob(block % count);
  Blob sum = Blob(vec2(0.0), vec2(0.0), vec3(0.0), 0.0);
  for (int column = 0; column < size.x; column++) {
    vec3 dPixel = readDyTexel(row * size.x + column).rgb;
    vec2 offset = positionOf(column, row) - blob.centre;
    vec2 stretched = stretch(blob, offset);
    float weight = weightAt(stretched);
    vec2 dStretched = -2.0 * stretched * weight * dot(dPixel, blob.color);

    sum.centre -= dStretched * blob.sharpness + vec2(0.0, dStretched.x * blob.shear);
    sum.sharpness += dStretched * offset;
    sum.color += dPixel * weight;
    sum.shear += dStretched.x * offset.y;
  }
  results[0] = vec4(sum.centre, sum.sharpness);
  results[1] = vec4(sum.color, sum.shear);
}
