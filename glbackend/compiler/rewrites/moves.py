"""Composes moves, and pushes transposes later until they cancel or a product absorbs them."""

from __future__ import annotations

import math
import operator
from dataclasses import replace

from ...common.views import Axis, compose, join, source_order, split_axes, transposed_view, view_of
from ...glsl import Description
from ...glsl.expression import Move
from ...glsl.view_code import Lanes, likely_lanes_of
from ...kernels.primitives.convolve import ConvolutionProgram
from ...kernels.primitives.matrix_product import MatMulProgram
from ...kernels.primitives.reduce import ReduceProgram
from ..formulas import fits_one_pass, formula_of, substitute
from ..graph import Graph, Node, Operand, Value
from .rules import Sweep, apply_rules, kernels_of


def compose_moves(graph: Graph) -> Graph:
    return apply_rules(graph, compose_with_previous)


def sink_moves(graph: Graph) -> Graph:
    """The rules run together, since each makes moves that the others can use."""
    rules = (sink_through_map, sink_through_reduction, absorb_transpose, absorb_padding)
    return apply_rules(graph, compose_with_previous, *rules)


def compose_with_previous(node: Node, sweep: Sweep) -> list[Node] | Value | None:
    """Two moves are one, and a move that leaves everything in its place is none."""
    if not (move := node.move):
        return None
    (source,) = node.inputs
    if move.view.is_identity and move.view.size == source.value.size:
        return source.value
    if not (found := sweep.move_before(source)):
        return None
    earlier, producer = found
    if move.view.is_padded and earlier.view.is_padded and move.fill_bits != earlier.fill_bits:
        return None
    if not (view := compose(move.view, earlier.view)):
        return None
    fill_bits = (move if move.view.is_padded else earlier).fill_bits if view.is_padded else 0
    kernels = kernels_of(producer, node)
    return [_moving(Move(view, fill_bits), producer.inputs[0], node.output, kernels)]


def sink_through_map(node: Node, sweep: Sweep) -> list[Node] | None:
    """f(transpose(x), y) is transpose(f(x, untranspose(y))), which reads x in its own order."""
    output = node.output
    if not node.is_map or node.move or output.is_constant:
        return None
    moves = [found[1] for operand in node.inputs if (found := sweep.move_before(operand))]
    # A result must be put in order anyway. Its map gains only by becoming a program's epilogue.
    if not moves or (output in sweep.results and not any(map(sweep.reads_a_program, moves))):
        return None
    if (formula := formula_of(node)).mixes_lanes:
        return None
    for load, value in formula.reads():
        if value.is_constant or not (found := sweep.move_before(formula.inputs[load.operand])):
            continue
        move, producer = found
        view, *uncomposed = join(load.views, (move.view,))
        order = source_order(view.axes)
        if uncomposed or view.size != output.size or view.repeats or order == sorted(order):
            continue
        shape = tuple(view.shape[axis] for axis in order)
        expression, inputs = substitute(
            formula, {value: formula_of(producer)}, (transposed_view(view.shape, order),)
        )
        work = Description(node.description.name, shape, epilogue=expression)
        sunk = Node(work, inputs, Value(shape, output.dtype), node.kernels)
        if fits_one_pass(sunk):
            return [sunk, _untranspose(sunk.output, order, output, producer.kernels)]
    return None


def sink_through_reduction(node: Node, sweep: Sweep) -> list[Node] | None:
    """Reduce the matching axes of a transpose's source, and transpose what is left."""
    if not isinstance(reduction := node.work, ReduceProgram):
        return None
    if not (found := sweep.move_before(node.inputs[0])):
        return None
    move, producer = found
    if move.view.is_padded or not (groups := split_axes(move.view, reduction.extents)):
        return None
    axes = [axis for group in groups for axis in group]
    is_reduced = [reduction.is_reduced(place) for place, group in enumerate(groups) for _ in group]
    order = source_order(axes)
    if not view_of([axes[place] for place in order], move.view.offset).keeps_places:
        return None
    work = ReduceProgram.over(
        reduction.reducer, reduction.dtype, [(is_reduced[i], axes[i].extent) for i in order]
    )
    kept = [place for place in order if not is_reduced[place]]
    reduced = replace(node.output, shape=tuple(axes[place].extent for place in kept))
    source = Operand(producer.inputs[0].value, work.extents)
    return [
        Node(work, (source,), reduced, node.kernels),
        _untranspose(reduced, kept, node.output, producer.kernels),
    ]


