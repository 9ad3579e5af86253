"""Writes the GLSL that reads a texel through views, with the fewest fetches that they allow."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum
from functools import lru_cache
from itertools import pairwise

from ..common.templates import hinted
from ..common.views import Chain, View
from .parameters import Parameter, sizes


class Lanes(Enum):
    """Where the four elements of a texel come from."""

    TEXEL = "one texel, in order"
    SPLAT = "one element"
    FIRST = "anywhere in the first texel"
    RUN = "four consecutive elements"
    PAIR = "anywhere in two texels"
    ANY = "anywhere"

    @property
    def fetches(self) -> int:
        return 4 if self is Lanes.ANY else 2 if self in (Lanes.RUN, Lanes.PAIR) else 1


def division_for(count: int) -> str:
    """The cheapest GLSL function that divides indices below `count` exactly."""
    return "glb_divideSmall" if count <= 2**20 else "divideIndex"


@lru_cache(maxsize=4096)
def lanes_of(views: Chain) -> Lanes:
    *outer, last = [_lanes_of(view) for view in views] or [Lanes.TEXEL]
    if all(lanes is Lanes.TEXEL for lanes in outer):
        return last
    return Lanes.SPLAT if not any(axis.stride for axis in views[-1].axes) else Lanes.ANY


@lru_cache(maxsize=4096)
def likely_lanes_of(views: Chain) -> Lanes:
    """For judging a cost, where `views` may hold symbols. It adds no guards."""
    return lanes_of(hinted(views))


def _lanes_of(view: View) -> Lanes:
    *outer, last = view.axes
    if view.keeps_places:
        return Lanes.TEXEL
    if not any(axis.stride for axis in view.axes):
        return Lanes.SPLAT
    if _has_whole_texels(view) and last.stride in (0, 1):
        is_aligned = not view.origin % 4 and not any(axis.stride % 4 for axis in outer)
        return Lanes.SPLAT if not last.stride else Lanes.TEXEL if is_aligned else Lanes.RUN
    if view.offset + sum(max(axis.stride, 0) * (axis.inside - 1) for axis in view.axes) < 4:
        return Lanes.FIRST
    is_dense = all(a.stride == b.stride * b.inside for a, b in pairwise(view.axes))
    # Either a texel meets only two elements, or its elements are neighbours in the source.
    if (not last.stride and last.extent > 2) or (abs(last.stride) == 1 and is_dense):
        return Lanes.PAIR
    return Lanes.ANY


def _has_whole_texels(view: View) -> bool:
    """Whether no texel straddles two rows."""
    return len(view.axes) == 1 or view.axes[-1].extent % 4 == 0


class ViewWriter:
    """Writes the statements of one GLSL function, each once, and gathers their parameters.

    `index` is the GLSL for a flat index: an int for a texel's first lane, or an ivec4 for all.
    """

    def __init__(self, prefix: str, *, any_size: bool = False) -> None:
        """With `any_size`, the code is a little slower, but the same for small and large views."""
        self._any_size = any_size
        self.statements: list[str] = []
        self.parameters: list[Parameter] = []
        self._prefix = prefix
        self._names: dict[Hashable, str] = {}

    def read(self, reader: str, kind: str, views: Chain, texel: str) -> str:
        """Return the value of a texel. `reader` starts the names of the source's accessors."""
        lanes = lanes_of(views)
        if lanes in (Lanes.TEXEL, Lanes.SPLAT, Lanes.RUN):
            first = self._follow(views, f"4 * {texel}", "int")
            if lanes is Lanes.TEXEL:
                return f"{reader}Texel({first} >> 2)"
            return f"{kind}({reader}({first}))" if lanes is Lanes.SPLAT else f"{reader}Run({first})"
        indices = self._follow(views, f"laneIndices({texel})", "ivec4")
        if lanes is Lanes.FIRST:
            return f"glb_pick({reader}Texel(0), {indices})"
        if lanes is Lanes.ANY:
            return f"{reader}Lanes({indices})"
        ends = self._let("ivec2", f"glb_endTexels({indices}, {self.padding(views, texel)})")
        return (
            f"glb_pickPair({reader}Texel({ends}.x), {reader}Texel({ends}.y), {indices}, {ends}.x)"
        )

    def padding(self, views: Chain, texel: str) -> str:
        """Return an ivec4 that is negative in the lanes where the last view is padding."""
        *outer, view = views
        if not view.is_padded:
            return "ivec4(0)"
        is_one_row = lanes_of(tuple(outer)) is Lanes.TEXEL and _has_whole_texels(view)
        kind, start = ("int", f"4 * {texel}") if is_one_row else ("ivec4", f"laneIndices({texel})")
        coordinates = self._coordinates(view, self._follow(tuple(outer), start, kind), kind)
        if is_one_row:
            coordinates[-1] += " + ivec4(0, 1, 2, 3)"
        tests = [
            f"glb_outside({coordinate}, {self._sizes(view, place, 'range', axis.start, axis.stop)})"
            for place, (axis, coordinate) in enumerate(zip(view.axes, coordinates, strict=True))
            if axis.is_padded
        ]
        return self._let("ivec4", f"ivec4({' | '.join(tests)})")

    def _follow(self, views: Chain, index: str, kind: str) -> str:
        for view in views:
            if view.keeps_places:
                continue
            # A shader's sums wrap around, so an origin far out in the padding may too.
            terms = [self._sizes(view, 0, "origin", (view.origin + 2**31) % 2**32 - 2**31)]
            coordinates = self._coordinates(view, index, kind)
            terms += [
                f"{coordinate} * {self._sizes(view, place, 'stride', axis.stride)}"
                for place, (axis, coordinate) in enumerate(zip(view.axes, coordinates, strict=True))
                if axis.stride
            ]
            index = self._let(kind, f"{kind}({' + '.join(terms)})")
        return index

    def _coordinates(self, view: View, index: str, kind: str) -> list[str]:
        coordinates = []
        divide = "divideIndex" if self._any_size else division_for(view.size)
        for place in range(len(view.axes) - 1, 0, -1):
            extent = self._sizes(view, place, "extent", view.axes[place].extent)
            whole, index = index, self._let(kind, f"{divide}({index}, {extent})")
            coordinates.append(self._let(kind, f"{whole} - {index} * {extent}"))
        return [index, *coordinates[::-1]]

    def _let(self, kind: str, value: str) -> str:
        if value not in self._names:
            self._names[value] = name = f"at{len(self.statements)}"
            self.statements.append(f"{kind} {name} = {value};")
        return self._names[value]

    def _sizes(self, view: View, place: int, role: str, *values: int) -> str:
        key = role, place, view
        if key not in self._names:
            self._names[key] = name = f"{self._prefix}_{role}{len(self.parameters)}"
            self.parameters.append(sizes(name, values))
        return self._names[key]
