// Depthwise convolution. One invocation computes BLOCK_TEXELS neighbouring pixels of one texel
// of channels. A step of the loop takes WINDOW neighbouring taps from one row of the filter: it
// fetches a run of inputs, `spacing` pixels apart, and tap t of pixel p reads entry p * STEP + t.
//
// The filter may hold several sets of channels, side by side, which all apply to the same input.

#include "convolution/places.glsl"

#define SPAN ((BLOCK_TEXELS - 1) * STEP + WINDOW)

void computeBlock(int block, out Texel results[BLOCK_TEXELS]) {
  int column = splitIndex(block, column_texels);
  int channel = wrapIndex(column, channel_texels);
  ivec3 place = splitPlace(block, ivec3(output_size.xy, row_blocks)) * ivec3(1, 1, BLOCK_TEXELS);
  ivec3 corner = place * strides - pad_before;
  int image = splitIndex(block, batch);

  // What is left of the index says which part of the sum this invocation takes.
  int first = block * steps_per_part;
  int steps = min(steps_per_part, total_steps - first);
  int weightAt = first * WINDOW * column_texels + column;
  ivec3 groups = ivec3(filter_size.xy, tap_groups);
  ivec3 group = splitPlace(first, groups);

  vec4 sums[BLOCK_TEXELS];
  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = vec4(0.0);

  do {
    ivec3 start = corner + group * ivec3(1, 1, WINDOW) * dilations;
    int width = widthAt(start, input_size);
    int inputAt = pixelAt(image, start, input_size) * channel_texels + channel;

    vec4 inputs[SPAN];
    for (int i = 0; i < SPAN; i++) {
      vec4 fetched = readXTexel(inputAt + i * spacing * channel_texels);
      inputs[i] = isWithin(start.z + i * spacing, width) ? fetched : vec4(0.0);
    }
    for (int tap = 0; tap < WINDOW; tap++) {
      vec4 weight = readWeightsTexel(weightAt + tap * column_texels);
      for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] += inputs[i * STEP + tap] * weight;
    }

    weightAt += WINDOW * column_texels;
    group = nextPlace(group, groups);
  } while (--steps > 0);
  results = sums;
}
