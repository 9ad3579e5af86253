// `left` times a packed matrix, which is unpacked as it is used.
//
// Each column of the matrix is `total_steps` texels of `words`, and a step of the sum takes one of
// them: 128 / BITS weights. A weight is (code - zero) * scale. `scales` and `zeros` have a row for
// each block of 2^block_shift words, so one fetch serves four columns. Without HAS_ZEROS, the zero
// is the middle code. If SMALL_BLOCKS, a texel holds more than one block.

#define FIELDS (32 / BITS)  // weights in a word
#define LEFT_TEXELS (FIELDS / 4)  // that a word is multiplied by

vec4 sums[BLOCK_TEXELS];
vec4 blockScales[BLOCK_COLUMNS], blockZeros[BLOCK_COLUMNS];
ivec2 rows[BLOCK_ROWS];

void readBlock(int word, int column) {
  int first = (word >> block_shift) * column_texels + column;
  for (int i = 0; i < BLOCK_COLUMNS; i++) {
    blockScales[i] = readScalesTexel(first + i);
#if HAS_ZEROS
    blockZeros[i] = vec4(readZerosTexel(first + i));
#else
    blockZeros[i] = vec4(1 << (BITS - 1));
#endif
  }
}

// Code `field` of four words, less its zero. The bits are masked where they lie and scaled down as
// a float, which is exact, and saves a shift. Only the top field, with the sign bit, needs one.
vec4 centered(ivec4 words, int field, vec4 zeros) {
  const int mask = (1 << BITS) - 1;
  if (field == FIELDS - 1) return vec4(ivec4(uvec4(words) >> (32 - BITS))) - zeros;
  vec4 result = -zeros;
  addProduct(result, 1.0 / float(1 << (field * BITS)), vec4(words & (mask << (field * BITS))));
  return result;
}

// `words` has word number `word` of each of the block's columns.
void addWord(ivec4 words[BLOCK_COLUMNS], int word, int column) {
  if (SMALL_BLOCKS == 1) readBlock(word, column);
  vec4 x[BLOCK_ROWS * LEFT_TEXELS];
  for (int i = 0; i < BLOCK_ROWS * LEFT_TEXELS; i++) {
    x[i] = readLeftAhead(rows[i / LEFT_TEXELS], word * LEFT_TEXELS + i % LEFT_TEXELS);
  }
  vec4 w[BLOCK_COLUMNS * FIELDS];
  for (int i = 0; i < BLOCK_COLUMNS * FIELDS; i++) {
    w[i] = centered(words[i / FIELDS], i % FIELDS, blockZeros[i / FIELDS]);
  }
  for (int i = 0; i < BLOCK_TEXELS; i++) {
    int firstX = i / BLOCK_COLUMNS * LEFT_TEXELS, firstW = i % BLOCK_COLUMNS * FIELDS;
    vec4 part = x[firstX].x * w[firstW];
    for (int f = 1; f < FIELDS; f++) addProduct(part, x[firstX + f / 4][f % 4], w[firstW + f]);
    addProduct(sums[i], part, blockScales[i % BLOCK_COLUMNS]);
  }
}

void computeMatrixBlock(int part, int row, int column, out vec4 results[BLOCK_TEXELS]) {
  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = vec4(0.0);
  for (int i = 0; i < BLOCK_ROWS; i++) rows[i] = cursorInLeft((row + i) * total_steps * FIELDS);
  int at = part * steps_per_part, end = min(at + steps_per_part, total_steps);
  do {
    ivec4 fetched[4 * BLOCK_COLUMNS];
    for (int i = 0; i < 4 * BLOCK_COLUMNS; i++) {
      fetched[i] = readWordsTexel((4 * column + i) * total_steps + at);
    }
    if (SMALL_BLOCKS == 0) readBlock(4 * at, column);
    // The bound is not a constant, so that a word's long code is compiled once.
    int lane = 0;
    do {
      ivec4 words[BLOCK_COLUMNS];
      for (int i = 0; i < 4 * BLOCK_COLUMNS; i++) {
        words[i / 4][i % 4] = fetched[i].x;
        fetched[i] = fetched[i].yzwx;
      }
      addWord(words, 4 * at + lane, column);
    } while (++lane < 4 + glb_zero);
  } while (++at < end);
  results = sums;
}
