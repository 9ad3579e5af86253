"""Collects what a trace assumed of its free axes, which PyTorch's exporter drops."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import SymIntArgument

from ...common.errors import ModelError
from ...common.shapes import Shape
from .sizes import FUNCTIONS, Condition

Axis = tuple[str, int]  # an input's name, and one of its axes
Shapes = dict[str, Shape]

_STEPS = (1, 2, 3, 4, -1, -2, 8, 16, 32, 64, 128, 256)  # from the example's size to a second one


@dataclass(frozen=True)
class SizeGuards:
    shapes: Shapes  # of the example
    groups: list[list[Axis]]  # the free axes, with those that must be equal together
    conditions: list[Condition]

    def broken_by(self, shapes: Shapes) -> list[Condition]:
        return [condition for condition in self.conditions if not condition.holds(shapes)]

    def without(self, needless: Collection[Condition]) -> SizeGuards:
        return replace(self, conditions=[c for c in self.conditions if c not in needless])

    def second_shapes(self) -> Shapes:
        """Shapes that meet the conditions, with each free axis changed if it can be."""
        doubled = self.shapes
        for group in self.groups:
            doubled = _resized(doubled, group, 2 * _size(self.shapes, group))
        shapes = self.shapes
        for group in self.groups:
            size = _size(self.shapes, group)
            sizes = [size + step for step in (*_STEPS, size) if size + step > 1]
            options = (_resized(shapes, group, size) for size in sizes)
            shapes = next((option for option in options if not self.broken_by(option)), shapes)
        # Axes that depend on each other in another way than by being equal can only grow together.
        is_stuck = any(_size(shapes, group) == _size(self.shapes, group) for group in self.groups)
        return doubled if is_stuck and not self.broken_by(doubled) else shapes

    def smallest_shapes(self) -> list[Shapes]:
        """Shapes with every free axis at its smallest, and then with each alone.

        PyTorch asks whether a size is 1 to choose between equal ways, and a module may ask that in
        earnest. These shapes break no other kind of condition, and so can tell the two apart.
        """
        together, alone = self.shapes, []
        for group in self.groups:
            together = self._shrunk(together, group)
            alone.append(self._shrunk(self.shapes, group))
        return [together, *alone]

    def _shrunk(self, shapes: Shapes, group: list[Axis]) -> Shapes:
        for size in range(1, _size(shapes, group)):
            option = _resized(shapes, group, size)
            ranges = [c for c in self.broken_by(option) if c.expression[0] != "Unequality"]
            if not ranges or (size == 1 and all(c.holds(_grown(option, [group])) for c in ranges)):
                return option
        return shapes

    def without_ones(self) -> Shapes:
        """The example's shapes, with 2 for each free size of 1."""
        return _grown(self.shapes, self.groups)


def _grown(shapes: Shapes, groups: list[list[Axis]]) -> Shapes:
    for group in groups:
        shapes = _resized(shapes, group, 2 if _size(shapes, group) == 1 else _size(shapes, group))
    return shapes


def _size(shapes: Shapes, group: list[Axis]) -> int:
    name, axis = group[0]
    return shapes[name][axis]


def _resized(shapes: Shapes, group: list[Axis], size: int) -> Shapes:
    return {
        name: tuple(size if (name, axis) in group else old for axis, old in enumerate(shape))
        for name, shape in shapes.items()
    }


def guards_of(program: ExportedProgram) -> SizeGuards:
    """The translation adds to them, as it takes ops apart."""
    for spec in program.graph_signature.input_specs:
        if isinstance(spec.arg, SymIntArgument):
            raise ModelError(f"dynamic_shapes frees the integer {spec.arg.name}; make it a tensor")
    inputs = {
        node.name: node.meta["val"]
        for node in program.graph.find_nodes(op="placeholder")
        if node.name in program.graph_signature.user_inputs
        and isinstance(node.meta["val"], torch.Tensor)
    }
    shapes = {name: tuple(map(_hint, value.shape)) for name, value in inputs.items()}
    free = {
        (name, axis): size.node
        for name, value in inputs.items()
        for axis, size in enumerate(value.shape)
        if isinstance(size, torch.SymInt)
    }
    groups: dict[Any, list[Axis]] = {}
    for axis, size in free.items():
        groups.setdefault(size.expr, []).append(axis)
    if not free:
        return SizeGuards(shapes, [], [])
    symbols = {axis: sympy.Symbol(f"{axis[0]}.shape[{axis[1]}]", integer=True) for axis in free}
    # PyTorch's own symbols, in terms of the axes.
    known = {expr: symbols[axes[0]] for expr, axes in groups.items() if expr.is_Symbol}
    facts = [sympy.Eq(symbols[axis], size.expr) for axis, size in free.items()]
    facts += _assumptions(next(iter(free.values())).shape_env, known)
    axes = {symbol: axis for axis, symbol in symbols.items()}
    conditions = {
        condition.text: condition
        for fact in facts
        for condition in _conditions(fact.xreplace(known), axes, shapes)
    }
    return SizeGuards(shapes, list(groups.values()), list(conditions.values()))


def _hint(size: Any) -> int:
    return int(size.node.hint if isinstance(size, torch.SymInt) else size)


def _assumptions(environment: Any, symbols: Collection[Any]) -> Iterator[Any]:
    """Guards and deferred assertions, less those on sizes that follow from data."""
    deferred = [item for items in environment.deferred_runtime_asserts.values() for item in items]
    for guard in (*environment.guards, *deferred):
        fact = environment.replace(guard.expr)
        if fact.free_symbols <= set(symbols):
            yield fact
    for symbol in symbols:
        bounds = environment.var_to_range[symbol]
        if bounds.lower > 1:
            yield symbol >= bounds.lower
        if isinstance(bounds.upper, sympy.Integer):
            yield symbol <= bounds.upper


def _conditions(fact: Any, axes: Mapping[Any, Axis], shapes: Shapes) -> Iterator[Condition]:
    if fact is sympy.true:
        return
    try:
        yield Condition(_text(fact), _expression(fact, axes))
    except KeyError:  # it cannot be written down, so its axes must stay as they are
        for symbol in fact.free_symbols & axes.keys():
            name, axis = axes[symbol]
            yield from _conditions(sympy.Eq(symbol, shapes[name][axis]), axes, shapes)


def _text(fact: Any) -> str:
    return f"{fact.lhs} {fact.rel_op} {fact.rhs}" if fact.is_Relational else str(fact)


def _expression(term: Any, axes: Mapping[Any, Axis]) -> Any:
    if term.is_Symbol:
        return ["size", *axes[term]]
    if term.is_Number:
        return int(term) if term.is_Integer else float(term)
    if (name := type(term).__name__) not in FUNCTIONS:
        raise KeyError(name)
    return [name, *(_expression(operand, axes) for operand in term.args)]
