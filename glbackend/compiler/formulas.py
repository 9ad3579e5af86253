"""Expressions together with the values that they read, and their substitution into each other."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..common.views import Chain, join
from ..glsl import MAX_INPUTS, Description
from ..glsl.expression import Apply, Expression, Load, Term, Within, loads_of
from .graph import Node, Operand, Value

# These keep compile times and register use down, and a pass's parameters within what GL promises.
_MOST_TERMS = 96
_MOST_INPUTS = 2 * MAX_INPUTS
_MOST_VIEW_AXES = 128

EPILOGUE = ""  # the name of that part of a node; the other parts have their variables' names
_AS_STORED = (Load(0),)


class Formula(NamedTuple):
    expression: Expression
    inputs: tuple[Operand, ...]

    @property
    def mixes_lanes(self) -> bool:
        return any(type(term) is Apply and term.mixes_lanes for term in self.expression)

    def reads(self) -> list[tuple[Load, Value]]:
        return [(load, self.inputs[load.operand].value) for load in loads_of(self.expression)]


def parts_of(node: Node) -> dict[str, Formula]:
    """A formula for each of a pass's variables, stored or computed, and one for its epilogue."""
    description = node.description
    stored = description.stored_variables
    parts = {name: Formula(_AS_STORED, (node.inputs[i],)) for i, name in enumerate(stored)}
    for name, expression in (*description.readers, (EPILOGUE, description.epilogue)):
        if expression:
            parts[name] = Formula(expression, node.inputs[len(stored) :])
    return parts


def formula_of(node: Node) -> Formula:
    """The formula of a map."""
    return Formula(node.description.epilogue, node.inputs)


def with_parts(node: Node, parts: Mapping[str, Formula], kernels: tuple[str, ...]) -> Node:
    """The inverse of `parts_of`. A map's formula must read all its inputs, as a new one does."""
    old = node.description
    if old.body is None:
        expression, inputs = parts[EPILOGUE]
        work = Description(old.name, old.output_shape, None, (), expression)
        return Node(work, inputs, node.output, kernels)
    stored: list[Operand] = []
    shared = _Inputs()
    expressions: dict[str, Expression] = {}
    for name in (*old.body.variable_names, EPILOGUE):
        if name not in parts:
            continue
        expression, inputs = parts[name]
        if name != EPILOGUE and expression == _AS_STORED:
            stored.append(inputs[0])
            continue
        expressions[name] = tuple(
            [
                Load(shared.number(inputs[term.operand]), term.views, term.packing)
                if type(term) is Load
                else term
                for term in expression
            ]
        )
    epilogue = expressions.pop(EPILOGUE, ())
    work = Description(old.name, old.output_shape, old.body, tuple(expressions.items()), epilogue)
    return Node(work, (*stored, *shared.operands), node.output, kernels, node.overwrites)


def fits_one_pass(node: Node) -> bool:
    terms = [term for expression in node.description.expressions for term in expression]
    views = {view for term in terms if isinstance(term, (Load, Within)) for view in term.views}
    textures = sum([not value.is_inline for value, _ in node.inputs])
    axes = sum([len(view.axes) for view in views])
    return within_limits(len(terms), len(node.inputs), textures, axes)


def within_limits(terms: int, inputs: int, textures: int, view_axes: int) -> bool:
    return (
        terms <= _MOST_TERMS
        and inputs <= _MOST_INPUTS
        and textures <= MAX_INPUTS
        and view_axes <= _MOST_VIEW_AXES
    )


def seen_through(outer: Chain, inner: Chain) -> Chain:
    """How a load with the views `inner` reads, when its formula is seen through `outer`."""
    views = join(outer, inner) if outer and inner else outer or inner
    for view in views:
        if not view.is_identity:
            return views
    return ()


def substitute(formula: Formula, producers: Mapping[Value, Formula], views: Chain = ()) -> Formula:
    """Compute the inputs that have `producers`, and see the whole formula through `views`.

    A producer's own inputs are computed in turn, if they have producers.
    """
    builder = _Builder(producers)
    return builder.finish(builder.add(formula, views))


class _Inputs:
    """Numbers the values that a pass reads."""

    def __init__(self) -> None:
        self.operands: list[Operand] = []
        self._numbers: dict[Value, int] = {}

    def number(self, operand: Operand) -> int:
        number = self._numbers.setdefault(operand.value, len(self.operands))
        if number == len(self.operands):
            self.operands.append(operand)
        elif operand.size > self.operands[number].size:
            # A kernel may read just the first elements of a value; the widest reading serves all.
            self.operands[number] = operand
        return number


class _Builder:
    """Gathers terms, each distinct one once."""

    def __init__(self, producers: Mapping[Value, Formula]) -> None:
        self._producers = producers
        self._terms: dict[Term, int] = {}
        self._inputs = _Inputs()
        self._computed: dict[tuple[Value, Chain], int] = {}
        self._has_unused = False

    def add(self, formula: Formula, views: Chain) -> int:
        """Add a formula's terms, and return the place of its value."""
        terms = self._terms
        places: list[int] = []
        for term in formula.expression:
            if type(term) is Load:
                operand, seen = formula.inputs[term.operand], seen_through(views, term.views)
                # The views of a packed load count fields, where those of a producer count words.
                if operand.value in self._producers and not term.packing:
                    places.append(self._compute(operand.value, seen))
                    continue
                term = Load(self._inputs.number(operand), seen, term.packing)
            elif type(term) is Apply:
                function, shader, arguments, dtype, mixes_lanes = term
                arguments = tuple([places[place] for place in arguments])
                term = Apply(function, shader, arguments, dtype, mixes_lanes)
            elif type(term) is Within:
                inside, outside = [places[place] for place in term.arguments]
                seen = join(views, term.views)
                if seen[-1].is_all_padding or not seen[-1].is_padded:
                    places.append(outside if seen[-1].is_all_padding else inside)
                    self._has_unused = True
                    continue
                term = Within(seen, (inside, outside))
            places.append(terms.setdefault(term, len(terms)))
        return places[-1]

    def _compute(self, value: Value, views: Chain) -> int:
        if (value, views) not in self._computed:
            self._computed[value, views] = self.add(self._producers[value], views)
        return self._computed[value, views]

    def finish(self, result: int) -> Formula:
        """Keep the terms and the inputs that `result` needs."""
        terms, operands = tuple(self._terms), self._inputs.operands
        if not self._has_unused and result == len(terms) - 1:
            return Formula(terms, tuple(operands))
        needed = {result}
        for place in range(result, -1, -1):
            if place in needed and isinstance(term := terms[place], (Apply, Within)):
                needed.update(term.arguments)
        places = {old: new for new, old in enumerate(sorted(needed))}
        used = _Inputs()
        kept = []
        for term in (terms[place] for place in places):
            if isinstance(term, (Apply, Within)):
                term = term._replace(arguments=tuple(places[i] for i in term.arguments))
            elif isinstance(term, Load):
                term = Load(used.number(operands[term.operand]), term.views, term.packing)
            kept.append(term)
        return Formula(tuple(kept), tuple(used.operands))
