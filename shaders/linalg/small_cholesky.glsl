// The Cholesky factors of small matrices, from their lower triangles.
#include "linalg/cholesky_pivot.glsl"
#include "linalg/small.glsl"

mat4 factor;
bool isPositive;

// Each column of the factor is the matrix's, less the columns before it, over the pivot's root.
void prepare(int matrix) {
  mat4 a = transpose(rowsOf(matrix));
  vec4 x = a[0] / pivotRoot(a[0].x, a[0].x);
  vec3 y = a[1].yzw - x.y * x.yzw;
  y /= pivotRoot(y.x, a[1].y);
  vec2 z = a[2].zw - x.z * x.zw - y.y * y.yz;
  z /= pivotRoot(z.x, a[2].z);
  float w = pivotRoot(a[3].w - x.w * x.w - y.z * y.z - z.y * z.y, a[3].w);
  factor = transpose(mat4(x, vec4(0.0, y), vec4(0.0, 0.0, z), vec4(0.0, 0.0, 0.0, w)));
  isPositive = !isNanBits(w);  // an earlier NaN has spread to it
}

float entryOf(int matrix, int place) { return isPositive ? entryAt(factor, place) : NAN; }

Texel computeTexel(int texel) { return fourEntries(texel); }
