// `left` times a packed matrix, which is unpacked as it is used.
//
// Each column of the matrix is `total_steps` texels of `words`, and a step of the sum takes one of
// them: 128 / BITS weights. A weight is (code - zero) * scale. `scales` and `zeros` have a row for
// each block of 2^block_shift words, so one fetch serves four columns. Without HAS_ZEROS, the zero
// is the middle code. If SMALL_BLOCKS, a texel holds more than one block.
//
// With ONE_ROW, `left` is a single row, and the result is laid out as rows of one texel. So a block
// is several texels across, also in a fragment shader, and they share each fetch from `left`.

#if ONE_ROW
#define ROWS 1
#define COLUMNS BLOCK_ROWS
#else
#define ROWS BLOCK_ROWS
#define COLUMNS 1
#endif
#define FIELDS (32 / BITS)  // weights in a word
#define LEFT_TEXELS (FIELDS / 4)  // that a word is multiplied by

vec4 sums[BLOCK_TEXELS];
vec4 blockScales[COLUMNS], blockZeros[COLUMNS];
ivec2 rows[ROWS];

void readBlock(int word, int column) {
  int first = (word >> block_shift) * column_texels + column;
  for (int i = 0; i < COLUMNS; i++) {
    blockScales[i] = readScalesTexel(first + i);
#if HAS_ZEROS
    blockZeros[i] = vec4(readZerosTexel(first + i));
#else
    blockZeros[i] = vec4(1 << (BITS - 1));
#endif
  }
}

// Code `field` of four words, less its zero.
vec4 centered(ivec4 words, int field, vec4 zeros) {
  return vec4((words >> (field * BITS)) & ((1 << BITS) - 1)) - zeros;
}

// `fetched` has a texel of each column, whose first lane is word number `word`, and then the next.
void addWord(inout ivec4 fetched[4 * COLUMNS], int word, int column) {
  ivec4 words[COLUMNS];
  for (int i = 0; i < 4 * COLUMNS; i++) {
    words[i / 4][i % 4] = fetched[i].x;
    fetched[i] = fetched[i].yzwx;
  }
  if (SMALL_BLOCKS == 1) readBlock(word, column);
  vec4 x[ROWS * LEFT_TEXELS];
  for (int i = 0; i < ROWS * LEFT_TEXELS; i++) {
    x[i] = readLeftAhead(rows[i / LEFT_TEXELS], word * LEFT_TEXELS + i % LEFT_TEXELS);
  }
  vec4 w[COLUMNS * FIELDS];
  for (int i = 0; i < COLUMNS * FIELDS; i++) {
    w[i] = centered(words[i / FIELDS], i % FIELDS, blockZeros[i / FIELDS]);
  }
  for (int i = 0; i < BLOCK_TEXELS; i++) {
    int firstX = i / COLUMNS * LEFT_TEXELS, firstW = i % COLUMNS * FIELDS;
    vec4 part = x[firstX].x * w[firstW];
    for (int f = 1; f < FIELDS; f++) part += x[firstX + f / 4][f % 4] * w[firstW + f];
    sums[i] += part * blockScales[i % COLUMNS];
  }
}

void computeMatrixBlock(int part, int row, int column, out vec4 results[BLOCK_TEXELS]) {
  if (ONE_ROW == 1) {
    column = row;
    row = 0;
  }
  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = vec4(0.0);
  for (int i = 0; i < ROWS; i++) rows[i] = cursorInLeft((row + i) * total_steps * FIELDS);
  int at = part * steps_per_part, end = min(at + steps_per_part, total_steps);
  do {
    ivec4 fetched[4 * COLUMNS];
    for (int i = 0; i < 4 * COLUMNS; i++) {
      fetched[i] = readWordsTexel((4 * column + i) * total_steps + at);
    }
    if (SMALL_BLOCKS == 0) readBlock(4 * at, column);
#if UNROLLED
    addWord(fetched, 4 * at, column);
    addWord(fetched, 4 * at + 1, column);
    addWord(fetched, 4 * at + 2, column);
    addWord(fetched, 4 * at + 3, column);
#else
    // The bound is not a constant, so that a word's long code is compiled once.
    int word = 4 * at;
    do {
      addWord(fetched, word, column);
    } while (++word < 4 * at + 4 + glb_zero);
#endif
  } while (++at < end);
  results = sums;
}
