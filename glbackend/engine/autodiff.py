"""Reverse-mode differentiation of Python functions. Every transform here nests."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..common.errors import ArgumentError, DTypeError, GradientError, GradientWarning
from ..common.shapes import as_ints
from ..common.trees import flatten, leaves_like, unflatten
from .backprop import backpropagate
from .callers import is_library, warn_user
from .convert import as_tensor, tensor
from .dispatch import run_kernel
from .registry import VARIADIC, Gradient
from .state import state
from .tape import CustomScope, Tape, record
from .tensors import Tensor
from .watching import LIVE_TAPES, ON_PURPOSE, is_watched, recording_tapes

Function = Callable[..., Any]


def vjp(function: Function, *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Return `function(*primals)` and its pullback.

    The pullback takes a cotangent laid out like the result, and returns a tuple with one
    gradient for each primal. Primals and results may be trees.
    """
    result, tape, sources, structure = _trace(function, primals)
    leaves, result_structure = flatten(result)
    outputs = [as_tensor(leaf) for leaf in leaves]

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        seeds = []
        for output, given in zip(outputs, leaves_like(result_structure, cotangent), strict=True):
            if given is None or not output.dtype.is_inexact:
                continue
            if (seed := tensor(given, output.dtype)).shape != output.shape:
                raise ArgumentError(f"a cotangent has shape {seed.shape}, not {output.shape}")
            seeds.append((output.id, seed))
        gradients = backpropagate(tape.calls.copy(), tape.tracked, seeds, sources)
        return tuple(unflatten(structure, gradients))

    return unflatten(result_structure, outputs), pullback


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
        result, tape, sources, structure = _trace(*chosen.bind(function, arguments, options))
        value, aux = split_aux(result) if has_aux else (result, None)
        value = _scalar(value)
        seeds = [(value.id, Tensor(tensor(1.0).storage, value.shape, value.dtype))]
        gradients = unflatten(structure, backpropagate(tape.calls, tape.tracked, seeds, sources))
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


def custom_grad(function: Function) -> Function:
    """Give a function a gradient of your own.

    `function(*arguments, **options)` returns `(result, pullback)`. `pullback(dy)` returns a
    tuple with a gradient (or None) for each positional argument, or just the gradient if there
    is one argument. The decorated function returns `result`. Tensors that it closes over or
    gets by keyword receive no gradient, and there is a warning if one is being differentiated.
    """
    name = f"custom_grad({getattr(function, '__name__', 'function')})"
    is_builtin = is_library(getattr(function, "__module__", None))

    @functools.wraps(function)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        leaves, structure = flatten(arguments)
        inputs = [as_tensor(leaf) for leaf in leaves]
        # New identities tell an argument from the same tensor reached through a closure.
        aliases = [run_kernel("Identity", [item]) if is_watched(item) else item for item in inputs]
        tapes, outer = recording_tapes(), state.custom_scope
        scope = CustomScope(tapes, aliases)
        try:
            state.custom_scope = scope
            # Run it on the tape, so that what the pullback closes over has higher derivatives.
            pair = function(*unflatten(structure, aliases), **options)
        finally:
            state.custom_scope = outer
        if not (isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1])):
            raise GradientError(f"{name} must return (result, pullback)")
        outputs, output_structure = flatten(pair[0])
        pullback = pair[1]

        def gradient(dys: list[Tensor]) -> dict[str, Any]:
            found = pullback(unflatten(output_structure, dys))
            is_wrapped = isinstance(found, tuple) and len(found) == 1
            if len(arguments) == 1 and not is_wrapped:
                found = [found]
            try:
                return {VARIADIC: leaves_like(structure, found)}
            except ArgumentError as error:
                raise ArgumentError(
                    f"the pullback of {name} must return a gradient for each argument: {error}"
                ) from None

        results = [as_tensor(output) for output in outputs]
        if any(map(is_watched, inputs)) and not all(scope.covers(t, results) for t in tapes):
            warn_user(
                f"{name} closes over a tensor that is being differentiated, or gets it by keyword, "
                f"and gives it no gradient. Make it a positional argument. {ON_PURPOSE}",
                GradientWarning,
            )
        rule = Gradient(gradient, is_builtin=is_builtin)
        results = record(tapes, name, rule, {VARIADIC: inputs}, results, {})
        return unflatten(output_structure, results)

    return wrapped


def stop_gradient(x: Any) -> Tensor:
    """Return `x`'s value as a constant, through which no gradient flows."""
    value = as_tensor(x)
    return Tensor(value.storage, value.shape, value.dtype)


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


def _trace(function: Function, primals: Sequence[Any]) -> tuple[Any, Tape, list[Tensor], Any]:
    leaves, structure = flatten(tuple(primals))
    sources = []
    for leaf in map(as_tensor, leaves):
        if not leaf.dtype.is_inexact:
            raise DTypeError(
                f"cannot differentiate with respect to {leaf.dtype}; pass floats. A dataclass can "
                "keep other values in a field(metadata={'static': True})"
            )
        # Each source needs an identity of its own, and outer tapes must see where it came from.
        alias: Tensor = run_kernel("Identity", [leaf])
        sources.append(alias)
    tape, outer = Tape(sources), state.tapes
    try:
        LIVE_TAPES.append(tape)
        state.tapes = (*outer, tape)
        return function(*unflatten(structure, sources)), tape, sources, structure
    finally:
        state.tapes = outer
        if tape in LIVE_TAPES:  # an interrupt may have come first
            LIVE_TAPES.remove(tape)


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
