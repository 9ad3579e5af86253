// Turns the 16 products of each patch back into its 2 x 2 pixels.
//
// Along one axis, products m0 to m3 give the pixels m0 + m1 + m2 and m1 - m2 - m3.

vec4 pixelOf(int isSecond, vec4 first, vec4 middle, vec4 last) {
  return first + float(1 - 2 * isSecond) * (middle + last);
}

vec4 computeTexel(int texel) {
  int channel = splitIndex(texel, channel_texels);
  int column = splitIndex(texel, output_size.y);
  int row = splitIndex(texel, output_size.x);
  int patchIndex = (texel * patch_counts.x + (row >> 1)) * patch_counts.y + (column >> 1);
  int place = patchIndex * channel_texels + channel;

  vec4 rows[3];
  for (int i = 0; i < 3; i++) {
    int start = (4 * (i + (row & 1)) + (column & 1)) * term_texels + place;
    rows[i] = pixelOf(column & 1, readProductsTexel(start), readProductsTexel(start + term_texels),
                      readProductsTexel(start + 2 * term_texels));
  }
  return pixelOf(row & 1, rows[0], rows[1], rows[2]);
}
