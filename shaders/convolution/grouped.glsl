// A grouped convolution. One invocation computes four output channels at BLOCK_TEXELS
// consecutive pixels, so that each weight that it fetches is used many times.
//
// x is padded, so no tap needs a bounds check, and each group's channels fill whole texels.
// weights is [taps, in / groups, out]. All offsets and strides count texels.

// Where a position in three axes lies in x. What is left in `index` is the axis before those.
int offsetOf(inout int index, ivec3 extents, ivec3 steps) {
  int offset = splitIndex(index, extents.z) * steps.z;
  offset += splitIndex(index, extents.y) * steps.y;
  return offset + splitIndex(index, extents.x) * steps.x;
}

void computeBlock(int block, out Texel results[BLOCK_TEXELS]) {
  int column = splitIndex(block, output_texels);
  int firstPixel = splitIndex(block, pixel_blocks) * BLOCK_TEXELS;
  int groupStart = divideIndex(column, group_texels.y) * group_texels.x;

  int starts[BLOCK_TEXELS];
  Texel sums[BLOCK_TEXELS];
  for (int i = 0; i < BLOCK_TEXELS; i++) {
    int pixel = firstPixel + i;
    int offset = offsetOf(pixel, output_size, pixel_steps);
    starts[i] = pixel * image_texels + offset + groupStart;
    sums[i] = Texel(0.0);
  }

  // What is left of the index says which part of the sum this invocation takes.
  // A step is four input channels of one tap.
  int next = block * steps_per_part;
  int stop = min(next + steps_per_part, total_steps);
  do {
    int tap = next;
    int channel = splitIndex(tap, group_texels.x);
    int offset = offsetOf(tap, filter_size, tap_steps) + channel;
    int row = 4 * next * output_texels + column;
    mat4 weights = mat4(readWeightsTexel(row), readWeightsTexel(row + output_texels),
                        readWeightsTexel(row + 2 * output_texels),
                        readWeightsTexel(row + 3 * output_texels));
    for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] += weights * readXTexel(starts[i] + offset);
  } while (++next < stop);
  results = sums;
}