def absorb_transpose(node: Node, sweep: Sweep) -> list[Node] | None:
    """A product can read an operand's matrices either way round, so let it undo a transpose."""
    if not isinstance(product := node.work, MatMulProgram):
        return None
    for side, operand in enumerate(node.inputs):
        if not (found := sweep.move_before(operand)):
            continue
        move, producer = found
        *batch, rows, columns = operand.shape
        swap = transposed_view(operand.shape, [*range(len(batch)), len(batch) + 1, len(batch)])
        view = compose(swap, move.view)
        if (
            not view
            or likely_lanes_of((view,)) is not Lanes.TEXEL
            or likely_lanes_of((move.view,)) is Lanes.TEXEL
        ):
            continue
        shape = (*batch, columns, rows)
        swapped = replace(operand.value, shape=shape)
        inputs = list(node.inputs)
        inputs[side] = Operand(swapped, shape)
        flags = (product.transpose_a ^ (side == 0), product.transpose_b ^ (side == 1))
        return [
            _moving(Move(view, move.fill_bits), producer.inputs[0], swapped, producer.kernels),
            node._replace(
                work=MatMulProgram(product.output_shape, product.dtype, *flags),
                inputs=tuple(inputs),
            ),
        ]
    return None


def absorb_padding(node: Node, sweep: Sweep) -> list[Node] | None:
    """Zeros around a convolution's input become part of the convolution's own padding."""
    if not isinstance(convolution := node.work, ConvolutionProgram):
        return None
    if not (found := sweep.move_before(node.inputs[0])):
        return None
    (move, producer), padded = found, node.inputs[0].shape
    if move.fill_bits or not move.view.is_padded or not (groups := split_axes(move.view, padded)):
        return None
    space = groups[1:-1]
    borders = sum(group[0].is_padded for group in space if group)
    pads_only_borders = borders == sum(axis.is_padded for group in groups for axis in group)
    if move.view.is_all_padding or not pads_only_borders:
        return None
    inside = [[Axis(axis.inside, axis.stride) for axis in group] for group in groups]
    shape = tuple(math.prod(axis.extent for axis in group) for group in inside)
    before = [
        group[0].start * math.prod(axis.extent for axis in group[1:]) if group else 0
        for group in space
    ]
    own = convolution.geometry
    geometry = replace(
        own, input_size=shape[1:-1], pad_before=tuple(map(operator.add, own.pad_before, before))
    )
    unpadded = replace(node.inputs[0].value, shape=shape)
    view = view_of([axis for group in inside for axis in group], move.view.offset)
    inputs = (Operand(unpadded, shape), node.inputs[1])
    return [
        _moving(Move(view), producer.inputs[0], unpadded, producer.kernels),
        Node(replace(convolution, geometry=geometry), inputs, node.output, node.kernels),
    ]


def _untranspose(source: Value, order: list[int], output: Value, kernels: tuple[str, ...]) -> Node:
    """The move that sorts the axes of `source`, which are numbered by `order`."""
    view = transposed_view(source.shape, sorted(range(len(order)), key=order.__getitem__))
    return _moving(Move(view), Operand(source, source.shape), output, kernels)


def _moving(move: Move, source: Operand, output: Value, kernels: tuple[str, ...]) -> Node:
    work = Description("MoveProgram", output.shape, epilogue=move.expression(output.dtype))
    return Node(work, (source,), output, kernels)
