"""Gives layers that differ only in a few cheap steps one epilogue, so that they share a shader.

An epilogue is cut into *steps*, each of which reads only the step before it and operands of its
own. A layer that lacks one of its relatives' steps gets a version of it that changes nothing.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...common.dtypes import FLOAT32, INT32, bits_of
from ...common.lazy import lazy
from ...common.symbols import hint
from ...common.templates import hinted
from ...common.views import broadcast_view
from ...device.profile import DeviceProfile
from ...engine import Backend
from ...engine.storage import Storage
from ...glsl.division import Unrouted
from ...glsl.expression import Apply, Constant, Expression, Head, Load, Term, Within
from ...kernels.primitives.product import Product
from ..formulas import EPILOGUE, Formula, fits_one_pass, parts_of, with_parts
from ..graph import Graph, Node, Operand, Value

# A shader is worth this share of a replay's work, or in a small graph that of a few passes.
_SHARE_OF_WORK = 0.01
_PASS_WORK = 20_000
_LEAST_ALLOWANCE = 4 * _PASS_WORK

_NEUTRAL = {"opAdd": -0.0, "opSub": 0.0, "opMultiply": 1.0, "opPrelu": 1.0}  # second operands
_BOUNDS = {"opRelu": (0.0, math.inf), "opRelu6": (0.0, 6.0)}
_BOUNDED = Apply("opBounded", "elementwise/activation.glsl", (0, 1, 2), FLOAT32)
_SELECT = Apply("opSelect", "elementwise/logic.glsl", (3, 2, 0), FLOAT32)

# What an idle step costs for each texel, where a step of a product's sum costs 1.
_IDLE_COSTS = {"bounds": 0.1, "bias": 0.1, "residual": 0.5, "fixed": math.inf}


class _Slot(NamedTuple):
    """A step without its operands."""

    kind: str  # a key of _IDLE_COSTS
    outline: tuple[Any, ...] = ()


class _Step(NamedTuple):
    slot: _Slot
    terms: Expression = ()  # none if it is idle. Their arguments count from the step before, as 0


@dataclass
class _Group:
    """Layers, by their outputs, whose steps all fit into one list of slots."""

    slots: tuple[_Slot, ...]
    members: dict[Value, list[_Step]] = field(default_factory=dict)

    def filled(self) -> dict[Value, list[_Step]]:
        """Each member's steps, with idle ones in its empty slots."""
        rows = {}
        for output, steps in self.members.items():
            waiting = steps[::-1]
            rows[output] = [
                waiting.pop() if waiting and waiting[-1].slot == slot else _Step(slot)
                for slot in self.slots
            ]
        return rows

    @lazy
    def idle_work(self) -> float:
        return sum(
            hint(output.size) / 4 * _IDLE_COSTS[slot.kind]
            for output, steps in self.filled().items()
            for slot, terms in steps
            if not terms
        )

    def joined(self, other: _Group) -> _Group:
        ours, theirs = self.slots, other.slots
        slots: list[_Slot] = []
        for tag, start, stop, *span in SequenceMatcher(None, ours, theirs).get_opcodes():
            slots += ours[start:stop] + (() if tag == "equal" else theirs[slice(*span)])
        return _Group(tuple(slots), self.members | other.members)


def unify_epilogues(graph: Graph) -> Graph:
    # A residual that lies in blocks, or is of half floats, is read by other code anyway.
    has_residuals = graph.profile.routes.has_big_blocks and graph.precision == "float32"
    families: dict[Hashable, dict[Hashable, _Group]] = defaultdict(dict)
    for node in graph.nodes:
        if family := _family_of(node, graph.profile):
            steps = list(_steps_of(_formula_of(node), has_residuals))
            slots = tuple([slot for slot, _ in steps])
            # ReLU and ReLU6 have one slot, but two shaders.
            variant = slots, *[terms for slot, terms in steps if slot.kind == "bounds"]
            variants = families[family, tuple([slot for slot in slots if slot.kind == "fixed"])]
            variants.setdefault(variant, _Group(slots)).members[node.output] = steps

    nodes = {node.output: node for node in graph.nodes}
    allowance = max(_SHARE_OF_WORK * sum(map(_work_of, graph.nodes)), _LEAST_ALLOWANCE)
    neutral = cache(partial(_neutral_texel, graph.backend))
    for variants in families.values():
        for group in _gathered(variants.values(), allowance):
            rows = group.filled()
            may_idle = {i for row in rows.values() for i, step in enumerate(row) if not step.terms}
            written = [_with_steps(nodes[key], row, may_idle, neutral) for key, row in rows.items()]
            nodes |= {node.output: node for node in written if fits_one_pass(node)}
    return replace(graph, nodes=tuple(nodes.values()))


