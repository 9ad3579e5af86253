"""Elementwise expressions: a pass of their own, or part of another program's reads or result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..common.dtypes import DType
from ..common.views import Chain, View


class Load(NamedTuple):
    """Reads one of the pass's operands through `views`. Where they are padding, it gives junk."""

    operand: int
    views: Chain = ()

    @property
    def keeps_places(self) -> bool:
        return all(view.keeps_places for view in self.views)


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


def move_expression(view: View, fill_bits: int, dtype: DType) -> Expression:
    """Read operand 0 through `view`, with the value `fill_bits` as padding."""
    if not view.is_padded:
        return (Load(0, (view,)),)
    return Load(0, (view,)), Constant(fill_bits, dtype), Within((view,), (0, 1))


def loads_of(expression: Expression) -> Iterator[Load]:
    return (term for term in expression if isinstance(term, Load))


def renumbered(expression: Expression, operand: Callable[[int], int]) -> Expression:
    """The same expression, with `operand(i)` in the place of each operand `i`."""
    return tuple(
        term._replace(operand=operand(term.operand)) if isinstance(term, Load) else term
        for term in expression
    )
