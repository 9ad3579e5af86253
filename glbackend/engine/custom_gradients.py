"""`custom_grad`: a function runs as usual, and one more call then reroutes its gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from ..common.errors import ON_PURPOSE, ArgumentError, CaptureError, GradientError
from ..common.trees import flatten, leaves_like, unflatten
from .autodiff import merged
from .backprop import fitted
from .calls import Call, as_list, send
from .convert import as_tensor
from .dependence import STOP_GRADIENT
from .dispatch import call_kernel, run_kernel
from .forms import Composite
from .registry import define_kernel
from .state import Interpreter, Stack, current_tracer, run_under, state
from .tape import TensorInfo
from .tensors import Tensor
from .traces import Trace, Tracer
from .watching import may_be_differentiated, tapes_of

Function = Callable[..., Any]
FlatPullback = Callable[[list[Tensor]], Sequence[Tensor | None]]

# A pullback may call its own function, so a trace holds them only to this order of derivative.
_DEEPEST_PULLBACK = 3


def custom_grad(function: Function, *, linear: bool = False) -> Function:
    """Give a function a gradient of your own.

    `function(*arguments, **options)` returns `(result, pullback)`. `pullback(dy)` returns a
    tuple with a gradient (or None) for each positional argument, or just the gradient if there
    is one argument. The decorated function returns `result`. Differentiating it by a tensor that
    it closes over, or gets by keyword, is a `GradientError`. `linear` is as in `register_gradient`.
    """
    name = f"custom_grad({getattr(function, '__name__', 'function')})"

    @functools.wraps(function)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        leaves, structure = flatten(arguments)
        inputs = [as_tensor(leaf) for leaf in leaves]

        def run(given: list[Tensor]) -> tuple[list[Tensor], Any, Function]:
            pair = function(*unflatten(structure, given), **options)
            if not (isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1])):
                raise GradientError(f"{name} must return (result, pullback)")
            outputs, output_structure = flatten(pair[0])
            return list(map(as_tensor, outputs)), output_structure, pair[1]

        if not any(map(may_be_differentiated, inputs)):
            results, output_structure, _ = run(inputs)
            return unflatten(output_structure, results)
        # New identities tell an argument from the same tensor reached through a closure.
        aliases = [run_kernel("Identity", [x]) if may_be_differentiated(x) else x for x in inputs]
        scope, infos = _Scope(aliases), list(map(TensorInfo.of, inputs))
        # Tapes see it run, so that what the pullback closes over has higher derivatives.
        results, output_structure, pullback = run_under(scope, run, aliases)

        def flat_pullback(dys: list[Tensor]) -> list[Tensor | None]:
            found = pullback(unflatten(output_structure, dys))
            is_wrapped = isinstance(found, tuple) and len(found) == 1
            try:
                parts = leaves_like(structure, [found] if single and not is_wrapped else found)
            except ArgumentError as error:
                raise ArgumentError(
                    f"the pullback of {name} must return a gradient for each argument: {error}"
                ) from None
            return [
                None
                if part is None or not info.dtype.is_inexact
                else fitted(part, info, f"{name}'s input")
                for part, info in zip(parts, infos, strict=True)
            ]

        single = len(arguments) == 1
        kept, given, residuals = _as_data(flat_pullback, results)
        groups = {
            "results": results,
            "arguments": inputs,
            "closed": list(scope.outside(results).values()),
            "residuals": residuals,
        }
        attrs = {"name": name, "pullback": kept, "given": given, "linear": linear}
        return unflatten(output_structure, call_kernel(CUSTOM_GRADIENT, groups, attrs))

    return wrapped


class _Scope(Interpreter):
    """Follows which tensors, other than its arguments, the function's values depend on."""

    def __init__(self, arguments: Iterable[Tensor]) -> None:
        self.tracer = current_tracer()
        self._tapes = tapes_of(state.stack)
        self._outside: dict[int, dict[int, Tensor]] = {tensor.id: {} for tensor in arguments}

    def handle(self, call: Call, below: Stack) -> Any:
        result = send(call, below)
        found = {} if call.kernel is STOP_GRADIENT else self.outside(call.tensors)
        self._outside.update((y.id, found if y.dtype.is_inexact else {}) for y in as_list(result))
        return result

    def outside(self, tensors: Iterable[Tensor]) -> dict[int, Tensor]:
        found: dict[int, Tensor] = {}
        for tensor in tensors:
            if tensor.id in self._outside:
                found |= self._outside[tensor.id]
            elif may_be_differentiated(tensor):
                found[tensor.id] = tensor
        return found

    def speaks_for(self, tensor_id: int, tape: Any) -> bool:
        return tape in self._tapes and not self._outside.get(tensor_id, True)


