"""Keeps a file's narrow weights narrow, where `fold_constants` would expand them to 32 bits.

A map of such weights, such as `transpose((codes - zero) * scale)`, becomes one formula over their
stored bits, which the host has put in the order that the formula reads them. A pass that needs the
result computes it as it reads. If it reads each element many times, a pass just before it computes
them into a temporary, whose texture the other layers use too.
"""

from __future__ import annotations

import math

from ...common.dtypes import FLOAT32, INT32, bits_of
from ...common.packing import LARGEST_EXPANDED
from ...common.symbols import hint
from ...common.templates import has_symbols
from ...common.views import Axis, Chain, view_of
from ...engine import Tensor
from ...engine.packed import PackedStorage
from ...engine.storage import Storage
from ...glsl import Description
from ...glsl.expression import Apply, Constant, Load, Term, Within
from ..constants import origin_of
from ..formulas import Formula, fits_one_pass, formula_of, parts_of, substitute, with_parts
from ..graph import Graph, Node, Operand, Value
from .rules import with_nodes, with_values

_LEAST_SAVING = 0.2  # of the expanded constant's room
_LEAST_FILLED = 0.75  # a weight is not stored in an order that is mostly padding
_MOST_TEMPORARY = 0.25  # of the room that all the packed weights take
_MOST_WORK_UNPACKING = 8  # for each weight, which is a product of about 128 rows
_SHADER = "packed/values.glsl"


def keep_weights_packed(graph: Graph) -> Graph:
    weights = [value for value in graph.constants if isinstance(value.storage, PackedStorage)]
    if not weights:
        return graph
    formulas = {value: _whole(value) for value in weights}
    stored = _StoredWeights(graph)
    activations = (hint(node.output.size) for node in graph.nodes if not node.output.is_constant)
    most_temporary = max(_MOST_TEMPORARY * sum(map(_words, weights)), *activations, 0)

    known: dict[Value, Formula] = {}  # of all constants that are made from less, as scales may be
    nodes: list[Node] = []
    for node in graph.nodes:
        sources = {value: formulas[value] for value, _ in node.inputs if value in formulas}
        if node.is_map and node.output.is_constant and (merged := _merged(node, known)):
            known[node.output] = merged
            if sources:
                formulas[node.output] = merged
            nodes.append(node)  # it may be a result, or be read by a node that is folded
        else:
            for value, formula in sources.items():
                expands = (
                    _is_read_often(node, value, formula) and hint(value.size) <= most_temporary
                )
                if not expands and (reading := stored.read_by(node, value, formula)):
                    node = reading
                else:
                    *earlier, node = stored.expanded_for(node, value, formula)
                    nodes += earlier
            nodes.append(node)
    return with_nodes(graph, nodes)


def _whole(value: Value) -> Formula:
    return Formula((Load(0),), (Operand(value, value.shape),))


def _words(value: Value) -> float:
    """The room that a constant takes."""
    if isinstance(value.storage, PackedStorage):
        return value.storage.array.size * value.storage.array.bits / 32
    return hint(value.size)


def _merged(node: Node, known: dict[Value, Formula]) -> Formula | None:
    """A constant map's formula in terms of stored constants, if those take less room than it."""
    own, size = formula_of(node), hint(node.output.size)
    if size <= LARGEST_EXPANDED or own.mixes_lanes:
        return None
    merged = substitute(own, known)
    # A slice of a weight costs only its share, since the rest serves other slices.
    room = sum(_words(v) * min(1, size / max(hint(v.size), 1)) for v, _ in merged.inputs)
    saves = room <= (1 - _LEAST_SAVING) * size
    return merged if saves and fits_one_pass(_map(merged, node.output, ())) else None


def _is_read_often(node: Node, value: Value, formula: Formula) -> bool:
    """As a convolution reads its filters, or a product of many rows its weights."""
    is_replayed = node.is_program and not node.output.is_constant
    fetches = sum(not source.is_inline for source, _ in formula.inputs)
    most = _MOST_WORK_UNPACKING * hint(value.size)
    return is_replayed and hint(node.description.work) * fetches > most


def _map(formula: Formula, output: Value, kernels: tuple[str, ...]) -> Node:
    work = Description("UnpackProgram", output.shape, epilogue=formula.expression)
    return Node(work, formula.inputs, output, kernels)


