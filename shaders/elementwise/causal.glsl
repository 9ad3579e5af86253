// x where a query may see a key, which is at or before its own position, and `hidden` elsewhere.
vec4 opCausalMask(vec4 x, ivec4 query, ivec4 key, vec4 hidden) {
  return choose(lessThanEqual(key, query), x, hidden);
}
