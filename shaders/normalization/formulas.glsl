// The elementwise steps of softmax and batch normalisation.

#include "elementwise/exponential.glsl"

vec4 opExpOfDifference(vec4 x, vec4 peak) { return opExp(x - peak); }

vec4 opBatchNormFactor(vec4 variance, vec4 epsilon, vec4 scale) {
  return scale / sqrt(variance + epsilon);
}

// The mean comes off first: folded into the offset, it would cancel when it dwarfs the spread.
vec4 opBatchNorm(vec4 x, vec4 mean, vec4 factor, vec4 offset) {
  return (x - mean) * factor + offset;
}
