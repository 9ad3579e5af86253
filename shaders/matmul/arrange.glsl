// Gathers [outer, rows, columns] out of blocks, adding up the parts of a split sum.
// `blocks` is [parts, outer, row_blocks, column_blocks, rows of a block, texels of a block row].

Value computeValue(int index) {
  int column = splitIndex(index, columns);
  int row = splitIndex(index, rows);
  int texelColumn = VECTORIZED == 1 ? column : column >> 2;

  ivec2 place = ivec2(row, texelColumn);
  ivec2 block = place >> block_shifts;
  ivec2 within = place - (block << block_shifts);
  int blockIndex = (index * block_counts.x + block.x) * block_counts.y + block.y;
  int texel = (((blockIndex << block_shifts.x) + within.x) << block_shifts.y) + within.y;

  Texel total = readBlocksTexel(texel);
#if IS_SPLIT
  for (int part = 1; part < parts; part++) total += readBlocksTexel(texel + part * part_texels);
#endif
#if VECTORIZED
  return total;
#else
  return laneOf(total, column);
#endif
}
