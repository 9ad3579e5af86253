"""Elementwise expressions: a pass of their own, or part of another program's reads or result."""

from __future__ import annotations

from typing import NamedTuple

from ..common.dtypes import DType
from ..common.packing import Packing
from ..common.views import Chain, View


class Load(NamedTuple):
    """Reads one of the pass's operands through `views`. Where they are padding, it gives junk.

    With `packing`, the elements are the narrow integers that the operand's int32 words hold.
    """

    operand: int
    views: Chain = ()
    packing: Packing | None = None

    @property
    def keeps_places(self) -> bool:
        return not self.views or all(view.keeps_places for view in self.views)

    @property
    def repeats(self) -> bool:
        return any(view.repeats for view in self.views)


class Head(NamedTuple):
    """The result of the program that the expression follows."""

    dtype: DType


class Constant(NamedTuple):
    bits: int
    dtype: DType


class Apply(NamedTuple):
    """Calls a function over texels, defined in the file `shader`, on earlier terms."""

    function: str
    shader: str
    arguments: tuple[int, ...]
    dtype: DType
    mixes_lanes: bool = False  # as complex arithmetic does, so that no view may come after it


class Within(NamedTuple):
    """The second of two earlier terms where the last of `views` is padding, and else the first."""

    views: Chain
    arguments: tuple[int, ...]


Term = Load | Head | Constant | Apply | Within
Expression = tuple[Term, ...]  # its value is that of the last term


class Move(NamedTuple):
    """A copy through `view`, whose padding gets the value with the bits `fill_bits`."""

    view: View
    fill_bits: int = 0

    def expression(self, dtype: DType) -> Expression:
        views = (self.view,)
        if not self.view.is_padded:
            return (Load(0, views),)
        return Load(0, views), Constant(self.fill_bits, dtype), Within(views, (0, 1))


def move_in(expression: Expression) -> Move | None:
    """The move that has this expression, if there is one."""
    if len(expression) > 3 or type(expression[-1]) is Apply:
        return None
    match expression:
        case (Load(0, (view,), None),) if not view.is_padded:
            return Move(view)
        case (Load(0, (view,), None), Constant(bits), Within((tested,), (0, 1))) if tested == view:
            return Move(view, bits)
    return None


def loads_of(expression: Expression) -> list[Load]:
    return [term for term in expression if type(term) is Load]
