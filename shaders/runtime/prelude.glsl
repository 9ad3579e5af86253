// What every program can use. Functions that a shader never names are left out of it.

#include "runtime/conversions.glsl"

int glb_outputIndex;
ivec2 glb_pixel;  // that is being written

// A compiler that assumes finite numbers may drop code that plainly has others, so these are
// hidden from it. A user's program gets true constants, since it may need them for a `const`.
#if GLB_BUILT_IN
#define GLB_HIDDEN_ZERO glb_zero
#else
#define GLB_HIDDEN_ZERO 0
#endif
#define NAN intBitsToFloat(0x7fc00000 ^ GLB_HIDDEN_ZERO)
#define INFINITY intBitsToFloat(0x7f800000 ^ GLB_HIDDEN_ZERO)
#define outputSize() glb_outputSize

// Hides a value from the optimiser, which would otherwise fold (1 + x) - 1 or x * 0, or leave a
// product unrounded in a sum. It is not an exclusive or, since two of those would cancel.
float opaque(float x) { return intBitsToFloat(floatBitsToInt(x) | glb_zero); }
vec4 opaque(vec4 x) { return intBitsToFloat(floatBitsToInt(x) | glb_zero); }
ivec4 opaque(ivec4 x) { return x; }

// Every entry point starts with this.
void glb_start() {
  glb_loadParameters();
#ifdef GL_ES
  // This adds 0. Browsers on Metal assume finite numbers in a shader that never calls isinf().
  glb_zero += int(isinf(float(glb_zero)));
#endif
}

// The texel of the output's type whose lanes all have these bits.
#if INTEGER_OUTPUT
#define texelOfBits(bits) ivec4(bits)
#else
#define texelOfBits(bits) vec4(intBitsToFloat(bits))
#endif

// By the bits, because compilers may assume that NaN does not occur.
bool isNanBits(float x) { return (floatBitsToInt(x) & 0x7fffffff) > 0x7f800000; }
bvec2 isNanBits(vec2 x) { return bvec2(isNanBits(x.x), isNanBits(x.y)); }
bvec3 isNanBits(vec3 x) { return bvec3(isNanBits(x.xy), isNanBits(x.z)); }
bvec4 isNanBits(vec4 x) { return greaterThan(floatBitsToInt(x) & 0x7fffffff, ivec4(0x7f800000)); }

// Picks lane by lane. Unlike mix(), it never does arithmetic on the value that is not picked.
vec4 choose(bvec4 when, vec4 yes, vec4 no) {
  return vec4(when.x ? yes.x : no.x, when.y ? yes.y : no.y,
              when.z ? yes.z : no.z, when.w ? yes.w : no.w);
}
ivec4 choose(bvec4 when, ivec4 yes, ivec4 no) {
  return ivec4(when.x ? yes.x : no.x, when.y ? yes.y : no.y,
               when.z ? yes.z : no.z, when.w ? yes.w : no.w);
}

bvec4 both(bvec4 a, bvec4 b) { return bvec4(a.x && b.x, a.y && b.y, a.z && b.z, a.w && b.w); }
bvec4 either(bvec4 a, bvec4 b) { return bvec4(a.x || b.x, a.y || b.y, a.z || b.z, a.w || b.w); }

// |x|, which is exact for the lowest int32 too. Intel's Macs miscompile abs() of an integer.
uint glb_magnitude(int x) { return uint((x ^ (x >> 31)) - (x >> 31)); }
uvec4 glb_magnitude(ivec4 x) { return uvec4((x ^ (x >> 31)) - (x >> 31)); }

// Exact index / divisor for 0 <= index <= 2^30 and divisor > 0, several times faster than
// integer division on CPU renderers. The second estimate is right or one too high.
int divideIndex(int index, int divisor) {
  float reciprocal = 1.0 / float(divisor);
  int quotient = glb_roughInt(float(index) * reciprocal);
  quotient += glb_smallInt(roundEven(float(index - quotient * divisor) * reciprocal));
  return quotient + ((index - quotient * divisor) >> 31);
}
ivec4 divideIndex(ivec4 index, int divisor) {
  float reciprocal = 1.0 / float(divisor);
  ivec4 quotient = glb_roughInt(vec4(index) * reciprocal);
  quotient += glb_smallInt(roundEven(vec4(index - quotient * divisor) * reciprocal));
  return quotient + ((index - quotient * divisor) >> 31);
}

