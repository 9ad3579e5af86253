// Winograd's transform of the filters: [3, 3, in, out] becomes [4, 4, in, out].
//
// Along one axis, the terms of taps g0 to g2 are g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2 and g2.

vec4 termOf(int term, vec4 first, vec4 middle, vec4 last) {
  vec4 mixed = 0.5 * (first + last + (term == 1 ? middle : -middle));
  return term == 0 ? first : term == 3 ? last : mixed;
}

vec4 computeTexel(int texel) {
  int place = splitIndex(texel, tap_texels);
  vec4 rows[3];
  for (int row = 0; row < 3; row++) {
    int start = 3 * row * tap_texels + place;
    rows[row] = termOf(texel & 3, readFiltersTexel(start), readFiltersTexel(start + tap_texels),
                       readFiltersTexel(start + 2 * tap_texels));
  }
  return termOf(texel >> 2, rows[0], rows[1], rows[2]);
}
