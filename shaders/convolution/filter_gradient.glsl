// The gradient of a convolution's filter: for each tap, the sum over all output pixels of dy
// times the input that the tap saw there. A step of the loop takes PIXELS neighbouring pixels.
//
// Dense: one invocation sums the outer products of X_BLOCK texels of input channels with
// DY_BLOCK texels of output channels, for one tap.
// DEPTHWISE: it sums one texel of channels for WINDOW neighbouring taps. Inputs are fetched in a
// run, `spacing` pixels apart, and tap t of pixel p reads entry p * STEP + t.

#include "convolution/places.glsl"

#define SPAN ((PIXELS - 1) * STEP + WINDOW)

#define X_BLOCK (DEPTHWISE == 1 ? 1 : BLOCK_ROWS / 4)
#define DY_BLOCK BLOCK_COLUMNS

void computeMatrixBlock(int matrix, int row, int dyChannel, out Texel results[BLOCK_TEXELS]) {
  int xChannel = DEPTHWISE == 1 ? dyChannel : row / 4;
  ivec3 tap = splitPlace(matrix, ivec3(filter_size.xy, tap_groups)) * ivec3(1, 1, WINDOW);
  ivec3 offset = tap * dilations - pad_before;

  // What is left of `matrix` says which part of the sum this invocation takes.
  int image = matrix * steps_per_part;
  int steps = min(steps_per_part, total_steps - image);
  ivec3 runs = ivec3(output_size.xy, runs_per_row);
  ivec3 run = splitPlace(image, runs);

  vec4 sums[BLOCK_TEXELS];
  for (int i = 0; i < BLOCK_TEXELS; i++) sums[i] = vec4(0.0);

  do {
    ivec3 place = run * ivec3(1, 1, PIXELS);
    ivec3 start = place * strides + offset;
    int width = widthAt(start, input_size);
    int pixelsLeft = output_size.z - place.z;
    int xAt = pixelAt(image, start, input_size) * x_texels + xChannel;
    int dyAt = pixelAt(image, place, output_size) * dy_texels + dyChannel;

    vec4 inputs[SPAN * X_BLOCK];
    for (int i = 0; i < SPAN * X_BLOCK; i++) {
      int along = i / X_BLOCK * spacing;
      vec4 fetched = readXTexel(xAt + along * x_texels + i % X_BLOCK);
      bool hasPixel = DEPTHWISE == 1 || i / X_BLOCK < pixelsLeft;
      inputs[i] = hasPixel && isWithin(start.z + along, width) ? fetched : vec4(0.0);
    }

    for (int pixel = 0; pixel < PIXELS; pixel++) {
#if DEPTHWISE
      vec4 dy = readDyTexel(dyAt + pixel * dy_texels);
      for (int i = 0; i < WINDOW; i++) {
        sums[i] += pixel < pixelsLeft ? inputs[pixel * STEP + i] * dy : vec4(0.0);
      }
#else
      for (int column = 0; column < DY_BLOCK; column++) {
        vec4 fetched = readDyTexel(dyAt + pixel * dy_texels + column);
        vec4 dy = pixel < pixelsLeft ? fetched : vec4(0.0);
        for (int i = 0; i < X_BLOCK; i++) {
          vec4 x = inputs[pixel * X_BLOCK + i];
          sums[4 * i * DY_BLOCK + column] += x.x * dy;
          sums[(4 * i + 1) * DY_BLOCK + column] += x.y * dy;
          sums[(4 * i + 2) * DY_BLOCK + column] += x.z * dy;
          sums[(4 * i + 3) * DY_BLOCK + column] += x.w * dy;
        }
      }
#endif
    }

    run = nextPlace(run, runs);
    if (run.x == runs.x) {
      run.x = 0;
      image++;
    }
  } while (--steps > 0);
  results = sums;
}
