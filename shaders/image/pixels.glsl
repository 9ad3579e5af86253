// Finds the pixels that a texel's lanes belong to, so that work on a pixel is not done per lane.
// A pixel is a run of `extent` elements, and a texel spans at most PIXELS_A_TEXEL of them.

// Returns each lane's pixel. `offset` is its place in that pixel.
ivec4 pixelsOf(int texel, int extent, out ivec4 offset) {
  int first = 4 * texel;
  offset = splitIndex(first, extent) + ivec4(0, 1, 2, 3);
#if PIXELS_A_TEXEL == 1
  ivec4 passed = ivec4(0);
#elif PIXELS_A_TEXEL == 2
  ivec4 passed = ivec4(greaterThanEqual(offset, ivec4(extent)));
#else
  ivec4 passed = offset;
#endif
  offset -= passed * extent;
  return first + passed;
}

// function(pixel) for each lane, with one call for each pixel that the texel can span.
#if PIXELS_A_TEXEL == 1
#define FOR_EACH_LANE(Vector, function, pixel) Vector(function(pixel.x))
#elif PIXELS_A_TEXEL == 2
#define FOR_EACH_LANE(Vector, function, pixel) choose(equal(pixel, pixel.xxxx), Vector(function(pixel.x)), Vector(function(pixel.w)))
#else
#define FOR_EACH_LANE(Vector, function, pixel) Vector(function(pixel.x), function(pixel.y), function(pixel.z), function(pixel.w))
#endif

Texel readElements(ivec4 indices) {
#if PIXELS_A_TEXEL == 1
  return readXTexel(indices.x >> 2);
#else
  return readXLanes(indices);
#endif
}
