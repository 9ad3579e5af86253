"""Switches a module between evaluation and training, and leaves it as it was."""

from __future__ import annotations

import itertools
import logging
import random
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from ...common.errors import ModelError
from .aliases import memory_of

_TABLES = (dict, OrderedDict)
# The exporter's log and warnings speak of its own steps. What matters is raised.
_LOGS = ("torch.onnx", "onnx_ir", "torch.fx.experimental.symbolic_shapes")


@contextmanager
def in_mode(module: torch.nn.Module, *, training: bool) -> Iterator[None]:
    """In a training module, the parts that the user has put in evaluation mode stay in it."""
    held = [part for part in module.modules() if module.training and not part.training]
    flags = {part: part.training for top in held for part in top.modules()}
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    levels = {log: log.level for log in map(logging.getLogger, _LOGS)}
    try:
        torch.backends.mha.set_fastpath_enabled(False)  # it has no gradient, and cannot be traced
        for log in levels:
            log.setLevel(logging.ERROR)
        with (
            restoring(module),
            warnings.catch_warnings(action="ignore"),
            torch.random.fork_rng(devices=[]),
            torch.inference_mode(False),
            torch.enable_grad(),
        ):
            with _KeepingWeights(module):
                module.train(training)
                for part, flag in flags.items() if training else ():
                    if part.training != flag:
                        part.train(flag)
            yield
    finally:
        for log, level in levels.items():
            log.setLevel(level)
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


@contextmanager
def restoring(module: torch.nn.Module) -> Iterator[None]:
    """Put back the parts' attributes, and what their tables of buffers and hooks hold."""
    tables = [vars(part) for part in module.modules()]
    tables += [value for own in tables for value in own.values() if type(value) in _TABLES]
    saved = [(table, dict(table)) for table in tables]
    try:
        yield
    finally:
        for table, old in saved:
            table.clear()
            table.update(old)


@contextmanager
def refusing_host_draws() -> Iterator[None]:
    """A trace would keep the one number that was drawn, for every step."""

    def states() -> Any:
        return random.getstate(), repr(np.random.get_state())

    before = states()
    yield
    if states() != before:
        raise ModelError("it draws from Python's `random` or from NumPy's; use `torch.rand`")


class _KeepingWeights(TorchFunctionMode):  # type: ignore[misc]
    """Some layers merge an adapter into a weight in `eval()`. The two modes must share weights."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        named = itertools.chain(module.named_parameters(), module.named_buffers())
        self._names = {memory_of(x): name for name, x in named}

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        is_write = name in ("__set__", "__setitem__") or (name[-1:] == "_" and name[-2:] != "__")
        keeps_values = name == "requires_grad_" or function == torch.Tensor.requires_grad.__set__
        targets = pytree.tree_leaves(args[:1]) if is_write and not keeps_values else []
        for target in targets:
            if isinstance(target, torch.Tensor) and (weight := self._names.get(memory_of(target))):
                raise ModelError(
                    f"the module's `train()` or `eval()` changes {weight}. Turn that off, as with "
                    "loralib's merge_weights=False, or call `eval()` first to predict only"
                )
        return function(*args, **(kwargs or {}))
