// Elimination of a large matrix works on a tableau of `size` rows. Each has three parts of `width`
// texels, padded with zeros, and one texel of notes:
//
//   what is left of the row | its terms (see determinant.glsl) | a row of the inverse so far |
//   (the row's scale, its pivot with the sign of its swap, its first place, 1 if it was finite)

#define TERMS width
#define INVERSE (2 * width)
#define NOTES (3 * width)
#define ROW_TEXELS (3 * width + 1)

// The texel at which a row starts.
int rowStart(int matrix, int row) { return (matrix * size + row) * ROW_TEXELS; }
