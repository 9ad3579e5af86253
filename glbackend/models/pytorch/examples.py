"""The example call that a module is traced with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ...common.shapes import Shape
from ...common.trees import tree_map
from ...engine import Tensor

Tensors = dict[str, torch.Tensor]


class Example(NamedTuple):
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    dynamic_shapes: Any

    def tensors(self, names: Iterable[str]) -> Tensors:
        """Its tensors in order, which is also the order of a trace's inputs."""
        leaves = pytree.tree_leaves(self[:2])
        return dict(zip(names, (x for x in leaves if isinstance(x, torch.Tensor)), strict=True))

    def holding(self, tensors: Iterable[torch.Tensor]) -> Example:
        given = iter(tensors)
        arguments, keywords = pytree.tree_map_only(torch.Tensor, lambda _: next(given), self[:2])
        return Example(arguments, keywords, self.dynamic_shapes)

    def resized(self, shapes: Mapping[str, Shape]) -> Example:
        return self.holding(_resized(x, shapes[name]) for name, x in self.tensors(shapes).items())


def as_example(module: torch.nn.Module, given: Any, dynamic_shapes: Any) -> Example:
    if isinstance(given, Mapping):
        arguments, keywords = (), dict(given)
    else:
        arguments, keywords = tuple(given) if isinstance(given, (tuple, list)) else (given,), {}
    if hasattr(dynamic_shapes, "dynamic_shapes"):  # a ShapesCollection, which knows these tensors
        dynamic_shapes = dynamic_shapes.dynamic_shapes(module, arguments, keywords)
    arguments, keywords = tree_map(_as_torch, (arguments, keywords))
    return Example(arguments, keywords, dynamic_shapes)


def _as_torch(value: Any) -> Any:
    if isinstance(value, torch.Tensor):  # a copy, since one tensor given twice is two inputs
        return value.detach().clone(memory_format=torch.contiguous_format)
    if not isinstance(value, (np.ndarray, Tensor)):
        return value
    example = torch.tensor(np.array(value, order="C"))
    return example.float() if example.is_floating_point() else example


def _resized(x: torch.Tensor, shape: Shape) -> torch.Tensor:
    """Cut short or repeated, so that indices and masks keep to their values."""
    if not x.numel():
        return x.new_zeros(shape)
    for axis, size in enumerate(shape):
        x = x.index_select(axis, torch.arange(size, device=x.device) % x.shape[axis])
    return x
