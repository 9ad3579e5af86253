"""Time and passes per kernel, and each pass with its shapes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from ..common.shapes import Shape
from .state import state


@dataclass
class KernelTime:
    passes: int = 0
    seconds: float = 0.0


class PassTime(NamedTuple):
    kernel: str
    input_shapes: list[Shape]
    output_shape: Shape
    seconds: float = 0.0


@dataclass
class Profile:
    """`kernels` maps names to their passes and seconds, and `timeline` lists every pass.

    It prints as a table of the kernels, slowest first, and then one of the passes and their shapes.
    """

    kernels: dict[str, KernelTime] = field(default_factory=dict)
    timeline: list[PassTime] = field(default_factory=list)

    def add(self, timed: PassTime) -> None:
        self.timeline.append(timed)
        entry = self.kernels.setdefault(timed.kernel, KernelTime())
        entry.passes += 1
        entry.seconds += timed.seconds

    @property
    def passes(self) -> int:
        return sum(entry.passes for entry in self.kernels.values())

    @property
    def seconds(self) -> float:
        return sum(entry.seconds for entry in self.kernels.values())

    def __str__(self) -> str:
        rows = sorted(self.kernels.items(), key=lambda row: -row[1].seconds)
        rows.append(("total", KernelTime(self.passes, self.seconds)))
        width = max(len("kernel"), *(len(name) for name, _ in rows))
        lines = [f"{'kernel':<{width}}  passes        ms  share"]
        for name, entry in rows:
            share = entry.seconds / (self.seconds or 1)
            lines.append(f"{name:<{width}}{entry.passes:8}{entry.seconds * 1e3:10.2f}{share:7.0%}")
        lines += ["", f"{'pass':<{width}}        ms  shapes"]
        for kernel, inputs, output, seconds in self.timeline:
            shapes = f"{', '.join(map(str, inputs))} -> {output}"
            lines.append(f"{kernel:<{width}}{seconds * 1e3:10.2f}  {shapes}")
        return "\n".join(lines)


@contextmanager
def profile() -> Iterator[Profile]:
    """Time this thread's passes: `with profile() as p: ...`, then `print(p)`.

    It waits for the GPU around every pass, so the block runs slower than usual. A program's
    first pass includes the driver's compiling: run the code once beforehand.
    """
    result, outer = Profile(), state.profile
    try:
        state.profile = result
        yield result
    finally:
        state.profile = outer
