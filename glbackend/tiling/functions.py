"""Puts models, PyTorch modules and plain functions of one picture on one footing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..common.dtypes import FLOAT32, DType
from ..common.errors import ArgumentError, DTypeError
from ..engine import Tensor
from ..models import Model
from .modules import AnySizeModule, is_module


class PictureFunction(NamedTuple):
    """`shape` and `dtype` are what a model declares for its input. None is any size, or rank."""

    call: Callable[[Tensor], Any]
    shape: tuple[int | None, ...] | None = None
    dtype: DType = FLOAT32
    prefers_channels_first: bool = False  # where the shape leaves that open


def picture_function(source: Any) -> PictureFunction:
    if isinstance(source, PictureFunction):
        return source
    if is_module(source):
        return PictureFunction(AnySizeModule(source), prefers_channels_first=True)
    is_method = getattr(source, "__name__", None) == "predict"
    if isinstance(model := getattr(source, "__self__", None) if is_method else source, Model):
        if len(model.inputs) != 1:
            wanted = " and ".join(map(str, model.inputs)) or "no inputs"
            raise ArgumentError(f"the model must take one picture, but it takes {wanted}")
        (spec,) = model.inputs
        return PictureFunction(model.predict, spec.shape, spec.dtype, model.format == "onnx")
    if not callable(source):
        raise DTypeError(f"expected a model or a function, got {type(source).__name__}")
    return PictureFunction(source)
