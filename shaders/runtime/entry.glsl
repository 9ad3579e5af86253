// The real entry point: finds this invocation's texel or block, runs the program and stores it.

#if GLB_GROUP_SIZE > 0
layout(local_size_x = GLB_GROUP_SIZE) in;
#elif GLB_COMPUTE
layout(local_size_x = GLB_GROUP_SIDE, local_size_y = GLB_GROUP_SIDE) in;
#endif

#if GLB_ELEMENT
#undef main
Scalar computeValue(int index) {
  glb_outputIndex = index;
  glb_element = Scalar(0);
  glb_computeElement();
  return glb_element;
}
#endif

#if GLB_ELEMENT || GLB_SCALAR
Texel computeTexel(int texel) {
  Texel lanes = Texel(0);
  // The bound is not a constant, so that the program is compiled once and not four times.
  // The test comes last, or llvmpipe would run the body a fifth time with every pixel masked off.
  int lane = 0;
  do {
    lanes = Texel(lanes.yzw, computeValue(min(4 * texel + lane, glb_outputSize - 1)));
  } while (++lane < 4 + glb_zero);
  return lanes;
}
#elif GLB_VECTOR
#define computeTexel computeValue
#endif

#if GLB_WATCH_LOOPS
// A driver that has run out of loop iterations leaves every later loop after its first turn.
bool glb_loopsWereCutShort() {
  int turns = 0;
  for (int turn = 0; turn < 3 + glb_zero; turn++) turns = 2 * turns + 1;
  return turns != 7;
}
#endif

void main() {
  glb_loadParameters();
  int last = (glb_outputSize - 1) / (4 * BLOCK_TEXELS);
#if GLB_GROUP_SIZE > 0
  // No member of a cooperating group may leave early. The program says which block each takes.
  int position = blockOf(int(gl_WorkGroupID.x), int(gl_LocalInvocationIndex));
  ivec2 pixel = ivec2(position & ((1 << glb_outputShift) - 1), position >> glb_outputShift);
#elif GLB_VERTEX
  // One point for each position, all off screen: only their stores matter.
  gl_Position = vec4(4.0, 4.0, 4.0, 1.0);
  int position = min(gl_VertexID, last);
  ivec2 pixel = ivec2(position & ((1 << glb_outputShift) - 1), position >> glb_outputShift);
#elif GLB_COMPUTE
  ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  int position = (pixel.y << glb_outputShift) + pixel.x;
  if (position > last || (pixel.x >> glb_outputShift) != 0) return;
#else
  ivec2 pixel = ivec2(gl_FragCoord.xy);
  // Spare pixels in the last row repeat the last result, so programs never see a bad index.
  int position = min((pixel.y << glb_outputShift) + pixel.x, last);
#endif
#if GLB_COMPUTE || GLB_VERTEX
  glb_center = vec2(pixel) + 0.5;
#else
  glb_center = gl_FragCoord.xy;
#endif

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
  glb_store(pixel, results);
}
