// What the entry points share: running a program of elements for a whole texel, and its guards.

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
  // A loop over the four lanes. Its bound is not a constant, so that the program is compiled once
  // and not four times. It is a do-while because llvmpipe runs a loop's body even after a test at
  // the top has failed for every pixel, which would cost a fifth turn.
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
