// The numbers that packed integers stand for.

vec4 opDequantize(ivec4 codes, vec4 zeros, vec4 scales) { return (vec4(codes) - zeros) * scales; }
vec4 opDequantize(ivec4 codes, ivec4 zeros, vec4 scales) { return vec4(codes - zeros) * scales; }

vec4 opFromAffine(ivec4 codes, ivec4 zeros, vec4 scales, vec4 rest) {
  return vec4(codes - zeros) * scales + rest;
}

vec4 opFromBfloat16(ivec4 codes) { return intBitsToFloat(codes << 16); }
