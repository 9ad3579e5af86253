// The entry point of programs that overwrite a few texels of a texture and leave the others.
// A vertex shader computes each of them, and draws a triangle that covers its pixel alone.
//
// The texel travels as the 16-bit halves of its lanes, which survive interpolation. A flat input
// would cost browsers a further pass on Metal and a geometry shader on Direct3D.

#ifdef GLB_VERTEX_STAGE
out vec4 glb_highHalves, glb_lowHalves;

ivec4 glb_bitsOf(vec4 texel) { return floatBitsToInt(texel); }
ivec4 glb_bitsOf(ivec4 texel) { return texel; }

void main() {
  glb_start();
  int index = gl_VertexID / 3, corner = gl_VertexID % 3;
  ivec4 bits = glb_bitsOf(computePatch(index));
  glb_highHalves = vec4(bits >> 16);
  glb_lowHalves = vec4(bits & 0xffff);
  vec2 place = vec2(glb_pixelOf(patchedTexel(index))) + 1.5 * vec2(corner == 1, corner == 2);
  gl_Position = vec4(2.0 * place / vec2(glb_outputExtent) - 1.0, 0.0, 1.0);
}
#else
in vec4 glb_highHalves, glb_lowHalves;

void main() {
  ivec4 bits = (ivec4(roundEven(glb_highHalves)) << 16) | ivec4(roundEven(glb_lowHalves));
#if INTEGER_OUTPUT
  glb_output0 = bits;
#else
  glb_output0 = intBitsToFloat(bits);
#endif
}
#endif
