// Packs the pixels of a host's texture, with 1 to 4 channels each, four values to a texel.

uniform sampler2D glb_source;
uniform ivec4 glb_parameters[1];  // the picture's width, height and channels; log2 of our width
out vec4 result;

void main() {
  ivec2 size = glb_parameters[0].xy, place = ivec2(gl_FragCoord.xy);
  int channels = glb_parameters[0].z;
  int first = 4 * ((place.y << glb_parameters[0].w) + place.x);

  // Divide once, then walk from value to value.
  int row = first / (size.x * channels);
  int column = first / channels - row * size.x;
  int channel = first - (row * size.x + column) * channels;
  vec4 values = vec4(0.0);
  for (int lane = 0; lane < 4; lane++) {
    // Not texelFetch, which decodes sRGB whatever the sampler says.
    values[lane] = textureLod(glb_source, (vec2(column, row) + 0.5) / vec2(size), 0.0)[channel];
    if (++channel == channels) { channel = 0; column++; }
    if (column == size.x) { column = 0; row++; }
  }
  result = values;
}
