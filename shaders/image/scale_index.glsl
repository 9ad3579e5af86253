// floor((index * ratio.x + ratio.y) / ratio.z), exactly, even where the product overflows:
// the remainder of a float estimate is small, so wrapping arithmetic still gets it right.
int scaleIndex(int index, ivec3 ratio) {
  float reciprocal = 1.0 / float(ratio.z);
  int numerator = index * ratio.x + ratio.y;
  float estimate = (float(index) * float(ratio.x) + float(ratio.y)) * reciprocal;
  int quotient = glb_anyInt(vec4(estimate)).x;
  quotient += glb_smallInt(roundEven(float(numerator - quotient * ratio.z) * reciprocal));
  return quotient + ((numerator - quotient * ratio.z) >> 31);
}
