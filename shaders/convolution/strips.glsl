// Slides a small window, of HEIGHT by WIDTH taps, over each channel: a depthwise convolution if it
// is WEIGHTED, and else a maximum that skips NaN.
//
// A matrix is one row of the output's pixels. An invocation walks along it with four channels. It
// fetches each column of inputs once, and folds that into all the windows that it lies in.
// The weights may hold several sets of channels, side by side, which all apply to the same input.

#include "convolution/places.glsl"

#if WEIGHTED
vec4 taps[HEIGHT * WIDTH];
#define NOTHING vec4(0.0)
vec4 fold(vec4 total, vec4 value, int tap) { return total + value * taps[tap]; }
#else
#define NOTHING vec4(-INFINITY)
vec4 fold(vec4 total, vec4 value, int tap) {
  return choose(both(greaterThan(value, total), not(isNanBits(value))), value, total);
}
#endif

vec4 totals[WIDTH];  // entry t is of the window that has had t + 1 of its columns
int widths[HEIGHT];  // of the image under each row of taps, which is 0 above or below it
int inputColumn, inputAt, missingColumns;

void startStrip(int matrix, int pixel, int texel) {
  int top = splitIndex(matrix, output_size.y) * strides.y - pad_before.y;
  inputColumn = pixel * strides.z - pad_before.z;
  inputAt = pixelAt(matrix, ivec3(0, top, inputColumn), input_size) * input_texels;
  inputAt += wrapIndex(texel, input_texels);
  missingColumns = WIDTH;

#if WEIGHTED
  for (int i = 0; i < HEIGHT * WIDTH; i++) taps[i] = readWeightsTexel(i * output_texels + texel);
#endif
  for (int t = 0; t < WIDTH; t++) totals[t] = NOTHING;
  for (int i = 0; i < HEIGHT; i++) widths[i] = widthAt(ivec3(0, top + i * dilations.y, 0), input_size);
}

void foldNextColumn() {
  vec4 inputs[HEIGHT];
  for (int i = 0; i < HEIGHT; i++) {
    vec4 fetched = readXTexel(inputAt + i * dilations.y * input_size.z * input_texels);
    inputs[i] = isWithin(inputColumn, widths[i]) ? fetched : NOTHING;
  }
  for (int t = WIDTH - 1; t >= 0; t--) {
    vec4 total = t > 0 ? totals[max(t - 1, 0)] : NOTHING;
    for (int i = 0; i < HEIGHT; i++) total = fold(total, inputs[i], i * WIDTH + t);
    totals[t] = total;
  }
  inputColumn++;
  inputAt += input_texels;
}

Texel nextInStrip() {
  do {
    foldNextColumn();
  } while (--missingColumns > 0);
  missingColumns = strides.z;
  return totals[WIDTH - 1];
}
