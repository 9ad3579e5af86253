// `on` where an index names this class, and `off` elsewhere.

vec4 opOneHot(ivec4 indices, ivec4 classes, vec4 on, vec4 off) {
  return choose(equal(indices, classes), on, off);
}
ivec4 opOneHot(ivec4 indices, ivec4 classes, ivec4 on, ivec4 off) {
  return choose(equal(indices, classes), on, off);
}
