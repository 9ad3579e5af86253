"""Writes passes as the text of an mpv user shader. No name from a model gets into it."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...common.dtypes import Array
from ...glsl.includes import Source, load, resolve
from ...tiling.tracing import Refusal
from .passes import HookPass
from .places import Places, size_directive
from .routes import HERE, joined
from .vectors import LANES, LaneFunction, Read, Remainder, Uniform, Vector, WeightedSum

_LIBRARY = "mpv/library.glsl"
_SWIZZLE = "xyzw"
_HUGE = 3e38  # stands for infinity: it is just under the largest float32
_HEADER = (
    "// An mpv user shader, written by glbackend. Play it with: mpv --glsl-shader=FILE VIDEO\n"
)


class _Home(NamedTuple):
    """Where a saved vector lies."""

    texture: str
    shelf: int = 0
    is_alone: bool = True


@cache
def library_functions() -> dict[str, list[str]]:
    """The names of each elementwise function's parameters."""
    found = re.findall(r"^vec4 (op\w+)\((.*?)\)", load(_LIBRARY).text, re.MULTILINE)
    return {name: re.findall(r"vec4 (\w+)", parameters) for name, parameters in found}


def shader_text(
    passes: Sequence[HookPass], *, video: Vector, upright: Vector, hook: str, when_larger: bool
) -> str:
    homes = {video: _Home("HOOKED")}
    blocks = [_HEADER]
    for number, (work, name) in enumerate(zip(passes, _names(passes, upright), strict=True), 1):
        # Until the upright copy is drawn, passes only read the video at their own place.
        ruler = homes.get(upright, homes[video]).texture
        body = _pass_body(work, homes, ruler)
        binds = dict.fromkeys(re.findall(r"\b(HOOKED|GLB\d+)_", "\n".join(body)) or [ruler])
        directives = [f"DESC glbackend {number} of {len(passes)}", f"HOOK {hook}"]
        directives += [f"BIND {texture}" for texture in binds]
        if number < len(passes):  # without COMPONENTS, vo=gpu drops channels that the video lacks
            directives += [f"SAVE {name}", "COMPONENTS 4"]
        (rows, columns), shelves = work.saves[0].extent, len(work.shelves)
        directives.append(f"WIDTH {size_directive(columns, 'HOOKED.w')}")
        directives.append(f"HEIGHT {size_directive(rows, 'HOOKED.h', shelves)}")
        if when_larger:  # not MAIN.w, which a LUMA hook cannot see yet
            directives.append("WHEN OUTPUT.w HOOKED.w >")
        blocks.append("\n".join([*(f"//!{line}" for line in directives), *body, ""]))
        homes.update((v, _Home(name, shelf, shelves == 1)) for shelf, v in enumerate(work.saves))
    return "\n".join(blocks)


def _names(passes: Sequence[HookPass], upright: Vector) -> Iterator[str]:
    """A name for each pass's texture. It is used again once no later pass reads the texture."""
    last_read = {vector: place for place, work in enumerate(passes) for vector in work.reads}
    last_read[upright] = len(passes)
    taken_until: dict[int, int] = defaultdict(lambda: -1)
    for place, work in enumerate(passes):
        number = next(n for n in itertools.count(1) if taken_until[n] < place)
        taken_until[number] = max(last_read.get(vector, place) for vector in work.saves)
        yield f"GLB{number}"


def _pass_body(work: HookPass, homes: dict[Vector, _Home], ruler: str) -> list[str]:
    places = Places(work.saves[0].extent, len(work.shelves), ruler)
    statements = []
    for number, vectors in enumerate(work.shelves):
        shelf = _Shelf(homes, places, vectors).statements
        if number < len(work.shelves) - 1:
            shelf = [f"if (shelf == {number}) {{", *(f"  {line}" for line in shelf), "}"]
        statements += shelf
    statements = [*places.statements, *statements]
    # The library's functions that the pass never names are left out.
    names = " ".join(sorted(set(re.findall(r"\b(\w+)\(", "\n".join(statements)))))
    (used,) = resolve((Source("<pass>", f'#include "{_LIBRARY}"\n{names}'),)).parts
    library = [line.text for line in used if line.file != "<pass>"]
    return [*library, "vec4 hook() {", *(f"  {line}" for line in statements), "}"]


