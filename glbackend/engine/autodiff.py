"""Reverse-mode differentiation of Python functions. Every transform here nests."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ..common.errors import ArgumentError, DTypeError, GradientError
from ..common.shapes import as_ints
from ..common.trees import flatten, leaves_like, unflatten
from .backprop import backpropagate
from .convert import as_tensor, tensor
from .dependence import STOP_GRADIENT
from .dispatch import call_kernel, run_kernel
from .state import run_under
from .storage import next_id
from .tape import Entry, Pullback, Saved, Tape, TensorInfo
from .tensors import Tensor
from .traces import has_linear_gradient
from .watching import LIVE_TAPES

Function = Callable[..., Any]
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def sparing_results(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A transform may hand back a tensor that it was given, or the same one twice. A user takes
    those for separate tensors, so donating one must spare the other."""

    @functools.wraps(function)
    def marked(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        first, seen = next_id(), set()
        result = function(*arguments, **options)
        for leaf in flatten(result)[0]:
            if isinstance(leaf, Tensor):
                leaf.storage.is_shared |= leaf.storage.id < first or leaf.storage in seen
                seen.add(leaf.storage)
        return result

    return marked


def vjp(function: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `function(*primals)` and its pullback.

    The pullback takes a cotangent laid out like the result, and returns a tuple with one
    gradient for each primal. Primals and results may be trees. With `has_aux`, `function` returns
    `(value, anything)`, and that second part is returned third.
    """
    taped = Taped(function, primals)
    result, *aux = split_aux(taped.result) if has_aux else [taped.result]
    leaves, structure = flatten(result)
    outputs = [as_tensor(leaf) for leaf in leaves]

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        return taped.backward(outputs, leaves_like(structure, cotangent))

    return unflatten(structure, outputs), pullback, *aux


def value_and_grad(
    function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Function:
    """Make a function that returns `function`'s scalar value and its gradient.

    The gradient is with respect to the argument at `argnums`, in that argument's structure, or
    a tuple of those if `argnums` is a sequence. With `has_aux`, `function` returns
    `(value, anything)`, and that pair takes the value's place.
    """
    chosen = ChosenArguments(argnums)

    @functools.wraps(function)
    def differentiated(*arguments: Any, **options: Any) -> tuple[Any, Any]:
        taped = Taped(*chosen.bind(function, arguments, options))
        value, aux = split_aux(taped.result) if has_aux else (taped.result, None)
        value = _scalar(value)
        one = Tensor(tensor(1.0).storage, value.shape, value.dtype)
        gradients = taped.backward([value], [one], is_last=True)
        return (value, aux) if has_aux else value, chosen.like_argnums(gradients)

    return differentiated


def grad(function: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Function:
    """Like `value_and_grad`, but returns the gradient alone, or `(gradient, aux)`."""
    both = value_and_grad(function, argnums, has_aux)

    @functools.wraps(function)
    def differentiated(*arguments: Any, **options: Any) -> Any:
        value, gradient = both(*arguments, **options)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def stop_gradient(x: Any) -> Tensor:
    """Return `x`'s value as a constant, through which no gradient flows."""
    constant: Tensor = call_kernel(STOP_GRADIENT, {"x": x}, {})
    return constant


class Taped:
    """One call of a function, with the tape that leads from its arguments to its result."""

    def __init__(
        self, function: Function, primals: Sequence[Any], *, transposes: bool = False
    ) -> None:
        leaves, self._structure = flatten(tuple(primals))
        self._sources = list(map(_as_source, leaves))
        self._tape = tape = Tape(self._sources, transposes=transposes)
        try:
            LIVE_TAPES.append(tape)
            self.result = run_under(tape, function, *unflatten(self._structure, self._sources))
        finally:
            if tape in LIVE_TAPES:  # an interrupt may have come first
                LIVE_TAPES.remove(tape)

    def opaque_pullbacks(self, outputs: Sequence[Tensor]) -> list[tuple[Function, list[Any]]]:
        """The pullbacks on the way to `outputs` that are not declared linear, each on its own.

        With each come the `TensorInfo`s of the gradients that it takes.
        """
        tracked, needed, found = self._tape.tracked, {y.id for y in outputs}, []
        for entry in reversed(self._tape.entries):
            if used := [y for y in entry.outputs if y.id in needed and y.id in tracked]:
                sources = {x.id: x for *_, x in entry.inputs if x.id in tracked}
                needed.update(sources)
                if not _is_linear(entry.backward):
                    pullback: Function = functools.partial(_through, entry, used, sources)
                    found.append((pullback, used))
        return found

    @sparing_results
    def backward(
        self, outputs: Sequence[Tensor], cotangents: Sequence[Any], *, is_last: bool = False
    ) -> tuple[Any, ...]:
        """A gradient for each argument. None stands for zeros. The last pass frees as it goes."""
        seeds = []
        for output, given in zip(outputs, cotangents, strict=True):
            if given is None or not output.dtype.is_inexact:
                continue
            if (seed := tensor(given, output.dtype)).shape != output.shape:
                raise ArgumentError(f"a cotangent has shape {seed.shape}, not {output.shape}")
            seeds.append((output.id, seed))
        entries = self._tape.entries if is_last else self._tape.entries.copy()
        sources = map(TensorInfo.of, self._sources)
        gradients = backpropagate(entries, self._tape.tracked, seeds, sources)
        return tuple(unflatten(self._structure, gradients))


def _through(
    entry: Entry, used: list[TensorInfo], sources: dict[int, TensorInfo], dys: list[Tensor]
) -> list[Tensor]:
    seeds = [(y.id, dy) for y, dy in zip(used, dys, strict=True)]
    return backpropagate([entry], set(sources), seeds, sources.values())


def _is_linear(backward: Saved | Pullback | None) -> bool:
    if isinstance(backward, Pullback):
        return has_linear_gradient(backward.call)
    return backward is None or backward.gradient.is_linear


def pull_back(
    function: Callable[[list[Tensor]], list[Tensor]],
    inputs: Sequence[Tensor],
    wanted: Sequence[bool],
    cotangents: Sequence[Tensor | None],
) -> list[Tensor | None]:
    """Run a function of a list of tensors, and return the gradients for those that are wanted."""

    def of_wanted(*chosen: Tensor) -> list[Tensor]:
        return function(merged(wanted, chosen, inputs))

    taped = Taped(of_wanted, list(compress(inputs, wanted)))
    gradients = taped.backward(taped.result, cotangents, is_last=True)
    return merged(wanted, gradients, [None] * len(inputs))


def merged(is_new: Sequence[bool], new: Sequence[Any], old: Sequence[Any]) -> list[Any]:
    """`old`, with the items of `new` at the places that are marked."""
    items = iter(new)
    return [next(items) if flag else item for flag, item in zip(is_new, old, strict=True)]


class ChosenArguments:
    """The positional arguments that `argnums` names: one place, or a sequence of them."""

    def __init__(self, argnums: Any) -> None:
        self._argnums = argnums
        self._is_single = not np.iterable(argnums)
        self._positions = as_ints(argnums if self._is_single else tuple(argnums), "argnums")

    def bind(
        self, function: Function, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> tuple[Function, tuple[Any, ...]]:
        """Return `function` as one of the chosen arguments alone, and their values."""
        count = len(arguments)
        places = [position % count for position in self._positions if -count <= position < count]
        if len(set(places)) != len(self._positions):
            raise ArgumentError(
                f"argnums {self._argnums} must be distinct places among {count} arguments; "
                "those given by keyword do not count"
            )

        def of_chosen(*primals: Any) -> Any:
            merged = dict(enumerate(arguments)) | dict(zip(places, primals, strict=True))
            return function(*merged.values(), **options)

        return of_chosen, tuple(arguments[place] for place in places)

    def like_argnums(self, results: tuple[Any, ...]) -> Any:
        """`results` has an item for each chosen argument. A single place gets no tuple."""
        return results[0] if self._is_single else results


def split_aux(result: Any) -> tuple[Any, Any]:
    if not (isinstance(result, (tuple, list)) and len(result) == 2):
        raise GradientError("with has_aux, the function must return (value, aux)")
    return result[0], result[1]


def _as_source(leaf: Any) -> Tensor:
    if not (value := as_tensor(leaf)).dtype.is_inexact:
        raise DTypeError(
            f"cannot differentiate with respect to {value.dtype}; pass floats. A dataclass can "
            "keep other values in a field(metadata={'static': True})"
        )
    # Each source needs an identity of its own, and outer tapes must see where it came from.
    alias: Tensor = run_kernel("Identity", [value])
    return alias


def _scalar(result: Any) -> Tensor:
    if not isinstance(result, Tensor):
        raise GradientError(
            f"the function must return a tensor, got {type(result).__name__}; values that pass "
            "through NumPy or Python floats cannot be differentiated"
        )
    if result.size != 1 or result.dtype != "float32":
        raise ArgumentError(
            f"the function must return a float32 scalar, got {result.dtype} of shape "
            f"{result.shape}; sum it, or use vjp"
        )
    return result
