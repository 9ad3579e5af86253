"""Counts what a pass holds while it takes in maps, so that it need be built only once."""

from __future__ import annotations

from collections.abc import Collection

from ...common.views import Chain, View, join
from ...glsl.expression import Apply, Expression, Load, Within
from ...glsl.includes import length_of
from ...glsl.view_code import Lanes, likely_lanes_of
from ..formulas import parts_of, seen_through, within_limits
from ..graph import Node, Operand, Value

# A join reads all its parts for every texel. Reads that fetch each lane apart are slow to run and
# to compile, so past this many, the parts keep their own passes.
_MOST_SCATTERED = 3
_LEAST_SELECTIONS = 3  # fewer are padding, or a small join
# Drivers inline every call, and take more than twice as long over a shader twice as long. A chain
# is cut once it has this many lines; if its steps are alike, its pieces then share one shader.
_LONG_SHADER = 240
# A selection keeps the coordinates of four lanes alive, which takes as many registers as this.
_FETCHES_A_SELECTION, _FEW_FETCHES = 6, 16

Read = tuple[Value, Chain]


class Budget:
    """An upper bound on a pass's size. `reads` are those of values that it does not compute."""

    __slots__ = ("axes", "lines", "reads", "reserved", "selections", "terms")

    def __init__(self) -> None:
        self.reads: set[Read] = set()
        self.selections: list[Chain] = []
        self.terms = 0  # other than loads
        self.lines = 0
        self.axes = 0  # of all the views that it has met, with repeats
        self.reserved = 0  # texture units

    @classmethod
    def of(cls, node: Node) -> Budget:
        budget, work = cls(), node.description
        if work.body is None:
            budget._add(work.epilogue, node.inputs, ())
            return budget
        budget.reserved = len(work.body.variable_names)
        for formula in parts_of(node).values():
            budget._add(*formula, ())
        return budget

    def taking(self, producer: Node, ways: Collection[Chain]) -> Budget | None:
        """The budget once the pass computes `producer` through these views, if it then fits."""
        new = Budget()
        new.reads, new.selections = self.reads.copy(), self.selections.copy()
        new.terms, new.lines, new.reserved = self.terms, self.lines, self.reserved
        new.axes = self.axes
        for views in ways:
            new.reads.discard((producer.output, views))
            new._add(producer.description.epilogue, producer.inputs, views)
        return new if new._fits() and new.may_replace(self) else None

    def may_replace(self, old: Budget) -> bool:
        return not (scattered := self._scattered()) or scattered <= max(
            _MOST_SCATTERED, old._scattered()
        )

    @property
    def is_long(self) -> bool:
        return self.lines >= _LONG_SHADER

    @property
    def is_light(self) -> bool:
        """Whether it suits a device with few registers."""
        fetches = sum(
            likely_lanes_of(views).fetches for value, views in self.reads if not value.is_inline
        )
        return fetches + _FETCHES_A_SELECTION * len(self.selections) <= _FEW_FETCHES

    def _add(self, expression: Expression, inputs: tuple[Operand, ...], views: Chain) -> None:
        for term in expression:
            if type(term) is Load:
                seen = seen_through(views, term.views)
                self.reads.add((inputs[term.operand].value, seen))
                for view in seen:
                    self.axes += len(view.axes)
                continue
            self.terms += 1
            if type(term) is Apply:
                self.lines += length_of(term.function, term.shader)
            elif type(term) is Within:
                self.selections.append(seen := join(views, term.views))
                self.axes += sum([len(view.axes) for view in seen])

    def _fits(self) -> bool:
        reads = self.reserved + len(self.reads)
        if within_limits(self.terms + reads, reads, reads, self.axes):  # even with every repeat
            return True
        values: set[Value] = set()
        views: set[View] = set()
        for value, chain in self.reads:
            values.add(value)
            views.update(chain)
        views.update(*self.selections)
        return within_limits(
            self.terms + len(self.reads),
            self.reserved + len(values),
            self.reserved + sum([not value.is_inline for value in values]),
            sum([len(view.axes) for view in views]),
        )

    def _scattered(self) -> int:
        """How many of a join's reads take a fetch for each lane. Other passes count as none."""
        if len(self.selections) < _LEAST_SELECTIONS:
            return 0
        if sum(views[-1].is_padded for views in self.selections) < _LEAST_SELECTIONS:
            return 0
        return sum(likely_lanes_of(views) is Lanes.ANY for _, views in self.reads)
