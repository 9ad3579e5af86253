// Depthwise convolution. One invocation computes one texel in each of BLOCK_TEXELS rows, so that
// neighbouring invocations read neighbouring memory.
//
// A step of the loop takes WINDOW neighbouring taps from one column of the filter: it fetches a
// run of inputs, `spacing` rows apart, and tap t of row r reads entry r * STEP + t.
// The filter may hold several sets of channels, side by side, which all apply to the same input.
//
// If RAGGED, a texel straddles pixels. The stride along rows is then 1, so that its inputs are
// consecutive too, and each tap's weights go on for three channels more, starting over.

#include "convolution/places.glsl"

#define SPAN ((BLOCK_TEXELS - 1) * STEP + WINDOW)

#if RAGGED
#define fetchInputs readXRun
#define fetchWeights readWeightsRun
#else
#define fetchInputs(first) readXTexel((first) >> 2)
#define fetchWeights(first) readWeightsTexel((first) >> 2)
#endif

void computeMatrixBlock(int matrix, int row, int texel, out Texel results[BLOCK_TEXELS]) {
  int column = 4 * texel;
  int outputChannel = splitIndex(column, output_channels);
  int channel = wrapIndex(outputChannel, input_channels);
  int image = splitIndex(matrix, batch);
  ivec2 corner = ivec2(row, column) * strides.yz - pad_before.yz;

  // What is left of `matrix` says which part of the sum this invocation takes.
  ivec2 tap = ivec2(matrix * steps_per_part, 0);
  int steps = min(steps_per_part, total_steps - tap.x);
  tap.y = splitIndex(tap.x, filter_size.z);
  tap.x *= WINDOW;

  vec4 sums[BLOCK_TEXELS];
  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = vec4(0.0);

  int rowLength = input_size.z * input_channels;
  do {
    ivec2 start = corner + tap * dilations.yz;
    int alongRow = start.y * input_channels + channel;
    int inputAt = (image * input_size.y + start.x) * rowLength + alongRow;
    int weightAt = (tap.x * filter_size.z + tap.y) * tap_length + outputChannel;
    // No row is inside for the lanes that are beside the image.
    uvec4 lanes = uvec4(alongRow + RAGGED * ivec4(0, 1, 2, 3));
    uvec4 heights = uvec4(lessThan(lanes, uvec4(rowLength))) * uint(input_size.y);

    vec4 inputs[SPAN];
    for (int i = 0; i < SPAN; i++) {
      bvec4 inside = lessThan(uvec4(start.x + i * spacing), heights);
      inputs[i] = choose(inside, fetchInputs(inputAt + i * spacing * rowLength), vec4(0.0));
    }
    for (int t = 0; t < WINDOW; t++) {
      vec4 weight = fetchWeights(weightAt + t * filter_size.z * tap_length);
      for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] += inputs[i * STEP + t] * weight;
    }

    tap = tap.y + 1 == filter_size.z ? ivec2(tap.x + WINDOW, 0) : ivec2(tap.x, tap.y + 1);
  } while (--steps > 0);
  results = sums;
}
