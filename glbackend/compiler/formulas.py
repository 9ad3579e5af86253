"""Expressions together with the values that they read, and their substitution into each other."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ..common.views import Chain, join
from ..glsl import MAX_INPUTS
from ..glsl.expression import Apply, Expression, Load, Term, Within, loads_of, renumbered
from .graph import Node, Operand, Value

# These keep compile times and register use down, and a pass's parameters within what GL promises.
_MOST_TERMS = 96
_MOST_INPUTS = 2 * MAX_INPUTS
_MOST_VIEW_AXES = 128

EPILOGUE = ""  # the name of that part of a node; the other parts have their variables' names


class Formula(NamedTuple):
    expression: Expression
    inputs: tuple[Operand, ...]

    @property
    def mixes_lanes(self) -> bool:
        return any(isinstance(term, Apply) and term.mixes_lanes for term in self.expression)

    def reads(self) -> list[tuple[Load, Value]]:
        return [(load, self.inputs[load.operand].value) for load in loads_of(self.expression)]


def parts_of(node: Node) -> dict[str, Formula]:
    """A formula for each of a pass's variables, stored or computed, and one for its epilogue."""
    description = node.description
    stored = description.stored_variables
    parts = {name: Formula((Load(0),), (node.inputs[i],)) for i, name in enumerate(stored)}
    for name, expression in (*description.readers, (EPILOGUE, description.epilogue)):
        if expression:
            parts[name] = Formula(expression, node.inputs[len(stored) :])
    return parts


def formula_of(node: Node) -> Formula:
    """The formula of a map."""
    return Formula(node.description.epilogue, node.inputs)


def with_parts(node: Node, parts: Mapping[str, Formula]) -> Node:
    """The inverse of `parts_of`."""
    stored: list[Operand] = []
    shared: dict[Operand, int] = {}
    expressions: dict[str, Expression] = {}
    body = node.description.body
    for name in (*(body.variable_names if body else ()), EPILOGUE):
        if name not in parts:
            continue
        expression, inputs = parts[name]
        if name != EPILOGUE and expression == (Load(0),):
            stored.append(inputs[0])
            continue
        numbers = {i: shared.setdefault(inputs[i], len(shared)) for i, _ in loads_of(expression)}
        expressions[name] = renumbered(expression, numbers.__getitem__)
    epilogue = expressions.pop(EPILOGUE, ())
    work = replace(node.description, readers=tuple(expressions.items()), epilogue=epilogue)
    return node._replace(work=work, inputs=(*stored, *shared))


def fits_one_pass(node: Node) -> bool:
    terms = [term for expression in node.description.expressions for term in expression]
    views = {view for term in terms if isinstance(term, (Load, Within)) for view in term.views}
    return (
        len(terms) <= _MOST_TERMS
        and len(node.inputs) <= _MOST_INPUTS
        and sum(not value.is_inline for value, _ in node.inputs) <= MAX_INPUTS
        and sum(len(view.axes) for view in views) <= _MOST_VIEW_AXES
    )


def substitute(formula: Formula, producers: Mapping[Value, Formula], views: Chain = ()) -> Formula:
    """Compute the inputs that have `producers`, and see the whole formula through `views`."""
    builder = _Builder()
    return builder.finish(builder.add(formula, views, producers))


class _Builder:
    """Gathers terms, each distinct one once."""

    def __init__(self) -> None:
        self._terms: dict[Term, int] = {}
        self._numbers: dict[Value, int] = {}
        self._inputs: list[Operand] = []

    def add(self, formula: Formula, views: Chain, producers: Mapping[Value, Formula]) -> int:
        """Add a formula's terms, and return the place of its value."""
        places: list[int] = []
        for term in formula.expression:
            if isinstance(term, (Apply, Within)):
                term = term._replace(arguments=tuple(places[i] for i in term.arguments))
            if isinstance(term, (Load, Within)):
                term = term._replace(views=join(views, term.views))
            if isinstance(term, Load):
                places.append(self._load(formula.inputs[term.operand], term.views, producers))
            elif isinstance(term, Within) and term.views[-1].is_all_padding:
                places.append(term.arguments[1])
            elif isinstance(term, Within) and not term.views[-1].is_padded:
                places.append(term.arguments[0])
            else:
                places.append(self._place(term))
        return places[-1]

    def finish(self, result: int) -> Formula:
        """Keep the terms and the inputs that `result` needs."""
        terms, needed = list(self._terms), {result}
        for place in range(result, -1, -1):
            if place in needed and isinstance(term := terms[place], (Apply, Within)):
                needed.update(term.arguments)
        places = {old: new for new, old in enumerate(sorted(needed))}
        used: dict[int, int] = {}
        kept = []
        for term in (terms[place] for place in places):
            if isinstance(term, (Apply, Within)):
                term = term._replace(arguments=tuple(places[i] for i in term.arguments))
            elif isinstance(term, Load):
                term = term._replace(operand=used.setdefault(term.operand, len(used)))
            kept.append(term)
        return Formula(tuple(kept), tuple(self._inputs[number] for number in used))

    def _load(self, operand: Operand, views: Chain, producers: Mapping[Value, Formula]) -> int:
        if all(view.keeps_places and not view.is_padded for view in views):
            views = ()
        if producer := producers.get(operand.value):
            return self.add(producer, views, {})
        if operand.value not in self._numbers:
            self._numbers[operand.value] = len(self._inputs)
            self._inputs.append(operand)
        number = self._numbers[operand.value]
        # A kernel may read just the first elements of a value; the widest reading serves all.
        self._inputs[number] = max(self._inputs[number], operand, key=lambda item: item.size)
        return self._place(Load(number, views))

    def _place(self, term: Term) -> int:
        return self._terms.setdefault(term, len(self._terms))
