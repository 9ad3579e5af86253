"""Finds the user's line on the stack, so that a warning points at code that they can change."""

from __future__ import annotations

import sys
import warnings
from types import FrameType

_PACKAGE = __name__.partition(".")[0]
_GO_BETWEENS = {_PACKAGE, "numpy", *sys.stdlib_module_names}
_OPS = (f"{_PACKAGE}.ops", f"{_PACKAGE}.numpy")
_OP_WRAPPERS = tuple(f"{package}.base" for package in _OPS)


def warn_user(message: str, category: type[Warning]) -> None:
    """Warn at the innermost line that is not in this library, NumPy or the standard library."""
    frame, level = sys._getframe(), 1
    while frame.f_back and is_go_between(frame.f_globals.get("__name__")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def calling_op() -> str | None:
    """Name the op that the user's code called to get here, if it called one."""
    frame: FrameType | None = sys._getframe()
    name = None
    while frame and is_go_between(frame.f_globals.get("__name__")):
        module = frame.f_globals["__name__"]
        if module.startswith(_OPS) and module not in _OP_WRAPPERS:
            name = frame.f_code.co_name
        frame = frame.f_back
    return name


def is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] == _PACKAGE


def is_go_between(module: str | None) -> bool:
    """Whether `module` is part of this library, NumPy or the standard library."""
    return str(module).partition(".")[0] in _GO_BETWEENS
