// One triangle that covers the viewport.

out vec2 glb_place;  // from 0 at the top left to 1 at the bottom right

void main() {
  vec2 corner = 2.0 * vec2(gl_VertexID == 1, gl_VertexID == 2);
  glb_place = vec2(corner.x, 1.0 - corner.y);
  gl_Position = vec4(2.0 * corner - 1.0, 0.0, 1.0);
}
