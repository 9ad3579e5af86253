// The real entry point: finds this invocation's texel or block, runs the program and stores it.

#include "runtime/results.glsl"

#if GLB_COMPUTE
layout(local_size_x = GLB_GROUP_WIDTH, local_size_y = GLB_GROUP_HEIGHT) in;
#endif

void main() {
  glb_start();
  int last = glb_invocations - 1;
#if GLB_VERTEX
  // One point for each position, all off screen: only their stores matter.
  gl_Position = vec4(4.0, 4.0, 4.0, 1.0);
  int position = min(gl_VertexID, last);
  ivec2 pixel = glb_pixelOf(position);
#elif GLB_COMPUTE
  ivec2 pixel = ivec2(gl_GlobalInvocationID.xy) + ivec2(0, glb_firstGroupRow * GLB_GROUP_HEIGHT);
  int position = (pixel.y << glb_outputShift) + pixel.x;
  if (position > last || (pixel.x >> glb_outputShift) != 0) return;
#else
  ivec2 pixel = glb_smallInt(gl_FragCoord.xy);
  // Spare pixels in the last row repeat the last result, so programs never see a bad index.
  int position = min((pixel.y << glb_outputShift) + pixel.x, last);
#endif
  glb_pixel = pixel;

  GlbStored results[BLOCK_TEXELS];
#if GLB_BLOCK
  computeBlock(position, results);
#elif GLB_PROGRAM && GLB_EPILOGUE
  results[0] = glb_epilogue(position, computeTexel(position));
#elif GLB_PROGRAM
  results[0] = computeTexel(position);
#else
  results[0] = glb_epilogue(position);
#endif

#if GLB_WATCH_LOOPS
  // NaN, or the lowest int32, is better than a plausible partial result.
  bool spoiled = glb_loopsWereCutShort();
  for (int i = 0; i < BLOCK_TEXELS; i++) results[i] = spoiled ? GLB_POISON : results[i];
#endif
#if GLB_DISCARDS
  // This never happens. llvmpipe compiles a second copy of a shader that cannot discard. That copy
  // stores faster, which repays its compile only in a large pass.
  if (glb_zero != 0) discard;
#endif
  glb_store(pixel, results);
}