def _family_of(node: Node, profile: DeviceProfile) -> Hashable:
    """What products that are likely to share a shader have in common. None for other nodes."""
    work = node.description if node.is_program and node.output.dtype is FLOAT32 else None
    if not work or not work.body or work.epilogue[:1] not in ((), (Head(FLOAT32),)):
        return None
    readers = [(name, outline_of(reader)) for name, reader in work.readers]
    if isinstance(work.division, Unrouted) and isinstance(work.division.program, Product):
        return work.division.program.likeness(profile), *readers
    return work.matrix and (work.name, work.body.defines, work.matrix.block, *readers)


def _work_of(node: Node) -> int:
    steps = hint(node.description.loop_steps) if node.is_program else 0
    return int(hint(node.output.size) // 4 * (1 + steps) + _PASS_WORK)


def _gathered(variants: Iterable[_Group], allowance: float) -> list[_Group]:
    """Join variants while that is cheap, and return the groups that hold more than one."""
    alone = sorted(variants, key=lambda group: len(group.members), reverse=True)
    groups = []
    while alone:
        group = first = alone.pop(0)
        for other in list(alone):
            if (joined := group.joined(other)).idle_work <= group.idle_work + allowance:
                group = joined
                alone.remove(other)
        groups += [group] * (group is not first)
    return groups


def _formula_of(node: Node) -> Formula:
    return parts_of(node).get(EPILOGUE, Formula((Head(FLOAT32),), ()))


def _steps_of(formula: Formula, has_residuals: bool) -> Iterator[_Step]:
    expression = formula.expression
    cuts, earliest_read = [], len(expression)
    for place, term in reversed(list(enumerate(expression))):
        if earliest_read >= place:
            cuts.append(place)
        earliest_read = min([earliest_read, *getattr(term, "arguments", ())])
    for start, stop in pairwise(reversed(cuts)):
        terms = _shifted(expression[start + 1 : stop + 1], -start)
        yield _step_of(terms, formula.inputs, has_residuals)


def _step_of(terms: Expression, inputs: tuple[Operand, ...], has_residuals: bool) -> _Step:
    match terms:
        case (Apply(function, dtype=dtype),) if function in _BOUNDS and dtype is FLOAT32:
            return _Step(_Slot("bounds"), _bounded(*_BOUNDS[function]))
        case (Load(operand, views, None), Apply(function, _, (0, 1), dtype) as call) if (
            function in _NEUTRAL and dtype is FLOAT32 and not inputs[operand].value.is_inline
        ):
            strides = [axis.stride for view in hinted(views) for axis in view.axes]
            if strides == [0, 1] or (has_residuals and not views):
                return _Step(_Slot("bias" if views else "residual", (call,)), terms)
    return _Step(_Slot("fixed", outline_of(terms)), terms)


def _bounded(low: float, high: float) -> Expression:
    return *[Constant(bits_of(bound, FLOAT32), FLOAT32) for bound in (low, high)], _BOUNDED


def outline_of(expression: Expression) -> tuple[object, ...]:
    """An expression without its sizes, which do not change the shader."""
    return tuple([term if type(term) is Apply else type(term) for term in expression])


def _shifted(terms: Expression, offset: int) -> Expression:
    return tuple(
        term._replace(arguments=tuple([place + offset for place in term.arguments]))
        if isinstance(term, (Apply, Within))
        else term
        for term in terms
    )


def _with_steps(
    node: Node, steps: list[_Step], may_idle: set[int], neutral: Callable[[str], Storage]
) -> Node:
    """`may_idle` are the places of the steps that are idle in any of the node's group."""
    expression: list[Term] = [Head(FLOAT32)]
    inputs = list(_formula_of(node).inputs)
    for place, (slot, given) in enumerate(steps):
        terms = given
        if not given and slot.kind == "bounds":
            terms = _bounded(-math.inf, math.inf)
        elif not given:
            (call,) = slot.outline
            views = (broadcast_view((4,), (node.output.size // 4, 4)),) * (slot.kind == "bias")
            terms = Load(len(inputs), views), call
            # A value of its own each time, since a pass numbers a repeated one only once.
            inputs.append(Operand(Value((4,), FLOAT32, True, neutral(call.function)), (4,)))
        if slot.kind == "residual" and place in may_idle:  # an idle one reads past its one texel
            terms = *terms, Constant(int(bool(given)), INT32), _SELECT
        expression += _shifted(terms, len(expression) - 1)
    formula = Formula(tuple(expression), tuple(inputs))
    return with_parts(node, parts_of(node) | {EPILOGUE: formula}, node.kernels)


def _neutral_texel(backend: Backend, function: str) -> Storage:
    return backend.upload(np.full(4, _NEUTRAL[function], np.float32)).storage
