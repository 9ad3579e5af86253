"""Picture files as arrays of [height, width, channels], and models run on pictures and videos."""

from .filtering import Filter
from .reading import DEFAULT_PICTURE, read_picture
from .writing import to_image, write_picture

__all__ = ["DEFAULT_PICTURE", "Filter", "read_picture", "to_image", "write_picture"]
