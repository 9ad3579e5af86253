// TF.js's dialect, for programs that compute one element in `main`.

Scalar glb_element;

// TF.js rounds what it reads back from an integer output.
void setOutput(float value) { glb_element = Scalar(INTEGER_OUTPUT == 1 ? roundEven(value) : value); }
void setOutput(int value) { glb_element = Scalar(value); }

int getOutputIndex() { return glb_outputIndex; }

// The remainder of truncating division. Magnitudes, since drivers disagree on negative operands.
int imod(int x, int y) { return sign(x) * int(glb_magnitude(x) % glb_magnitude(y)); }

// Division that rounds down when `direction`, the sign of the quotient, is negative.
int idiv(int a, int b, float direction) {
  int quotient = sign(a) * sign(b) * int(glb_magnitude(a) / glb_magnitude(b));
  return direction < 0.0 && imod(a, b) != 0 ? quotient - 1 : quotient;
}

// A number in [0, 1) that depends on the seed and on the element being computed.
float random(float seed) {
  uint bits = uint(glb_outputIndex) * 0x9e3779b9u + floatBitsToUint(seed);
  bits = (bits ^ (bits >> 16)) * 0x85ebca6bu;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35u;
  return float((bits ^ (bits >> 16)) >> 8) / 16777216.0;
}

int glb_round(float value) { return int(floor(value + 0.5)); }
ivec2 glb_round(vec2 value) { return ivec2(floor(value + 0.5)); }
ivec3 glb_round(vec3 value) { return ivec3(floor(value + 0.5)); }
ivec4 glb_round(vec4 value) { return ivec4(floor(value + 0.5)); }

#define round(value) glb_round(value)
#define isnan(value) isNanBits(value)

// Ordinary names in WebGL, but keywords in GLSL 430.
#define buffer glb_buffer
#define shared glb_shared
#define precise glb_precise

#define main glb_computeElement
