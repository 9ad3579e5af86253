"""Traces a module with `torch.export`, and notes what that would lose or cannot follow."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch.export import Dim, ExportedProgram
from torch.fx.experimental import _config as shape_config
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree
from torch.utils.checkpoint import CheckpointFunction

from ...common.errors import ModelError
from .aliases import Aliases
from .examples import Example
from .markers import refusing_gradient
from .modes import restoring
from .recurrent import RECURRENT_OPS, recurrent_layers


def trace(module: torch.nn.Module, example: Example) -> ExportedProgram:
    # Without the first setting, a free axis is taken never to be 0 or 1, and no guard says so.
    with (
        exporting(),
        shape_config.patch(backed_size_oblivious=True),
        _marking_custom_functions(),
        _hooked(module),
        _Interceptor(module),
    ):
        return torch.export.export(
            module,
            example.arguments,
            example.keywords,
            dynamic_shapes=pytree.tree_map(_without_promises, example.dynamic_shapes),
            strict=False,
            prefer_deferred_runtime_asserts_over_guards=True,
        )


@contextmanager
def _hooked(module: torch.nn.Module) -> Iterator[None]:
    """Bring into the trace what happens outside `forward`."""

    def mark(part: Any, args: Any, results: Any) -> Any:
        cause = f"{type(part).__name__} has a backward hook"
        return pytree.tree_map_only(
            torch.Tensor, lambda result: refusing_gradient(result, [result], cause), results
        )

    def switch_again(*_: Any) -> None:
        module.eval()  # what a layer prepares from its weights then follows them

    with restoring(module):
        for part in module.modules():
            if part._backward_hooks or part._backward_pre_hooks:
                part._backward_hooks.clear()
                part._backward_pre_hooks.clear()
                part.register_forward_hook(mark)
        if not module.training:
            module.register_forward_pre_hook(switch_again)
        yield


def graph_modules(program: ExportedProgram) -> list[torch.fx.GraphModule]:
    """The program's graph, and the bodies of its branches, loops and regions."""
    parts = program.graph_module.modules()
    return [part for part in parts if isinstance(part, torch.fx.GraphModule)]


def graph_text(program: ExportedProgram) -> str:
    """The same for two traces that compute the same."""
    constants = {name: c.tolist() for name, c in program.constants.items() if _is_lifted(name)}
    return "".join(part.code for part in graph_modules(program)) + repr(constants)


def _is_lifted(name: str) -> bool:
    """Whether `forward` made this constant itself, so that it may differ between the modes."""
    return name.rpartition(".")[2].startswith("lifted_tensor")


@contextmanager
def exporting() -> Iterator[None]:
    """Report a failure by its first cause. The module's own code may raise anything."""
    try:
        yield
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, torch.onnx.OnnxExporterError) and cause.__cause__:
            cause = cause.__cause__
        first, *rest = str(cause).strip().splitlines() or [type(cause).__name__]
        line = " ".join([first, *rest[:1]]) if first.endswith(":") else first
        frames = [f for f in traceback.extract_tb(cause.__traceback__) if f.name == "forward"]
        place = f", at `{frames[-1].line}`" if frames and frames[-1].line else ""
        raise ModelError(f"PyTorch cannot export the module: {line}{place}") from error


def _without_promises(axis: Any) -> Any:
    """A named `Dim` fails the export unless its range meets every guard. The model checks those."""
    if isinstance(axis, str):
        return Dim.DYNAMIC
    return Dim.AUTO if isinstance(axis, Dim) else axis


class _Interceptor(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self._aliases = Aliases(module)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if not torch.compiler.is_dynamo_compiling():
            args, kwargs = pytree.tree_map_only(torch.Tensor, self._aliases.traced, (args, kwargs))
        if function == torch.Tensor.data.__get__:
            return args[0].detach()
        if function == torch.Tensor.data.__set__:
            return _assign_data(*args)
        if function is torch.Tensor.register_hook:
            args[0].copy_(refusing_gradient(args[0], args[:1], "a tensor has a hook"))
        if function in RECURRENT_OPS and (result := recurrent_layers(function, *args)):
            return result
        if not _is_unseen_no_grad():
            return function(*args, **(kwargs or {}))
        detached, kwargs = pytree.tree_map_only(torch.Tensor, torch.detach, (args, kwargs or {}))
        result = function(*detached, **kwargs)
        return args[0] if args and result is detached[0] else result


def _is_unseen_no_grad() -> bool:
    """A trace does not record inference mode, nor `no_grad` inside an `autocast` region."""
    if torch.is_grad_enabled() or torch.compiler.is_dynamo_compiling():
        return False
    torch.autocast_increment_nesting()  # there is no other way to read it
    return bool(torch.autocast_decrement_nesting() or torch.is_inference_mode_enabled())


def _assign_data(target: torch.Tensor, value: torch.Tensor) -> None:
    """`target.data = value`, which would crash the tracer."""
    if target.shape != value.shape or target.dtype != value.dtype:
        raise ModelError("it assigns a tensor's `data` another shape or dtype")
    target.detach().copy_(value.detach())


@contextmanager
def _marking_custom_functions() -> Iterator[None]:
    """The tracer follows an `autograd.Function`'s `forward`, and forgets its `backward`.

    The base class is patched since modules often keep `Function.apply` in a variable.
    """
    base: Any = torch.autograd.Function.__base__
    thread = threading.current_thread()

    def apply(kind: Any, *args: Any, **kwargs: Any) -> Any:
        is_pytorchs = kind.__module__.startswith("torch._")  # those behind `cond` and its like
        if threading.current_thread() is not thread or is_pytorchs:
            return super(base, kind).apply(*args, **kwargs)
        inputs = [arg for arg in args if isinstance(arg, torch.Tensor)]
        if kind is CheckpointFunction:  # it only saves memory
            is_followed = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
            with torch.set_grad_enabled(is_followed):
                return args[0](*args[2:])
        results = super(base, kind).apply(*args, **kwargs)
        # After a `no_grad` in its `forward`, the trace would take gradients to be off for good.
        torch.set_grad_enabled(torch.is_grad_enabled())
        cause = f"{kind.__name__} is an autograd.Function, whose backward cannot be converted"
        return pytree.tree_map_only(
            torch.Tensor, lambda result: refusing_gradient(result, inputs, cause), results
        )

    with mock.patch.object(base, "apply", classmethod(apply), create=True):
        yield
