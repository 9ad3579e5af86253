"""Computing inside the caller's own OpenGL context, with textures and buffers in and out."""

from .buffers import from_buffer, to_buffer
from .contexts import AttachedBackend, attach, detach
from .pixels import to_pixels
from .textures import from_texture, picture_shape, to_texture

__all__ = [
    "AttachedBackend",
    "attach",
    "detach",
    "from_buffer",
    "from_texture",
    "picture_shape",
    "to_buffer",
    "to_pixels",
    "to_texture",
]
