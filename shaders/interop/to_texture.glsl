// Unpacks a tensor into the pixels of a host's texture, which ignores the channels that it lacks.

uniform sampler2D glb_source;
uniform ivec4 glb_parameters[1];  // the picture's width, height and channels; log2 of our width
out vec4 result;

vec4 readTexel(int texel) {
  int shift = glb_parameters[0].w;
  return texelFetch(glb_source, ivec2(texel & ((1 << shift) - 1), texel >> shift), 0);
}

void main() {
  ivec2 pixel = ivec2(gl_FragCoord.xy);
  int channels = glb_parameters[0].z;
  int first = (pixel.y * glb_parameters[0].x + pixel.x) * channels;

  // A pixel of three channels may straddle two texels.
  vec4 low = readTexel(first >> 2), high = readTexel((first + channels - 1) >> 2);
  vec4 start = (first & 2) == 0 ? low : vec4(low.zw, high.xy);
  vec4 values = (first & 1) == 0 ? start : vec4(start.yzw, 0.0);
  result = vec4(values.rgb, channels == 4 ? values.a : 1.0);
}
