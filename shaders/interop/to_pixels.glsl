// Turns values into bytes, and packs each texel's four into one int, the first in the lowest bits.

int packBytes(int texel) {
  vec4 values = scale * vec4(readXTexel(texel));
  values = choose(isNanBits(values), vec4(0.0), values);
  ivec4 bytes = glb_smallInt(roundEven(clamp(values, 0.0, 255.0)));
  return bytes.x | (bytes.y << 8) | (bytes.z << 16) | (bytes.w << 24);
}

ivec4 computeTexel(int texel) {
  ivec4 sources = laneIndices(texel);
  return ivec4(
    packBytes(sources.x), packBytes(sources.y), packBytes(sources.z), packBytes(sources.w)
  );
}
