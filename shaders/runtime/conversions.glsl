// Floats to integers, rounding towards zero:
//   glb_smallInt  for x of at most 2^22 in size
//   glb_anyInt    for any x in the range of int
//   glb_roughInt  the same, but only to within 1024

#if GLB_CONVERTS_BY_BITS
// Adding this to a small whole number leaves that number in the low bits.
#define GLB_CARRIER 12582912.0  // 1.5 * 2^23, whose bits are 0x4b400000

int glb_smallInt(float x) { return floatBitsToInt(trunc(x) + GLB_CARRIER) - 0x4b400000; }
ivec2 glb_smallInt(vec2 x) { return floatBitsToInt(trunc(x) + GLB_CARRIER) - 0x4b400000; }
ivec4 glb_smallInt(vec4 x) { return floatBitsToInt(trunc(x) + GLB_CARRIER) - 0x4b400000; }

ivec4 glb_anyInt(vec4 x) {
  vec4 high = trunc(x * (1.0 / 65536.0));
  return (glb_smallInt(high) << 16) + glb_smallInt(x - high * 65536.0);
}

// The shift drops the carrier's own bits.
int glb_roughInt(float x) { return floatBitsToInt(x * (1.0 / 1024.0) + GLB_CARRIER) << 10; }
ivec4 glb_roughInt(vec4 x) { return floatBitsToInt(x * (1.0 / 1024.0) + GLB_CARRIER) << 10; }
#else
int glb_smallInt(float x) { return int(x); }
ivec2 glb_smallInt(vec2 x) { return ivec2(x); }
ivec4 glb_smallInt(vec4 x) { return ivec4(x); }
ivec4 glb_anyInt(vec4 x) { return ivec4(x); }
int glb_roughInt(float x) { return int(x); }
ivec4 glb_roughInt(vec4 x) { return ivec4(x); }
#endif
