// Conversions between dtypes. bool is an ivec4 of zeros and ones.

vec4 opIdentity(vec4 x) { return x; }
ivec4 opIdentity(ivec4 x) { return x; }

// Opaque, or a fused product with a mask would become a selection and lose its NaNs.
vec4 opToFloat(ivec4 x) { return opaque(vec4(x)); }

// Truncates. GLSL leaves the rest undefined: here NaN is 0, and too large a value saturates.
ivec4 opToInt(vec4 x) {
  ivec4 inRange = glb_anyInt(clamp(x, -2147483648.0, 2147483520.0));
  ivec4 saturated = choose(greaterThanEqual(x, vec4(2147483648.0)), ivec4(0x7fffffff), inRange);
  return choose(isNanBits(x), ivec4(0), saturated);
}

ivec4 opToBool(ivec4 x) { return ivec4(notEqual(x, ivec4(0))); }
ivec4 opToBool(vec4 x) { return opToBool(floatBitsToInt(x) & 0x7fffffff); }
