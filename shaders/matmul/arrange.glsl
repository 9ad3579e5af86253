// Gathers [outer, rows, columns] out of blocks, adding up the parts of a split sum.
// `blocks` is [parts, outer, row blocks, column blocks, rows of a block, texels of a block row].

// A texel of one row of the result. `column` counts texels.
Texel texelAt(int outer, int row, int column) {
  ivec2 place = ivec2(row, column);
  ivec2 block = place >> block_shifts;
  ivec2 within = place - (block << block_shifts);
  int blockIndex = (outer * block_counts.x + block.x) * block_counts.y + block.y;
  int texel = (((blockIndex << block_shifts.x) + within.x) << block_shifts.y) + within.y;

  Texel total = readBlocksTexel(texel);
#if IS_SPLIT
  int part = 1;
  do total += readBlocksTexel(texel + part * part_texels); while (++part < parts);
#endif
  return total;
}

Texel computeTexel(int texel) {
  int outer = 4 * texel;
  int column = splitIndex(outer, columns);
  int row = splitIndex(outer, rows);
  Texel start = texelAt(outer, row, column >> 2);

#if ROWS_A_TEXEL == 1
  return start;
#elif ROWS_A_TEXEL == 2
  // The rest of this row, and then the start of the next.
  Texel rest = glb_run(start, texelAt(outer, row, (column + 3) >> 2), column);
  bool wraps = row + 1 == rows;
  Texel next = texelAt(outer + int(wraps), wraps ? 0 : row + 1, 0);
  int left = columns - column;
  return choose(lessThan(ivec4(0, 1, 2, 3), ivec4(left)), rest, glb_run(next, next, 4 - left));
#else
  // A single column: each lane is a row.
  for (int lane = 1; lane < 4; lane++) {
    bool wraps = ++row == rows;
    outer += int(wraps);
    row = wraps ? 0 : row;
    start[lane] = texelAt(outer, row, 0).x;
  }
  return start;
#endif
}
