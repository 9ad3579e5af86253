"""Puts models and plain functions of one picture on one footing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..common.dtypes import FLOAT32, DType
from ..common.errors import ArgumentError, DTypeError
from ..engine import Tensor
from ..models import Model


class PictureFunction(NamedTuple):
    """`shape` and `dtype` are what a model declares for its input. None is any size, or rank."""

    call: Callable[[Tensor], Any]
    shape: tuple[int | None, ...] | None = None
    dtype: DType = FLOAT32


def picture_function(model_or_function: Any) -> PictureFunction:
    if isinstance(model_or_function, PictureFunction):
        return model_or_function
    model = model_or_function
    if getattr(model_or_function, "__name__", None) == "predict":
        model = getattr(model_or_function, "__self__", None)
    if isinstance(model, Model):
        if len(model.inputs) != 1:
            wanted = " and ".join(map(str, model.inputs)) or "no inputs"
            raise ArgumentError(f"the model must take one picture, but it takes {wanted}")
        return PictureFunction(model.predict, model.inputs[0].shape, model.inputs[0].dtype)
    if not callable(model_or_function):
        raise DTypeError(f"expected a model or a function, got {type(model_or_function).__name__}")
    return PictureFunction(model_or_function)
