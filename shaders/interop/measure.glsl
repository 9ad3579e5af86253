// The size of a host's texture, which OpenGL ES 3.0 tells only to shaders.

uniform sampler2D glb_source;
out ivec4 result;

void main() { result = ivec4(textureSize(glb_source, 0), 0, 0); }
