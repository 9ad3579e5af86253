// Reads `images` at the points of `grid`, which has AXES coordinates for each, from -1 to 1.
// Vectors here are (x, y, z), and a picture is a volume of depth 1. `channels` counts Values.
// TAPS is the number of pixels blended along each axis. PADDING names one of the next functions,
// which say where a position outside the image reads from.

vec3 zerosPadding(vec3 position) { return position; }

vec3 borderPadding(vec3 position) { return clamp(position, vec3(0.0), vec3(size - 1)); }

// Mirrors in the places that -1 and 1 stand for.
vec3 reflectionPadding(vec3 position) {
  vec3 period = max(2.0 * (vec3(size - 1) + 2.0 * margin), 1.0), offset = position + margin;
  return borderPadding(abs(offset - period * roundEven(offset / period)) - margin);
}

// The weight of a pixel at `gap` from the position: linear, or the cubic of Keys with a = -0.75.
float tapWeight(float gap) {
#if TAPS == 4
  return gap < 1.0 ? (1.25 * gap - 2.25) * gap * gap + 1.0
                   : -0.75 * (gap - 1.0) * (gap - 2.0) * (gap - 2.0);
#else
  return TAPS == 1 ? 1.0 : 1.0 - gap;
#endif
}

Value computeValue(int index) {
  int channel = splitIndex(index, channels);
  vec4 point = readGridRun(AXES * index);
  point = vec4(point.xy, AXES == 3 ? point.z : 0.0, 0.0);
  int image = divideIndex(index, points);

  // The steps round as PyTorch's do, so that "nearest" breaks ties the same way.
  vec4 span = vec4(vec3(size - 1) + 2.0 * margin, 0.0);
  vec3 position = opaque(opaque(clamp(point, -1e9, 1e9) + 1.0) * (0.5 * span)).xyz - margin;
#if TAPS < 4
  position = PADDING(position);
#endif
  vec3 corner = TAPS == 1 ? roundEven(position) : floor(position);
  // Weights come from the fraction alone: far outside, neighbouring pixels are the same float.
  vec3 fraction = opaque(vec4(position - corner, 0.0)).xyz;

  // Each axis's taps: their weights, and their offsets in pixels, which are negative outside.
  vec3 weights[TAPS];
  ivec3 offsets[TAPS];
  for (int tap = 0; tap < TAPS; tap++) {
    float steps = float(tap - (TAPS - 1) / 2);
    vec3 pixel = corner + steps, gap = abs(steps - fraction);
#if TAPS == 4
    pixel = PADDING(pixel);
#endif
    weights[tap] = vec3(tapWeight(gap.x), tapWeight(gap.y), tapWeight(gap.z));
    ivec3 at = glb_anyInt(clamp(pixel, vec3(-1.0), vec3(size)).xyzz).xyz;
    at -= ivec3(equal(at, size)) * (size + 1);
    offsets[tap] = at * ivec3(1, size.x, size.x * size.y);
  }

  Value total = Value(0.0);
  for (int tap = 0; tap < TAPS * TAPS * (AXES == 3 ? TAPS : 1); tap++) {
    int x = tap % TAPS, y = tap / TAPS % TAPS, z = tap / (TAPS * TAPS);
    ivec3 at = ivec3(offsets[x].x, offsets[y].y, AXES == 3 ? offsets[z].z : 0);
    float weight = weights[x].x * weights[y].y * (AXES == 3 ? weights[z].z : 1.0);
    bool inside = (at.x | at.y | at.z) >= 0;
    int pixel = inside ? image * size.x * size.y * size.z + at.x + at.y + at.z : 0;
    Value value = readImagesValue(pixel * channels + channel);
    // A pixel without weight is not used, so it may be NaN or infinite.
    total += inside && weight != 0.0 ? weight * value : Value(0.0);
  }
  return any(isNanBits(point)) ? Value(NAN) : total;
}
