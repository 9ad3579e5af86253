"""Forward-mode derivatives and whole Jacobians, both built on `vjp`."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..common.dtypes import FLOAT32, INT32
from ..common.errors import DTypeError, GradientError
from ..common.shapes import check_shape
from ..common.trees import flatten, leaves_like, unflatten
from ..engine import Tensor, as_tensor, tensor
from ..engine.autodiff import ChosenArguments, Taped, split_aux, stop_gradient
from ..engine.checks import check
from ..engine.tape import TensorInfo
from ..engine.traces import Tracer
from .batching.calls import run_batched

Function = Callable[..., Any]
LinearMap = Callable[[list[Any]], list[Tensor]]  # None in the argument stands for zeros

_MOST_BATCHED_ELEMENTS = 1 << 24  # in any one value, while `jacobian` maps over unit vectors
_PROBE_SCALE, _PROBE_TOLERANCE, _PROBE_ROUNDING = 1000.0, 1e-3, 1e-3


def jvp(
    function: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `function(*primals)`, and its derivative in the direction `tangents`.

    Both are tuples with a tree for each argument. With `has_aux`, `function` returns
    `(value, anything)`, and that second part is returned third.
    """
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise DTypeError("primals and tangents must be tuples, with an item for each argument")
    call = _Linearized(function, tuple(primals), has_aux)
    directions = [
        None if given is None else tensor(given, primal.dtype)
        for given, primal in zip(leaves_like(call.input_tree, tangents), call.inputs, strict=True)
    ]
    for direction, primal in zip(directions, call.inputs, strict=True):
        if direction is not None:
            check_shape(direction.shape, "a tangent", primal.shape)
    results = call.outputs, call.forward_map()(directions)
    for pullback, likes in call.taped.opaque_pullbacks(call.outputs):
        _check_linear(pullback, likes)
    return (*(unflatten(call.output_tree, leaves) for leaves in results), *call.aux)


