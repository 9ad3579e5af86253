// The entry point of programs that overwrite a few texels of a texture and leave the others.
// A vertex shader computes each of them, and draws a triangle that covers its pixel alone.

#ifdef GLB_VERTEX_STAGE
flat out GlbStored glb_patch;

void main() {
  glb_loadParameters();
  int index = gl_VertexID / 3, corner = gl_VertexID % 3;
  glb_patch = computePatch(index);
  vec2 place = vec2(glb_pixelOf(patchedTexel(index))) + 1.5 * vec2(corner == 1, corner == 2);
  gl_Position = vec4(2.0 * place / vec2(glb_outputExtent) - 1.0, 0.0, 1.0);
}
#else
flat in GlbStored glb_patch;

void main() { glb_output0 = glb_patch; }
#endif
