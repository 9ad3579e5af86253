// A picture with its first row at the top. One or two channels are grey, or grey and alpha.

uniform sampler2D source;
uniform int channels;
uniform vec2 range;  // the values shown as black and as white
uniform vec3 tint;
in vec2 place;
out vec4 color;

void main() {
  vec4 pixel = (texture(source, place) - range.x) / (range.y - range.x);
  pixel = clamp(channels > 2 ? pixel : pixel.rrrg, 0.0, 1.0);
  color = vec4(tint * pixel.rgb, channels == 2 || channels == 4 ? pixel.a : 1.0);
}
