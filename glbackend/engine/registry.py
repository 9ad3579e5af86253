"""The kernel and gradient registries."""

from __future__ import annotations

import builtins
import inspect
from collections import ChainMap, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from ..common.dtypes import REAL, DType, as_dtype
from ..common.errors import ArgumentError
from .callers import is_library

Function = TypeVar("Function", bound=Callable[..., Any])

VARIADIC = "tensors"  # the input that a kernel such as Concat gets its list under


@dataclass(frozen=True)
class Kernel:
    name: str
    function: Callable[..., Any]
    inputs: tuple[str, ...]
    required_inputs: frozenset[str]
    list_inputs: frozenset[str]
    attrs: frozenset[str] | None  # None if it takes any
    flags: frozenset[str]  # the attrs annotated as bool
    defaults: dict[str, Any]
    dtypes: tuple[DType, ...]
    indices: tuple[str, ...]
    host: bool
    convert: Callable[[Any], Any] | None


@dataclass(frozen=True)
class Gradient:
    function: Callable[..., Any]
    inputs_to_save: tuple[str, ...] = ()
    outputs_to_save: tuple[str, ...] = ()
    shapes_to_save: tuple[str, ...] = ()
    attrs: frozenset[str] | None = None
    is_builtin: bool = False  # so it is known to be linear in dy, and written with ops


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
) -> Callable[[Function], Function]:
    """Register `function(backend, *inputs, **attrs)` as a kernel, replacing any of that name.

    Its positional parameters name the inputs (or `inputs` does), and its keyword-only ones the
    attrs. A kernel over a list of tensors has one input, called `tensors`; any other input that
    is a list is named in `lists`, or has the type `list[Tensor]`. An attr of type `bool` refuses
    text such as "false". The kernel returns a tensor or a list of them.

    Inputs named in `indices` must be int32, and the others one of `dtypes`.
    `host` declares a kernel that reads its inputs back and computes on the CPU.
    `convert` sees each input first, and may turn it into something that `tensor` takes.
    """

    def register(function: Function) -> Function:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        keywords = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
        types = _types_of(function, parameters)
        typed_lists = [p.name for p in positional if _is_list(types[p.name])]
        KERNELS[name] = Kernel(
            name,
            function,
            tuple(inputs or (p.name for p in positional)),
            frozenset(inputs or (p.name for p in positional if p.default is p.empty)),
            frozenset([VARIADIC, *_names(lists), *typed_lists]),
            None if _takes_any(parameters) else frozenset(p.name for p in keywords),
            frozenset(p.name for p in keywords if types[p.name] is bool),
            {p.name: p.default for p in keywords if p.default is not p.empty},
            tuple(map(as_dtype, dtypes)),
            _names(indices),
            host,
            convert,
        )
        return function

    return register


def register_gradient(
    name: str,
    *,
    inputs_to_save: Sequence[str] = (),
    outputs_to_save: Sequence[str] = (),
    shapes_to_save: Sequence[str] = (),
) -> Callable[[Function], Function]:
    """Register `function(dy, ...)` as the gradient of the kernel `name`.

    After `dy` (a list if the kernel returns one) it gets, by keyword: the inputs that
    `inputs_to_save` names; the outputs, in order, under the names in `outputs_to_save`;
    `x_shape` for each input `x` in `shapes_to_save`; and those attrs that it has parameters for.

    It returns a dict from input names to functions without arguments (a list of them for a list
    input), of which only the needed ones are called. Each gives the gradient, which may still
    be in the broadcast shape, or None for zero. Write them with ops, so that they can be
    differentiated in turn.
    """

    def register(function: Function) -> Function:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        GRADIENTS[name] = Gradient(
            function,
            _names(inputs_to_save),
            _names(outputs_to_save),
            _names(shapes_to_save),
            None if _takes_any(parameters) else frozenset(p.name for p in parameters),
            is_builtin=is_library(getattr(function, "__module__", None)),
        )
        return function

    return register


class _Unknown:
    """Stands for a name that is imported only for type checkers, and for anything made from it."""

    def __getitem__(self, other: Any) -> _Unknown:
        return self

    def __getattr__(self, name: str) -> _Unknown:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    __or__ = __ror__ = __getitem__


def _is_list(annotation: Any) -> bool:
    if isinstance(annotation, UnionType):  # such as `list[Tensor] | None`
        annotation = get_args(annotation)[0]
    return get_origin(annotation) is list


def _types_of(function: Any, parameters: list[inspect.Parameter]) -> dict[str, Any]:
    """Evaluate each annotation, so that aliases and other spellings of a type mean that type."""
    module = getattr(inspect.unwrap(function), "__globals__", {})
    names = ChainMap(module, vars(builtins), defaultdict(_Unknown))
    types = {}
    for parameter in parameters:
        found = parameter.annotation
        try:
            types[parameter.name] = eval(found, {}, names) if isinstance(found, str) else found
        except (AttributeError, SyntaxError, TypeError):  # Python lets an annotation be any text
            types[parameter.name] = Any
    return types


def _takes_any(parameters: list[inspect.Parameter]) -> bool:
    return any(p.kind is p.VAR_KEYWORD for p in parameters)


def _names(names: Sequence[str]) -> tuple[str, ...]:
    if not all(isinstance(name, str) for name in names):
        raise ArgumentError(f"expected names, got {names!r}")
    return (names,) if isinstance(names, str) else tuple(names)
