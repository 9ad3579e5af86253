"""The library's exceptions."""

import difflib
import re
from collections.abc import Iterable

# Control codes, marks that reorder or break a line, and halves of a character.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape what a terminal would act on, for text that came from a file."""
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def suggestion(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest known one, if any is close."""
    return "".join(f"; try {close!r}" for close in difflib.get_close_matches(str(name), known, 1))


class GLBackendError(Exception):
    """Base of every error that glbackend raises on purpose."""

    def __str__(self) -> str:
        # Any message may quote a name from a model's file.
        return "\n".join(map(printable, super().__str__().expandtabs(4).split("\n")))


class ArgumentError(GLBackendError, ValueError):
    """A shape, axis, attr or value that the operation cannot take."""


class AxisError(ArgumentError, IndexError):
    """An axis that the tensor does not have. As in NumPy, it is an IndexError too."""


class DTypeError(GLBackendError, TypeError):
    """A dtype, or a Python type, that the operation cannot take."""


class DeviceError(GLBackendError, RuntimeError):
    """No usable driver, the wrong context or process, or a failure reported by OpenGL."""


class OutOfMemoryError(DeviceError, MemoryError):
    """A texture could not be allocated even with the pool emptied, or the host's memory ran out."""


class LimitError(ArgumentError):
    """The request is past a documented limit of the library or the device."""


class ShaderError(GLBackendError):
    """A program's GLSL could not be assembled or compiled."""


class GradientError(GLBackendError):
    """A gradient is missing, or does not fit its input."""


class CaptureError(GLBackendError):
    """Something that `jit` cannot replay happened while it was capturing."""


class ModelError(GLBackendError, ValueError):
    """A model's files are missing, malformed, unsafe, or ask for something unsupported."""


class GradientWarning(UserWarning):
    """A tensor that is being differentiated became a constant, so the gradient may be wrong."""


class CaptureWarning(UserWarning):
    """A `jit` function keeps being captured again, because an argument keeps changing."""
