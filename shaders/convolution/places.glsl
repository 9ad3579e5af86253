// Places in a volume: (depth, row, column) in x, y and z. Images are volumes of depth 1.

// Peels a place off a flat index, and leaves the rest in `index`.
ivec3 splitPlace(inout int index, ivec3 size) {
  int column = splitIndex(index, size.z);
  int row = splitIndex(index, size.y);
  return ivec3(splitIndex(index, size.x), row, column);
}

// The flat index of a pixel in a batch of volumes.
int pixelAt(int image, ivec3 place, ivec3 size) {
  return ((image * size.x + place.x) * size.y + place.y) * size.z + place.z;
}

// The next place in row-major order. The depth does not wrap around.
ivec3 nextPlace(ivec3 place, ivec3 size) {
  bool rowEnds = place.z + 1 == size.z;
  bool planeEnds = rowEnds && place.y + 1 == size.y;
  return ivec3(place.x + int(planeEnds), planeEnds ? 0 : place.y + int(rowEnds),
               rowEnds ? 0 : place.z + 1);
}

bool isWithin(int coordinate, int extent) { return uint(coordinate) < uint(extent); }

// The width of the row that `place` is in, or 0 if that row lies outside the volume.
int widthAt(ivec3 place, ivec3 size) {
  return isWithin(place.x, size.x) && isWithin(place.y, size.y) ? size.z : 0;
}
