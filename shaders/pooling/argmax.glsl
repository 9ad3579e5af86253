// An index that a pool found, counted within `period` elements; -1 if it found none.
ivec4 opPoolIndex(ivec4 found, ivec4 period) {
  return choose(equal(found, ivec4(0x7fffffff)), ivec4(-1), wrapIndex(found, period.x));
}
