"""The library's exceptions."""

import difflib
import re
from collections.abc import Iterable
from typing import ClassVar

# Control codes, marks that reorder or break a line, and halves of a character.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

ON_PURPOSE = "If a constant is what you mean, pass it through stop_gradient first"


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

    def blame(self, name: str) -> None:
        """Name the op or kernel in which this happened. The outermost one has the last word."""
        cause = self.__dict__.setdefault("cause", str(self))
        self.args = (f"{name}: {cause}",)

    def locate(self, where: str) -> None:
        """Name the part of a model in which this happened."""
        self.args = (f"{where}: {self}",)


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
    """Something that cannot be replayed happened while `jit`, `vmap` or a loop was tracing."""


class ModelError(GLBackendError, ValueError):
    """A model's files are missing, malformed, unsafe, or ask for something unsupported."""


class CaptureWarning(UserWarning):
    """A `jit` function keeps being captured again, because an argument keeps changing."""


class LostGradientError(GradientError):
    """A tensor that is being differentiated was about to become a plain number or array."""

    def __init__(self, how: str) -> None:
        super().__init__(
            f"a tensor that is being differentiated was handed to {how}, so the gradient would "
            "leave out whatever is computed from that. Use glbackend's ops on the tensor itself. "
            f"{ON_PURPOSE}, or call its numpy() or item()"
        )

    def blame(self, name: str) -> None:
        self.args = (
            f"{name}: got a tensor that is being differentiated where it takes a plain number or "
            f"array, which has no gradient. {ON_PURPOSE}",
        )

    def __reduce__(self) -> tuple[type[GradientError], tuple[object, ...]]:
        return GradientError, self.args


class ReadbackError(CaptureError):
    """A function that is being traced asked for a value. `cause` says what for."""

    _RETURN_IT = "Return the tensor, and read it outside"
    _ADVICE: ClassVar[dict[str, str]] = {
        "bool()": "For `if`, `while`, `and` or `or` on a tensor, use `cond` or `while_loop`, "
        "compute both sides and choose with `where`, or pass the condition as a Python value",
        "an index": "Pass sizes and counts as Python ints, and index tensors rather than lists",
        "NumPy": "Use glbackend.numpy or glbackend's ops in place of NumPy's functions",
        "float()": f"Use glbackend's ops in place of `math`. {_RETURN_IT} if you need the number",
    }

    def __init__(self, transform: str, how: str) -> None:
        self._transform, self._is_final = transform, False
        advice = self._ADVICE.get(how, self._RETURN_IT)
        self.explain(f"a tensor's value is needed for {how}", advice)

    def explain(self, cause: str, advice: str, *, is_final: bool = False) -> None:
        if not self._is_final:
            self.cause, self._is_final = cause, is_final
            message = f"{cause}, but a {self._transform} function cannot read tensors back."
            self.args = (f"{message} {advice}",)

    def blame(self, name: str) -> None:
        cause = f"{name} needs a tensor's value on the CPU, for a size or another setting"
        self.explain(cause, "Give it a Python number or list there, or call it outside")

    def locate(self, where: str) -> None:
        super().locate(where)
        self.cause, self._is_final = f"{where}: {self.cause}", True

    def blame_host_kernel(self, name: str) -> None:
        cause = f"{name} is a host kernel, which computes on the CPU"
        self.explain(cause, "Call it outside, between two jit functions", is_final=True)

    def __reduce__(self) -> tuple[type[CaptureError], tuple[object, ...]]:
        return CaptureError, self.args


# The errors whose messages name the op or kernel that the user called.
BLAMED = (ArgumentError, DTypeError, LostGradientError, ReadbackError)