class _Shelf:
    """The statements that compute some vectors, and return the last."""

    def __init__(self, homes: dict[Vector, _Home], places: Places, vectors: list[Vector]) -> None:
        self._homes, self._places = homes, places
        self._variables: dict[Read, str] = {}
        self.statements: list[str] = []
        for vector in vectors:
            if isinstance(vector, LaneFunction):
                arguments = ", ".join(self._gather(vector, lanes) for lanes in vector.arguments)
                self._declare(Read(vector), f"{vector.function}({arguments})")
            elif isinstance(vector, WeightedSum):
                start = self._read(Read(vector.partial_sum)) if vector.partial_sum else "vec4(0.0)"
                name = self._declare(Read(vector), start)
                self.statements += [f"{name} += {term};" for term in self._terms(vector)]
            elif isinstance(vector, Remainder):
                self._declare(Read(vector), f"vec4({places.remainders(vector.taps[0])}, 0.0, 0.0)")
        self.statements.append(f"return {self._variables[Read(vectors[-1])]};")

    def _declare(self, read: Read, value: str) -> str:
        name = self._variables[read] = f"v{len(self._variables)}"
        self.statements.append(f"vec4 {name} = {value};")
        return name

    def _read(self, read: Read) -> str:
        return self._variables.get(read) or self._declare(read, "".join(self._fetch(read)))

    def _fetch(self, read: Read) -> tuple[str, str]:
        """The factors that make it 0 in zero padding, and the value elsewhere."""
        vector, route = read
        row, column, mask = self._places.follow(route) if route != HERE else ("", "", "")
        if isinstance(vector, Uniform):
            return mask, f"vec4({_literal(vector.value)})"
        texture, shelf, is_alone = self._homes[vector]
        if route == HERE:
            if is_alone and self._places.are_those_of(vector.extent):
                return "", f"{texture}_tex({texture}_pos)"
            row, column, _ = self._places.follow(route)
        if shelf:
            row += f" + {shelf} * {self._places.number(vector.extent[0], 0)}"
        return mask, f"{texture}_tex(centre({column}, {row}) * {texture}_pt)"

    def _gather(self, vector: LaneFunction, lanes: Iterable[tuple[int, int] | float]) -> str:
        runs: list[list[str]] = []  # a variable and some of its lanes, or a number and nothing
        for item in lanes:
            if not isinstance(item, tuple):
                runs.append([_literal(item), ""])
            elif (name := self._read(vector.reads[item[0]])) in [run[0] for run in runs[-1:]]:
                runs[-1][1] += _SWIZZLE[item[1]]
            else:
                runs.append([name, _SWIZZLE[item[1]]])
        parts = [_swizzled(*run) for run in runs]
        if len(parts) == 1:
            return parts[0]
        is_one_number = len(set(parts)) == 1 and not runs[0][1]
        return f"vec4({parts[0] if is_one_number else ', '.join(parts)})"

    def _terms(self, vector: WeightedSum) -> Iterator[str]:
        for tap, matrices in zip(vector.taps, vector.weights, strict=True):
            products = defaultdict(list)
            for (source, route), matrix in zip(vector.reads, matrices, strict=True):
                if matrix.any():
                    mask, value = self._fetch(Read(source, joined(route, tap)))
                    products[mask].append(_product(matrix, value))
            for mask, terms in products.items():
                yield mask + "(" + "\n    + ".join(terms) + ")"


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


def _literals(values: Iterable[float]) -> str:
    return ", ".join(map(_literal, values))


def _literal(value: float) -> str:
    """The shortest text that gives the same float32. GLSL has none for infinity or NaN."""
    if value != value:
        raise Refusal("a weight or constant is NaN")
    return str(np.float32(min(max(value, -_HUGE), _HUGE)))
