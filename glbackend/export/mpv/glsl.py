"""Writes passes as the text of an mpv user shader. No name from a model gets into it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ...common.dtypes import Array
from ...glsl.includes import Source, load, resolve
from ...picture_calls import Refusal
from .passes import HookPass
from .vectors import LANES, Formula, Lane, Operands, Pair, Vector, Weave, WeightedSum

_LIBRARY = "mpv/library.glsl"
_SWIZZLE = "xyzw"
_HUGE = 3e38  # stands for infinity: it is just under the largest float32
_HEADER = (
    "// An mpv user shader, written by glbackend. Play it with: mpv --glsl-shader=FILE VIDEO\n"
)


def library_functions() -> set[str]:
    return set(re.findall(r"^vec4 (\w+)\(", load(_LIBRARY).text, re.MULTILINE))


def shader_text(passes: Sequence[HookPass], *, video: Vector, hook: str, when_larger: bool) -> str:
    textures = {video: "HOOKED"} | {p.vectors[-1]: f"GLB{n}" for n, p in enumerate(passes, 1)}
    blocks = [_HEADER]
    for number, work in enumerate(passes, 1):
        binds, result = work.binds or [video], work.vectors[-1]
        directives = [f"DESC glbackend {number} of {len(passes)}", f"HOOK {hook}"]
        directives += [f"BIND {textures[vector]}" for vector in binds]
        if number < len(passes):  # without COMPONENTS, vo=gpu drops channels that the video lacks
            directives += [f"SAVE {textures[result]}", "COMPONENTS 4"]
        directives += [
            f"WIDTH HOOKED.w {result.scale[1]} *",
            f"HEIGHT HOOKED.h {result.scale[0]} *",
        ]
        if when_larger:  # not MAIN.w, which a LUMA hook cannot see yet
            directives.append("WHEN OUTPUT.w HOOKED.w >")
        body = _Body({vector: textures[vector] for vector in binds}, work.vectors)
        blocks.append("\n".join([*(f"//!{line}" for line in directives), *body.lines(), ""]))
    return "\n".join(blocks)


class _Body:
    """The GLSL of one pass."""

    def __init__(self, textures: dict[Vector, str], vectors: list[Vector]) -> None:
        self._textures, self._vectors = textures, vectors
        self._variables: dict[tuple[Vector, Pair | None], str] = {}
        self._statements: list[str] = []

    def lines(self) -> list[str]:
        for vector in self._vectors:
            if isinstance(vector, Formula):
                arguments = ", ".join(self._gather(operands) for operands in vector.arguments)
                name = self._declare(vector, f"{vector.function}({arguments})")
            elif isinstance(vector, WeightedSum):
                name = self._declare(vector, "vec4(0.0)")
                self._statements += [f"{name} += {term};" for term in self._terms(vector)]
            elif isinstance(vector, Weave):
                name = self._weave(vector)
        statements = [*self._placing(), *self._statements, f"return {name};"]
        # The library's functions that the pass never names are left out.
        names = " ".join(sorted(set(re.findall(r"\b(\w+)\(", "\n".join(statements)))))
        (used,) = resolve((Source("<pass>", f'#include "{_LIBRARY}"\n{names}'),)).parts
        library = [line.text for line in used if line.file != "<pass>"]
        return [*library, "vec4 hook() {", *(f"  {line}" for line in statements), "}"]

    def _placing(self) -> list[str]:
        """`size` is this pass's, and `pixel` is the place in it, in whole numbers."""
        if all(isinstance(vector, Formula) for vector in self._vectors):
            return []
        (first, name), *_ = self._textures.items()  # any texture gives the size, at its own scale
        size, scale = f"{name}_size", self._vectors[-1].scale
        if first.scale != scale:
            size = f"round({size} / {_vec2(first.scale)}) * {_vec2(scale)}"
        return [f"vec2 size = {size};", f"vec2 pixel = floor({name}_pos * size);"]

    def _declare(self, vector: Vector, value: str, phase: Pair | None = None) -> str:
        name = self._variables[vector, phase] = f"v{len(self._variables)}"
        self._statements.append(f"vec4 {name} = {value};")
        return name

    def _read(self, lane: Lane, from_scale: Pair | None) -> str:
        """The variable that holds a vector at this pixel or, for a weave, at the lane's phase."""
        vector, phase = lane.vector, lane.phase if from_scale else None
        if name := self._variables.get((vector, phase)):
            return name
        texture = self._textures[vector]
        if not from_scale:
            return self._declare(vector, f"{texture}_tex({texture}_pos)")
        place = f"videoPixel(pixel, {_vec2(from_scale)})"
        if vector.scale != (1, 1):
            place += f" * {_vec2(vector.scale)} + {_vec2(lane.phase)}"
        offset = f"{place} + 0.5 - {texture}_pos * {texture}_size"
        return self._declare(vector, f"{texture}_texOff({offset})", phase)

    def _gather(self, operands: Operands, from_scale: Pair | None = None) -> str:
        runs: list[list[str]] = []  # a variable and some of its lanes, or a number and nothing
        for item in operands:
            if not isinstance(item, Lane):
                runs.append([_literal(item), ""])
            elif (name := self._read(item, from_scale)) in [run[0] for run in runs[-1:]]:
                runs[-1][1] += _SWIZZLE[item.index]
            else:
                runs.append([name, _SWIZZLE[item.index]])
        parts = [_swizzled(*run) for run in runs]
        if len(parts) == 1:
            return parts[0]
        is_one_number = len(set(parts)) == 1 and not runs[0][1]
        return f"vec4({parts[0] if is_one_number else ', '.join(parts)})"

    def _weave(self, vector: Weave) -> str:
        choices = {at: self._gather(items, vector.scale) for at, items in vector.phases.items()}
        name = self._declare(vector, usual := choices[0, 0])
        self._statements += [
            f"if (phaseOf(pixel, {_vec2(vector.scale)}) == i{_vec2(phase)}) {name} = {value};"
            for phase, value in choices.items()
            if value != usual
        ]
        return name

    def _terms(self, vector: WeightedSum) -> Iterator[str]:
        for tap, matrices in vector.taps.items():
            offset, mask = _vec2(tap), ""
            # mpv's fetches clamp at the edge, so any other kind of padding needs code.
            if tap != (0, 0) and vector.edge == "zero":
                mask = f"isInside(pixel + {offset}, size) * "
            elif tap != (0, 0) and vector.edge != "clamp":
                offset = f"{vector.edge}Place(pixel + {offset}, size) - pixel"
            products = [
                _product(matrix, f"{self._textures[source]}_texOff({offset})")
                for source, matrix in matrices.items()
            ]
            yield mask + "(" + "\n    + ".join(products) + ")"


def _product(matrix: Array, value: str) -> str:
    """Lanes without weights are left out, since they may hold anything."""
    used = np.flatnonzero(matrix.any(axis=1))
    if len(used) == LANES and np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()):
        return f"vec4({_literals(matrix.diagonal())}) * {value}"
    kind = {1: "vec4", LANES: "mat4"}.get(len(used), f"mat{len(used)}x4")
    lanes = "".join(_SWIZZLE[index] for index in used)
    return f"{kind}({_literals(matrix[used].flat)}) * {_swizzled(value, lanes)}"


def _swizzled(value: str, lanes: str) -> str:
    return value if lanes in ("", _SWIZZLE) else f"{value}.{lanes}"


def _vec2(pair: Pair) -> str:
    return f"vec2({pair[1]}, {pair[0]})"


def _literals(values: Iterable[float]) -> str:
    return ", ".join(map(_literal, values))


def _literal(value: float) -> str:
    """The shortest text that gives the same float32. GLSL has none for infinity or NaN."""
    if value != value:
        raise Refusal("a weight or constant is NaN")
    return str(np.float32(min(max(value, -_HUGE), _HUGE)))
