// The root of what elimination has left of a diagonal entry. It is NaN unless that is positive, and
// more than the rounding of the entry itself.
float pivotRoot(float left, float entry) {
  bool isPositive = left > 2.4e-7 * abs(entry) && !isNanBits(left) && left < 3.4e38;
  return isPositive ? sqrt(left) : NAN;
}
