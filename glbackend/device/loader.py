"""What moderngl needs of a context that it did not make."""

from __future__ import annotations

import ctypes
from typing import Any

from . import es
from .binding import Binding
from .queries import query_version


class Loader:
    """Finds a context's functions. Create it while `binding` is current."""

    def __init__(self, binding: Binding) -> None:
        self.binding = binding
        self._stand_ins: dict[str, Any] = {}
        self.version = query_version(self.load)
        if self.version.dialect == "es":
            self._stand_ins = es.stand_ins(self.load, self.version.number)

    def load_opengl_function(self, name: str) -> int:
        if name in self._stand_ins:
            return ctypes.cast(self._stand_ins[name], ctypes.c_void_p).value or 0
        return self.binding.system.address_of(name) or 0

    def load(self, name: str, *arguments: Any, result: Any = None) -> Any:
        return ctypes.CFUNCTYPE(result, *arguments)(self.load_opengl_function(name))

    def release(self) -> None:
        """The context is its toolkit's to destroy."""

    def __enter__(self) -> None:
        """And its toolkit's to make current."""

    def __exit__(self, *_: Any) -> None:
        pass
