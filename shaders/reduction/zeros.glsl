// Keeps a product that has a zero among its factors at zero, even if another part overflowed.

// The highest kind among the factors says which of them decides the product.
ivec4 opFactorKind(vec4 x) {
  ivec4 magnitude = floatBitsToInt(x) & 0x7fffffff;
  bvec4 isFinite = lessThan(magnitude, ivec4(0x7f800000));
  return choose(isFinite, ivec4(equal(magnitude, ivec4(0))), ivec4(2));
}

vec4 opRestoreZero(vec4 product, ivec4 highestKind) {
  return choose(both(isNanBits(product), equal(highestKind, ivec4(1))), vec4(0.0), product);
}
