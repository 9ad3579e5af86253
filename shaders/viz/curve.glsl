// A line through evenly spaced heights in 0..1, over a soft fill.

uniform sampler2D source;
uniform int count;
uniform vec2 size;  // of the box, in pixels
uniform float thickness;
uniform vec3 tint;
in vec2 place;
out vec4 color;

vec2 point(int index) {
  index = clamp(index, 0, count - 1);
  return vec2(float(index) / float(max(count - 1, 1)), texelFetch(source, ivec2(index, 0), 0).r)
      * size;
}

float distanceToSegment(vec2 p, vec2 a, vec2 b) {
  float along = dot(p - a, b - a) / max(dot(b - a, b - a), 1e-6);
  return distance(p, mix(a, b, clamp(along, 0.0, 1.0)));
}

void main() {
  vec2 pixel = vec2(place.x, 1.0 - place.y) * size;
  float position = place.x * float(count - 1);
  int left = int(position);
  float nearest = size.y;
  for (int index = left - 1; index <= left + 1; index++) {
    nearest = min(nearest, distanceToSegment(pixel, point(index), point(index + 1)));
  }
  float line = clamp(0.5 * thickness + 0.5 - nearest, 0.0, 1.0);
  float height = mix(point(left).y, point(left + 1).y, fract(position));
  float fill = pixel.y < height ? 0.06 + 0.25 * pixel.y / size.y : 0.0;
  color = vec4(mix(vec3(0.13, 0.14, 0.17), tint, max(line, fill)), 1.0);
}
