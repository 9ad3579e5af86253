// Sets two to four matrices side by side. Input i has the columns from edges[i] to edges[i + 1].
// If ALIGNED, columns count texels, and each texel comes from one input; else they count elements.

#define WIDTH(i) (edges[i + 1] - edges[i])
#define SOURCE(i) (row * WIDTH(i) + column - edges[i])

#if ALIGNED
#define OWNS(i) (column >= edges[i] && column < edges[i + 1])
#define TAKE(i, texelOf, runOf) if (OWNS(i)) value = texelOf(SOURCE(i))
#else
// Whichever lanes come from an input, they hold consecutive elements of it, from FIRST on.
#define FIRST(i) (row.x * WIDTH(i) + clamp(column.x - edges[i], 0, WIDTH(i)))
#define OWNS(i) lessThan(uvec4(column - edges[i]), uvec4(WIDTH(i)))
#define SPREAD(i, runOf) pickLanes(runOf(FIRST(i)), SOURCE(i) - FIRST(i))
#define TAKE(i, texelOf, runOf) value = choose(OWNS(i), SPREAD(i, runOf), value)

Texel pickLanes(Texel run, ivec4 places) {
  return Texel(run.x, laneOf(run, places.y), laneOf(run, places.z), laneOf(run, places.w));
}
#endif

Texel computeTexel(int texel) {
#if ALIGNED
  int row = texel;
  int column = splitIndex(row, edges[INPUTS]);
#else
  ivec4 row = laneIndices(texel);
  ivec4 column = splitIndex(row, edges[INPUTS]);
#endif
  Texel value = Texel(0);
  TAKE(0, readATexel, readARun);
  TAKE(1, readBTexel, readBRun);
#if INPUTS > 2
  TAKE(2, readCTexel, readCRun);
#endif
#if INPUTS > 3
  TAKE(3, readDTexel, readDRun);
#endif
  return value;
}
