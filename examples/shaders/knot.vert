#version 330 core
// A tube around a trefoil knot, turning in front of a perspective camera.

uniform float time;
uniform float aspect;
in vec2 uv;  // along the tube and around it, each from 0 to 1
out vec2 surface;
out vec3 normal;
out vec3 position;

const float TAU = 6.2831853;

vec3 spine(float t) {
  return vec3((2.0 + 0.9 * cos(3.0 * t)) * vec2(cos(2.0 * t), sin(2.0 * t)), 1.1 * sin(3.0 * t));
}

vec2 turn(vec2 v, float angle) { return mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * v; }

vec3 tumble(vec3 v) {
  v.xy = turn(v.xy, time);
  v.yz = turn(v.yz, 0.7 * sin(time));
  return v;
}

void main() {
  float t = TAU * uv.x;
  vec3 ahead = normalize(spine(t + 0.01) - spine(t - 0.01));
  vec3 side = normalize(cross(ahead, vec3(0.0, 0.0, 1.0)));
  vec3 outward = cos(TAU * uv.y) * side + sin(TAU * uv.y) * cross(side, ahead);

  surface = uv;
  normal = tumble(outward);
  position = tumble(spine(t) + 0.62 * outward) - vec3(0.0, 0.0, 10.0);
  // y is flipped so that the texture's first row is the top one, as networks expect.
  gl_Position = vec4(2.4 * position.xy * vec2(1.0 / aspect, -1.0), -position.z - 2.0, -position.z);
}
