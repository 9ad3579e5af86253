// What an export's passes to and from pictures know about their tensor.

uniform ivec4 glb_parameters[4];
uniform vec2 glb_range;  // the values of black and white

#define EXTENT glb_parameters[0].xy  // width and height, in pixels
#define CHANNELS glb_parameters[0].z
#define TEXTURE_WIDTH glb_parameters[0].w
#define PIXEL_STRIDE glb_parameters[1].x
#define CHANNEL_STRIDE glb_parameters[1].y
#define CROPS (glb_parameters[1].z != 0)  // a picture is cut to shape, and not stretched
#define MEAN intBitsToFloat(glb_parameters[2])
#define DEVIATION intBitsToFloat(glb_parameters[3])
