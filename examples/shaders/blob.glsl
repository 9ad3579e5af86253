// A soft ellipse of colour. Its eight parameters are two texels of the input `blobs`.

struct Blob {
  vec2 centre;
  vec2 sharpness;  // along x and y
  vec3 color;
  float shear;
};

Blob readBlob(int index) {
  vec4 first = readBlobsTexel(2 * index), second = readBlobsTexel(2 * index + 1);
  return Blob(first.xy, first.zw, second.rgb, second.a);
}

// A pixel's position. The longer side of the picture runs from 0 to 1.
vec2 positionOf(int column, int row) {
  return (vec2(column, row) + 0.5) / float(max(size.x, size.y));
}

// An offset from the centre, in the frame where the blob is a unit circle.
vec2 stretch(Blob blob, vec2 offset) {
  return blob.sharpness * offset + vec2(blob.shear * offset.y, 0.0);
}

float weightAt(vec2 stretched) { return exp(-dot(stretched, stretched)); }