def jacobian(
    function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function:
    """Make a function that returns the derivative of every output by every input.

    Each output's place holds what `grad` would give for `argnums`, with the output's axes before
    the input's. With `has_aux` the result is `(jacobian, aux)`. It maps over the elements of
    the inputs or of the outputs, whichever are fewer. If the function uses a gradient of your own,
    it loops over those of the outputs instead.
    """
    chosen = ChosenArguments(argnums)

    @functools.wraps(function)
    def differentiated(*arguments: Any, **options: Any) -> Any:
        call = _Linearized(*chosen.bind(function, arguments, options), has_aux)
        rows = [chosen.like_argnums(unflatten(call.input_tree, row)) for row in _blocks(call)]
        result = unflatten(call.output_tree, rows)
        return (result, *call.aux) if has_aux else result

    return differentiated


class _Linearized:
    """One call of a function, and its derivative as linear maps between lists of leaves."""

    def __init__(self, function: Function, primals: tuple[Any, ...], has_aux: bool) -> None:
        leaves, self.input_tree = flatten(primals)
        self.inputs = [as_tensor(leaf) for leaf in leaves]
        self.aux: tuple[Any, ...] = ()

        def flat(inputs: list[Tensor]) -> list[Any]:
            result = function(*unflatten(self.input_tree, inputs))
            if has_aux:
                result, aux = split_aux(result)
                self.aux = (aux,)
            outputs, self.output_tree = flatten(result)
            return outputs

        self.taped = Taped(flat, [self.inputs])
        self.outputs = list(map(as_tensor, self.taped.result))

    def backward(self, cotangents: list[Any]) -> list[Tensor]:
        return list(self.taped.backward(self.outputs, cotangents)[0])

    def forward_map(self) -> LinearMap:
        """`backward` is linear, so its own pullback is its transpose: the forward derivative."""
        zeros = [ops.zeros_like(y) if y.dtype.is_inexact else None for y in self.outputs]
        transposed = Taped(self.backward, [zeros], transposes=True)

        def forward(tangents: list[Any]) -> list[Tensor]:
            changes = transposed.backward(transposed.result, tangents)[0]
            pairs = zip(changes, self.outputs, strict=True)
            return [ops.zeros(y.shape) if found is None else found for found, y in pairs]

        return forward


def _check_linear(pullback: LinearMap, likes: list[TensorInfo]) -> None:
    """If the pullback is linear, then pullback(u) . t equals u . transpose(t) for any u and t.

    Each is tested alone, so that no larger derivative hides it, and on -u too, as it may clip at 0.
    """
    transposed = Taped(pullback, [[ops.zeros(y.shape, y.dtype) for y in likes]], transposes=True)
    seeds = itertools.count()

    def random(like: Tensor | TensorInfo, scale: float = 1) -> Tensor:
        parts = [ops.random_normal(like.shape, 0, scale, seed=next(seeds)) for _ in range(2)]
        return parts[0] if like.dtype is FLOAT32 else ops.complex(*parts)

    tangents = list(map(random, transposed.result))
    changes = transposed.backward(transposed.result, tangents, is_last=True)[0]
    probes = [random(y, _PROBE_SCALE) for y in likes]
    # Where the derivative is 0, the terms are nothing but rounding.
    rounding = _PROBE_ROUNDING * math.sqrt(sum(t.size for t in tangents))
    for signed in (probes, [-u for u in probes]):
        left = map(_products, pullback(signed), tangents)
        right = map(_products, changes, signed)
        terms = stop_gradient(ops.concat([*left, *map(ops.neg, right)]))
        check(
            ops.abs(terms.sum()) > _PROBE_TOLERANCE * ops.norm(terms) + rounding,
            GradientError,
            "jvp differentiates a gradient of your own with respect to dy, so it must be linear in "
            "dy and written with ops. This one may clip dy or read it back. Use vjp or jacobian",
        )


def _products(a: Tensor, b: Tensor) -> Tensor:
    """The terms of the real inner product."""
    terms = a * b if a.dtype is FLOAT32 else ops.real(a) * ops.real(b) + ops.imag(a) * ops.imag(b)
    return terms.reshape(terms.size)


def _blocks(call: _Linearized) -> list[list[Tensor]]:
    """For each output, its derivative by each input."""
    if refused := [x.dtype for x in (*call.inputs, *call.outputs) if x.dtype is not FLOAT32]:
        raise DTypeError(f"a Jacobian needs float32 inputs and outputs, got {refused[0]}")
    has_fewer_inputs = sum(x.size for x in call.inputs) < sum(y.size for y in call.outputs)
    # A user's own gradient may read dy back or clip it. Then it can be neither traced nor reversed.
    if call.taped.opaque_pullbacks(call.outputs):
        return _probe(_looped, call.backward, call.outputs, call.inputs)
    if not has_fewer_inputs:
        return _probe(_mapped, call.backward, call.outputs, call.inputs)
    columns = _probe(_mapped, call.forward_map(), call.inputs, call.outputs)
    return [
        [_swapped(column[place], x, y) for column, x in zip(columns, call.inputs, strict=True)]
        for place, y in enumerate(call.outputs)
    ]


def _swapped(block: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return block.reshape(x.size, y.size).T.reshape(y.shape + x.shape)


def _probe(
    over_all: Callable[[Function, int], list[Tensor]],
    linear: LinearMap,
    sources: list[Tensor],
    targets: list[Tensor],
) -> list[list[Tensor]]:
    """Apply a map to each unit vector of each source. The source's axes go first."""
    blocks = []
    for place, source in enumerate(sources):
        numbers = ops.range(source.size, dtype=INT32).reshape(source.shape)

        def image_of(number: Any, place: int = place, numbers: Tensor = numbers) -> list[Tensor]:
            unit = (numbers == number).astype(FLOAT32)
            return linear([unit if other == place else None for other in range(len(sources))])

        shapes = [source.shape + target.shape for target in targets]
        stacks = over_all(image_of, source.size) if source.size else map(ops.zeros, shapes)
        blocks.append([stack.reshape(shape) for stack, shape in zip(stacks, shapes, strict=True)])
    return blocks


def _looped(function: Function, count: int) -> list[Tensor]:
    return [ops.stack(list(parts)) for parts in zip(*map(function, range(count)), strict=True)]


def _mapped(function: Function, count: int) -> list[Tensor]:
    """`vmap` over the numbers up to `count`, in as few batches as memory allows."""
    trace, closed = Tracer("jacobian").trace(lambda given: function(given[0]), [tensor(0)])
    flags = [True] + [False] * len(closed)
    varying = trace.reached(flags)
    sizes = [y.size for call in trace.calls for y in call.outputs if y.id in varying]
    most = max(1, _MOST_BATCHED_ELEMENTS // max([1, *sizes]))
    batches = []
    for start in range(0, count, most):
        numbers = ops.range(start, min(start + most, count), dtype=INT32)
        batches.append(run_batched(trace, [numbers, *closed], flags, len(numbers)))
    return [ops.concat(list(parts)) for parts in zip(*batches, strict=True)]