class _PullbackTracer(Tracer):
    pass


def _as_data(
    pullback: FlatPullback, results: list[Tensor]
) -> tuple[FlatPullback | Trace, list[bool], list[Tensor]]:
    """In a trace, a pullback closes over stand-ins, so it is traced too.

    Also returns which arguments that trace gives a gradient for, and those stand-ins.
    """
    tracer, given = current_tracer(), list[bool]()
    if not (tracer and tracer.may_be_differentiated):
        return pullback, given, []

    def without_nones(dys: list[Tensor]) -> list[Tensor]:
        found = pullback(dys)
        given.extend(part is not None for part in found)
        return [part for part in found if part is not None]

    cause = f"it is differentiated more than {_DEEPEST_PULLBACK} times"
    if sum(isinstance(item, _PullbackTracer) for item in state.stack) < _DEEPEST_PULLBACK:
        try:
            inner = _PullbackTracer(tracer.placeholder.transform)
            trace, residuals = inner.trace(without_nones, results)
            return trace, given, residuals
        except CaptureError as error:  # which matters only if the gradient is ever asked for
            cause = str(error)

    def refuse(dys: list[Tensor]) -> NoReturn:
        raise GradientError(f"a custom_grad function's pullback cannot be traced: {cause}")

    return refuse, given, []


def _zeros(like: TensorInfo) -> Tensor:
    zeros: Tensor = run_kernel("Fill", {}, {"shape": like.shape, "value": 0, "dtype": like.dtype})
    return zeros


def _pass_results_on(
    backend: Any,
    results: list[Tensor],
    arguments: list[Tensor],
    closed: list[Tensor],
    residuals: list[Tensor],
    *,
    name: str,
    pullback: FlatPullback | Trace,
    given: list[bool],
    linear: bool,
) -> list[Tensor]:
    return results


def _differentiate(call: Call, wanted: list[bool]) -> tuple[Any, Any]:
    counts = [len(call.inputs[name]) for name in ("results", "arguments", "closed")]
    first, stop = counts[0], counts[0] + counts[1]
    has_argument, has_closed = any(wanted[first:stop]), any(wanted[stop : sum(counts)])
    likes = list(map(TensorInfo.of, call.inputs["results"]))
    residuals, attrs = call.inputs["residuals"], call.attrs

    def pullback(found: list[Tensor | None]) -> Sequence[Tensor | None]:
        if not has_argument:  # so the user's gradient has no part in it
            return [*found, *[None] * (len(wanted) - first)]
        if has_closed:
            raise GradientError(
                f"{attrs['name']} closes over a tensor that is being differentiated, or gets it by "
                f"keyword, and gives it no gradient. Make it a positional argument. {ON_PURPOSE}"
            )
        dys = [_zeros(like) if dy is None else dy for dy, like in zip(found, likes, strict=True)]
        if isinstance(own := attrs["pullback"], Trace):
            gradients = merged(attrs["given"], own.run([*dys, *residuals]), [None] * counts[1])
        else:
            gradients = own(dys)
        return [*[None] * first, *gradients, *[None] * (len(wanted) - stop)]

    return send(call, state.stack), pullback


@dataclass(frozen=True)
class Rerouted(Composite):
    """The form of the call that `custom_grad` adds. Its values are the function's results."""


CUSTOM_GRADIENT = define_kernel(
    "CustomGradient",
    _pass_results_on,
    lists=("results", "arguments", "closed", "residuals"),
    form=Rerouted(lambda results, **rest: results),
    differentiate=_differentiate,
)
