// Operations on the bits of int32 values, and views of a float's bits as an integer.
#include "elementwise/bits.glsl"

ivec4 opBitwiseOr(ivec4 a, ivec4 b) { return a | b; }
ivec4 opBitwiseXor(ivec4 a, ivec4 b) { return a ^ b; }
ivec4 opInvert(ivec4 x) { return ~x; }

// GLSL leaves a shift undefined unless it is by 0 to 31. As in NumPy, any other count, negative
// ones included, shifts every bit out.
bvec4 mathIsShiftCount(ivec4 count) { return lessThan(uvec4(count), uvec4(32u)); }

ivec4 opLeftShift(ivec4 a, ivec4 b) { return choose(mathIsShiftCount(b), a << (b & 31), ivec4(0)); }
ivec4 opRightShift(ivec4 a, ivec4 b) { return a >> choose(mathIsShiftCount(b), b, ivec4(31)); }

ivec4 opBitcast(vec4 x) { return floatBitsToInt(x); }
vec4 opBitcast(ivec4 x) { return intBitsToFloat(x); }

// An integer that orders as the float does. Both zeros give 0, and every NaN the highest integer.
ivec4 opOrderKey(vec4 x) {
  ivec4 magnitude = mathMagnitudeBits(x);
  return choose(isNanBits(x), ivec4(0x7fffffff), choose(mathHasSign(x), -magnitude, magnitude));
}
