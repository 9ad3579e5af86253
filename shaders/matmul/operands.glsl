// Where the operands of a product lie. Offsets and strides count texels.
//
// A step of a sum takes four channels: one texel of a row of `left`, and four rows of `right`.
// A row of `left` has `channel_texels`, and one of `right` has `column_texels`. If TRANSPOSED,
// `right` is stored with its columns as rows. The matrices form a `stack` of three axes.
//
// If CONVOLVES, `left` is a batch of volumes, and the steps go through all the channels of each
// of the filter's taps in turn.

#include "convolution/places.glsl"

int offsetOf(ivec3 place, ivec3 steps) {
  return place.x * steps.x + place.y * steps.y + place.z * steps.z;
}
