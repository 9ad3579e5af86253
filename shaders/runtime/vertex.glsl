// One triangle over the pass. Vertices 0 to 2 fill half of a viewport that is twice the pass's
// size, and a scissor trims the rest: a triangle that is clipped instead gets split along a
// diagonal, which llvmpipe then shades twice. Vertices 3 to 5 are for viewports that cannot double.

#if GLB_PASSED_SLOTS > 0
// On Mesa 22, flat inputs make light passes a quarter faster than uniforms do.
uniform ivec4 glb_parameters[GLB_PASSED_SLOTS];
flat out ivec4 glb_passed[GLB_PASSED_SLOTS];
#endif

void main() {
#if GLB_PASSED_SLOTS > 0
  glb_passed = glb_parameters;
#endif
  float far = gl_VertexID < 3 ? 1.0 : 3.0;
  int corner = gl_VertexID % 3;
  gl_Position = vec4(corner == 1 ? far : -1.0, corner == 2 ? far : -1.0, 0.0, 1.0);
}