// index % extent.
int wrapIndex(int index, int extent) { return index - divideIndex(index, extent) * extent; }
ivec4 wrapIndex(ivec4 index, int extent) { return index - divideIndex(index, extent) * extent; }

// Peels the last axis off a flat index: returns its coordinate and leaves the rest in `index`.
int splitIndex(inout int index, int extent) {
  int whole = index;
  index = divideIndex(whole, extent);
  return whole - index * extent;
}
ivec4 splitIndex(inout ivec4 index, int extent) {
  ivec4 whole = index;
  index = divideIndex(whole, extent);
  return whole - index * extent;
}

// The flat indices of a texel's four elements.
ivec4 laneIndices(int texel) { return 4 * texel + ivec4(0, 1, 2, 3); }

// The lane of `texel` that holds flat element `index`.
float laneOf(vec4 texel, int index) {
  vec2 pair = (index & 2) == 0 ? texel.xy : texel.zw;
  return (index & 1) == 0 ? pair.x : pair.y;
}
int laneOf(ivec4 texel, int index) {
  ivec2 pair = (index & 2) == 0 ? texel.xy : texel.zw;
  return (index & 1) == 0 ? pair.x : pair.y;
}

// Four consecutive elements from `first` on, out of the two texels that hold them.
vec4 glb_run(vec4 low, vec4 high, int first) {
  vec4 start = (first & 2) == 0 ? low : vec4(low.zw, high.xy);
  return (first & 1) == 0 ? start : vec4(start.yzw, (first & 2) == 0 ? high.x : high.z);
}
ivec4 glb_run(ivec4 low, ivec4 high, int first) {
  ivec4 start = (first & 2) == 0 ? low : ivec4(low.zw, high.xy);
  return (first & 1) == 0 ? start : ivec4(start.yzw, (first & 2) == 0 ? high.x : high.z);
}

// The column and row of a position in a texture that is 2^shift wide.
ivec2 glb_locate(int at, int shift) { return ivec2(at & ((1 << shift) - 1), at >> shift); }

// The centre of a texel. On Mesa, sampling it is 1.5 times faster than texelFetch.
vec2 glb_centerOf(ivec2 place, vec2 scale) { return (vec2(place) + 0.5) * scale; }
vec3 glb_centerOf(ivec3 place, vec2 scale) { return vec3(glb_centerOf(place.xy, scale), place.z); }

// index / divisor for 0 <= index <= 2^20, where a float quotient needs no correction.
int glb_divideSmall(int index, int divisor) {
  return glb_smallInt((float(index) + 0.5) * (1.0 / float(divisor)));
}
ivec4 glb_divideSmall(ivec4 index, int divisor) {
  return glb_smallInt((vec4(index) + 0.5) * (1.0 / float(divisor)));
}

ivec2 glb_pixelOf(int position) { return glb_locate(position, glb_outputShift); }

// Rounds to the nearest half float. Left to them, some drivers truncate, and some store 65504 in
// place of a number that is too large. Here that becomes NaN, which compiler/overflow.py reports.
vec4 glb_roundToHalf(vec4 x) {
  ivec4 bits = floatBitsToInt(x);
  ivec4 size = ((bits & 0x7fffffff) + 0xfff + ((bits >> 13) & 1)) & ~0x1fff;
  bvec4 isFinite = lessThan(bits & 0x7fffffff, ivec4(0x7f800000));
  bvec4 overflows = both(isFinite, greaterThan(size, ivec4(0x477fe000)));
  size = choose(overflows, ivec4(0x7fc00000 + glb_zero), size);
  return choose(isNanBits(x), x, intBitsToFloat(size | (bits & (1 << 31))));
}
