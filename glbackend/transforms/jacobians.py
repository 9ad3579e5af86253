"""Forward-mode derivatives and whole Jacobians, both built on `vjp`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..common.dtypes import FLOAT32, INT32
from ..common.errors import DTypeError
from ..common.shapes import check_shape
from ..common.trees import flatten, leaves_like, unflatten
from ..engine import Tensor, as_tensor, tensor
from ..engine.autodiff import ChosenArguments, split_aux, vjp
from ..engine.state import state

Function = Callable[..., Any]
LinearMap = Callable[[list[Any]], list[Tensor]]  # None in the argument stands for zeros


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
    return (*(unflatten(call.output_tree, leaves) for leaves in results), *call.aux)


def jacobian(
    function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function:
    """Make a function that returns the derivative of every output by every input.

    Each output's place holds what `grad` would give for `argnums`, with the output's axes before
    the input's. With `has_aux` the result is `(jacobian, aux)`. It takes a pass for each element
    of the inputs or of the outputs, whichever are fewer; always of the outputs, if the function
    uses a gradient of your own.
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
            self._calls = state.tapes[-1].calls
            return outputs

        self.outputs: list[Tensor]
        self.outputs, self._pullback = vjp(flat, self.inputs)

    @property
    def has_only_builtin_gradients(self) -> bool:
        return all(call.gradient.is_builtin for call in self._calls if call.gradient)

    def backward(self, cotangents: list[Any]) -> list[Tensor]:
        return list(self._pullback(cotangents)[0])

    def forward_map(self) -> LinearMap:
        """`backward` is linear, so its own pullback is its transpose: the forward derivative."""
        zeros = [ops.zeros_like(y) if y.dtype.is_inexact else None for y in self.outputs]
        _, transpose = vjp(self.backward, zeros)

        def forward(tangents: list[Any]) -> list[Tensor]:
            pairs = zip(transpose(tangents)[0], self.outputs, strict=True)
            return [ops.zeros(y.shape) if found is None else found for found, y in pairs]

        return forward


def _blocks(call: _Linearized) -> list[list[Tensor]]:
    """For each output, its derivative by each input."""
    if refused := [x.dtype for x in (*call.inputs, *call.outputs) if x.dtype is not FLOAT32]:
        raise DTypeError(f"a Jacobian needs float32 inputs and outputs, got {refused[0]}")
    has_fewer_inputs = sum(x.size for x in call.inputs) < sum(y.size for y in call.outputs)
    # Going forwards differentiates the gradients. A user's own may read dy back or clip it, and
    # would then give a wrong answer.
    if has_fewer_inputs and call.has_only_builtin_gradients:
        columns = _probe(call.forward_map(), call.inputs, call.outputs, axis=-1)
        return [[column[i] for column in columns] for i in range(len(call.outputs))]
    return _probe(call.backward, call.outputs, call.inputs, axis=0)


def _probe(
    linear: LinearMap, sources: list[Tensor], targets: list[Tensor], *, axis: int
) -> list[list[Tensor]]:
    """Apply a map to each unit vector. The source's axes go first (axis 0) or last (axis -1)."""
    blocks = []
    for place, source in enumerate(sources):
        numbers = ops.range(source.size, dtype=INT32).reshape(source.shape)
        given: list[Tensor | None] = [None] * len(sources)
        images = []
        for number in range(source.size):
            given[place] = (numbers == number).astype(FLOAT32)
            images.append(linear(given))
        row = []
        for index, target in enumerate(targets):
            shape = target.shape + source.shape if axis else source.shape + target.shape
            parts = [image[index] for image in images]
            row.append(ops.stack(parts, axis).reshape(shape) if parts else ops.zeros(shape))
        blocks.append(row)
    return blocks
