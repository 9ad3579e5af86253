#version 330 core
// Glossy stripes that wind around the tube.

in vec2 surface;
in vec3 normal;
in vec3 position;
out vec4 color;

void main() {
  vec3 n = normalize(normal), light = normalize(vec3(-0.5, 0.7, 0.7)), eye = normalize(-position);
  vec3 hue = 0.55 + 0.45 * cos(6.2831853 * (surface.x + vec3(0.0, 0.33, 0.67)));
  // Multisampling smooths only outlines, so a stripe's edge is blended across one pixel here.
  float phase = 24.0 * surface.x + 2.0 * surface.y;
  float inside = (0.15 - abs(fract(phase + 0.35) - 0.5)) / max(fwidth(phase), 1e-6);
  vec3 paint = mix(hue, vec3(0.95), clamp(0.5 + inside, 0.0, 1.0));
  float diffuse = 0.25 + 0.75 * max(dot(n, light), 0.0);
  float gloss = pow(max(dot(n, normalize(light + eye)), 0.0), 50.0);
  color = vec4(paint * diffuse + 0.5 * gloss, 1.0);
}