class _StoredWeights:
    """Turns formulas over weights into formulas over their stored bits."""

    def __init__(self, graph: Graph) -> None:
        self._values: dict[Storage | None, Value] = {v.storage: v for v in graph.constants}

    def read_by(self, node: Node, value: Value, formula: Formula) -> Node | None:
        """`node`, computing `value` as it reads it, if it can."""
        if not isinstance(node.work, Description) or not node.work.is_builtin:
            return None
        producers = {} if value.storage else {value: formula}
        parts = {
            name: self._of_bits(substitute(part, producers), formula, value.size)
            if any(read is value for _, read in part.reads())
            else part
            for name, part in parts_of(node).items()
        }
        reading = with_parts(node, parts, node.kernels)
        return reading if fits_one_pass(reading) else None

    def expanded_for(self, node: Node, value: Value, formula: Formula) -> list[Node]:
        """`node`, after the pass that computes `value` for it, if one is needed."""
        bits = self._of_bits(formula, formula, value.size)
        if bits.expression == (Load(0),):  # half floats, which any program can read
            earlier, source = [], bits.inputs[0].value
        else:
            source = Value(value.shape, value.dtype, node.output.is_constant)
            earlier = [_map(bits, source, ("Unpack",))]
        return [*earlier, with_values(node, {value: source})]

    def _of_bits(self, formula: Formula, only: Formula, size: int) -> Formula:
        """Replace the loads of the packed weights that `only` reads."""
        wanted = {value for value, _ in only.inputs if isinstance(value.storage, PackedStorage)}
        inputs = list(formula.inputs)
        terms: list[Term] = []
        places: list[int] = []
        for term in formula.expression:
            if isinstance(term, (Apply, Within)):
                terms.append(term._replace(arguments=tuple(places[i] for i in term.arguments)))
            elif isinstance(term, Load) and (value := inputs[term.operand].value) in wanted:
                assert isinstance(value.storage, PackedStorage)
                # A slice from the start has no view.
                views = term.views or (view_of([Axis(size, 1)]),) * (size < value.size)
                self._add_load(value.storage, views, terms, inputs)
            else:
                terms.append(term)
            places.append(len(terms) - 1)
        if _only_pads_with_zeros(terms):
            terms = [term for term in terms if isinstance(term, Load)]
        return substitute(Formula(tuple(terms), tuple(inputs)), {})  # drops unused inputs

    def _add_load(
        self, storage: PackedStorage, views: Chain, terms: list[Term], inputs: list[Operand]
    ) -> None:
        def load(tensor: Tensor, term: Load) -> int:
            if tensor.storage not in self._values:
                is_half = tensor.dtype is FLOAT32
                origin_of(tensor.storage)
                value = Value(tensor.shape, tensor.dtype, True, tensor.storage, is_half)
                self._values[tensor.storage] = value
            inputs.append(Operand(self._values[tensor.storage], tensor.shape))
            terms.append(term)
            return len(terms) - 1

        array = storage.array
        order = views if _is_worth_arranging(views, array.size) else ()
        codes = load(
            storage.stored(order), Load(len(inputs), () if order else views, array.packing)
        )
        if array.is_bfloat16:
            terms.append(Apply("opFromBfloat16", _SHADER, (codes,), FLOAT32))
        elif array.affine:
            terms += _affine_constants(*array.affine)
            terms.append(Apply("opFromAffine", _SHADER, tuple(range(codes, codes + 4)), FLOAT32))


def _is_worth_arranging(views: Chain, size: int) -> bool:
    """Whether to store a weight in the order of `views`, so that reading it needs none."""
    if has_symbols(views) or all(view.is_identity and view.size == size for view in views):
        return False
    filled = math.prod(axis.inside / axis.extent for view in views for axis in view.axes)
    return filled >= _LEAST_FILLED and not any(view.repeats for view in views)


def _only_pads_with_zeros(terms: list[Term]) -> bool:
    """Whether the terms put zeros around one load without views, which then has those already."""
    loads = [term for term in terms if isinstance(term, Load)]
    is_padding = (isinstance(t, (Load, Within)) or t == Constant(0, FLOAT32) for t in terms)
    return len(loads) == 1 and not loads[0].views and all(is_padding)


def _affine_constants(scale: float, minimum: float) -> list[Term]:
    """`code * scale + minimum` as `(code - zero) * scale + rest`, in which nothing cancels."""
    zero = round(-minimum / scale) if abs(minimum) < abs(scale) * 2**23 else 0
    floats = (bits_of(number, FLOAT32) for number in (scale, minimum + zero * scale))
    return [Constant(zero, INT32), *(Constant(bits, FLOAT32) for bits in floats)]
