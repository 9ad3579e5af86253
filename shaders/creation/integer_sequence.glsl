// Evenly spaced integers. A product may wrap around; the sum then wraps back.

Texel computeTexel(int texel) { return first + laneIndices(texel) * stride; }
