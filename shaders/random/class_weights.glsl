// Turns each row of logits, or of probabilities, into weights that are never negative or NaN.

vec4 opWeightFromProbability(vec4 probability) {
  return choose(isNanBits(probability), vec4(0), max(probability, 0.0));
}

// The largest logits weigh 1, even when they are infinite.
vec4 opWeightFromLogit(vec4 logit, vec4 largest) {
  return opWeightFromProbability(choose(equal(logit, largest), vec4(1), exp(logit - largest)));
}
