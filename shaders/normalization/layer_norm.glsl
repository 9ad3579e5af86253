// Normalises the rows of [rows, extent], given a texel of row_moments.glsl for each.
// `extent` counts Values.

Value computeValue(int index) {
  int row = index;
  int column = splitIndex(row, extent);
  vec4 moments = readMomentsTexel(row);
  // The two parts of the mean come off in turn, since their sum would round the second away.
  Value centered = opaque(readXValue(index) - moments.x) - moments.y;
  Value y = centered * inversesqrt(moments.z + epsilon);
#if HAS_SCALE
  y *= readScaleValue(column);
#endif
#if HAS_OFFSET
  y += readOffsetValue(column);
#endif
  return y;
}
