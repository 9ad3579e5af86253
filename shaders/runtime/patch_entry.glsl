// The entry point of programs that overwrite some runs of texels in a texture, and leave the rest.
// A run is drawn as three rectangles: the end of its first row, whole rows, and the start of its
// last row. The program numbers the texels of all runs, `patchLength()` for each.
//
// The offset from a texel to its number travels as two halves, which survive interpolation. A flat
// input would cost browsers a further pass on Metal and a geometry shader on Direct3D.

#ifdef GLB_VERTEX_STAGE
out vec2 glb_offsetHalves;

void main() {
  glb_start();
  int number = gl_VertexID / 18 * patchLength(), part = gl_VertexID / 6 % 3, corner = gl_VertexID % 6;
  int first = patchedTexel(number), last = patchedTexel(number + patchLength() - 1);
  glb_offsetHalves = vec2((number - first) >> 16, (number - first) & 0xffff);

  ivec2 start = glb_pixelOf(first), end = glb_pixelOf(last);
  bool isOneRow = start.y == end.y;
  ivec4 box = ivec4(start, isOneRow ? end.x + 1 : glb_outputExtent.x, start.y + 1);
  if (part == 1) box = ivec4(0, start.y + 1, glb_outputExtent.x, max(end.y, start.y + 1));
  if (part == 2) box = ivec4(0, end.y, isOneRow ? 0 : end.x + 1, end.y + 1);
  vec2 place = vec2((corner & 1) == 0 ? box.x : box.z, corner >= 2 && corner != 3 ? box.w : box.y);
  gl_Position = vec4(2.0 * place / vec2(glb_outputExtent) - 1.0, 0.0, 1.0);
}
#else
in vec2 glb_offsetHalves;

void main() {
  glb_start();
  ivec2 halves = ivec2(roundEven(glb_offsetHalves)), pixel = ivec2(gl_FragCoord.xy);
  glb_output0 = computePatch((pixel.y << glb_outputShift) + pixel.x + halves.x * 65536 + halves.y);
}
#endif
