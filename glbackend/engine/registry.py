"""The kernel and gradient registries."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..common.dtypes import ANY, REAL, DType, as_dtype
from ..common.errors import ArgumentError
from .forms import Form

Function = TypeVar("Function", bound=Callable[..., Any])

VARIADIC = "tensors"  # the input that a kernel such as Concat gets its list under
_BUILT_IN = __name__.partition(".")[0] + ".kernels."


@dataclass(frozen=True)
class Kernel:
    name: str
    function: Callable[..., Any]
    inputs: tuple[str, ...]
    required_inputs: frozenset[str]
    list_inputs: frozenset[str]
    attrs: frozenset[str] | None  # None if it takes any
    flags: frozenset[str]  # the attrs whose default is True or False
    defaults: dict[str, Any]
    dtypes: tuple[DType, ...]
    indices: tuple[str, ...]
    host: bool
    convert: Callable[[Any], Any] | None
    form: Form | Callable[[Any], Form] | None
    # For the library's own kernels that hold a trace or a pullback, in place of a `Gradient`. It
    # gets a call and which of its tensors are watched, makes the call, and returns the outputs and
    # their pullback. That takes a list of gradients and returns one, with None for zeros.
    differentiate: Callable[[Any, list[bool]], tuple[Any, Any]] | None
    is_repeatable: bool  # an eager call's passes may be remembered: see `reruns`


@dataclass(frozen=True)
class Gradient:
    function: Callable[..., Any]
    inputs_to_save: tuple[str, ...] = ()
    outputs_to_save: tuple[str, ...] = ()
    shapes_to_save: tuple[str, ...] = ()
    attrs: frozenset[str] | None = None
    is_linear: bool = False  # in dy, and written with ops


KERNELS: dict[str, Kernel] = {}
GRADIENTS: dict[str, Gradient] = {}


def register_kernel(
    name: str,
    *,
    dtypes: Sequence[Any] = REAL,
    indices: Sequence[str] = (),
    host: bool = False,
    inputs: Sequence[str] | None = None,
    convert: Callable[[Any], Any] | None = None,
    lists: Sequence[str] = (),
    form: Form | Callable[[Any], Form] | None = None,
) -> Callable[[Function], Function]:
    """Register `function(backend, *inputs, **attrs)` as a kernel, replacing any of that name.

    Its positional parameters name the inputs (or `inputs` does), and its keyword-only ones the
    attrs. A kernel over a list of tensors has one input, called `tensors`; any other input that
    is a list is named in `lists`. An attr whose default is True or False refuses text such as
    "false". The kernel returns a tensor or a list of them.

    Inputs named in `indices` must be int32, and the others one of `dtypes`.
    `host` declares a kernel that reads its inputs back and computes on the CPU.
    `convert` sees each input first, and may turn it into something that `tensor` takes.
    `form` is how built-in kernels tell `vmap` what they do. It loops over a kernel without one.
    """

    def register(function: Function) -> Function:
        KERNELS[name] = define_kernel(
            name,
            function,
            dtypes=dtypes,
            indices=indices,
            host=host,
            inputs=inputs,
            convert=convert,
            lists=lists,
            form=form,
        )
        return function

    return register


def define_kernel(
    name: str,
    function: Callable[..., Any],
    *,
    dtypes: Sequence[Any] = ANY,
    indices: Sequence[str] = (),
    host: bool = False,
    inputs: Sequence[str] | None = None,
    convert: Callable[[Any], Any] | None = None,
    lists: Sequence[str] = (),
    form: Form | Callable[[Any], Form] | None = None,
    differentiate: Callable[[Any, list[bool]], tuple[Any, Any]] | None = None,
) -> Kernel:
    """Make a kernel without registering it, as the transforms do for their own calls."""
    parameters = list(inspect.signature(function).parameters.values())[1:]
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    keywords = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
    return Kernel(
        name,
        function,
        tuple(inputs or (p.name for p in positional)),
        frozenset(inputs or (p.name for p in positional if p.default is p.empty)),
        frozenset([VARIADIC, *_names(lists)]),
        None if _takes_any(parameters) else frozenset(p.name for p in keywords),
        frozenset(p.name for p in keywords if type(p.default) is bool),
        {p.name: p.default for p in keywords if p.default is not p.empty},
        tuple(map(as_dtype, dtypes)),
        _names(indices),
        host,
        convert,
        form,
        differentiate,
        not host and str(getattr(function, "__module__", None)).startswith(_BUILT_IN),
    )


def register_gradient(
    name: str,
    *,
    inputs_to_save: Sequence[str] = (),
    outputs_to_save: Sequence[str] = (),
    shapes_to_save: Sequence[str] = (),
    linear: bool = False,
) -> Callable[[Function], Function]:
    """Register `function(dy, ...)` as the gradient of the kernel `name`.

    After `dy` (a list if the kernel returns one) it gets, by keyword: the inputs that
    `inputs_to_save` names; the outputs, in order, under the names in `outputs_to_save`;
    `x_shape` for each input `x` in `shapes_to_save`; and those attrs that it has parameters for.

    It returns a dict from input names to functions without arguments (a list of them for a list
    input), of which only the needed ones are called. Each gives the gradient, which may still
    be in the broadcast shape, or None for zero. Write them with ops, so that they can be
    differentiated in turn. `linear` promises that they are, and that they are linear in `dy`;
    `jvp` tests that otherwise.
    """

    def register(function: Function) -> Function:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        GRADIENTS[name] = Gradient(
            function,
            _names(inputs_to_save),
            _names(outputs_to_save),
            _names(shapes_to_save),
            None if _takes_any(parameters) else frozenset(p.name for p in parameters),
            is_linear=linear,
        )
        return function

    return register


def _takes_any(parameters: list[inspect.Parameter]) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in parameters)


def _names(names: Sequence[str]) -> tuple[str, ...]:
    if not all(isinstance(name, str) for name in names):
        raise ArgumentError(f"expected names, got {names!r}")
    return (names,) if isinstance(names, str) else tuple(names)
