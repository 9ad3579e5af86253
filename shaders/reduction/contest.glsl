// Finds the best element in each lane, for ArgMax and ArgMin. `flip` is 0 for the first, and
// all ones for the second, which reverses the order of the keys.

#include "sorting/order.glsl"

const int LOWEST_SCORE = 1 << 31;

// NaN loses to every number.
ivec4 scoresOf(vec4 x) { return choose(isNanBits(x), ivec4(LOWEST_SCORE), orderKeys(x) ^ flip); }
ivec4 scoresOf(ivec4 x) { return x ^ flip; }
ivec4 scoresOf(float x) { return scoresOf(vec4(x)); }
ivec4 scoresOf(int x) { return scoresOf(ivec4(x)); }

// Places come in rising order, so a tie stays with the earlier one.
void challenge(inout ivec4 best, inout ivec4 winners, ivec4 scores, ivec4 places) {
  winners = choose(greaterThan(scores, best), places, winners);
  best = max(best, scores);
}
