"""The memory behind tensors. Reshaped tensors share one storage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..device.textures import Buffer, Texture
from ..dtypes import Array
from ..errors import CaptureError

if TYPE_CHECKING:
    from .backends import Backend


class Storage:
    """Written once. Without `buffer` or `strings`, it stands for a value that jit will compute."""

    __slots__ = ("backend", "buffer", "strings")

    def __init__(
        self, backend: Backend, buffer: Buffer | None = None, strings: Array | None = None
    ) -> None:
        self.buffer = buffer
        self.backend = backend
        self.strings = strings

    def require_buffer(self) -> Buffer:
        if self.buffer is None:
            raise CaptureError(
                "this tensor has no value, because it escaped from the jit function that made it: "
                "it was kept in a variable or an object, or handed to another thread. Return it "
                "instead, alone or in a list, dict, dataclass or class given to register_tree"
            )
        return self.buffer

    def __del__(self, texture_type: type[Texture] = Texture) -> None:
        # This runs on any thread, even during shutdown, so it only queues.
        try:
            if isinstance(self.buffer, texture_type):
                self.backend.returned.append(self.buffer)
        except AttributeError:  # an interrupt cut __init__ short
            pass
