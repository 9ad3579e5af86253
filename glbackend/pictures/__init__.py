"""Picture files as arrays of [height, width, channels], and models run on pictures and videos."""

from .reading import DEFAULT_PICTURE, read_picture
from .writing import to_image, write_picture

__all__ = ["DEFAULT_PICTURE", "read_picture", "to_image", "write_picture"]
