"""Random numbers, drawn on the GPU.

Every op takes a `seed`. One seed always gives the same numbers, and different seeds, however close,
give unrelated ones. It may be a number, an int32 scalar tensor, or None for fresh numbers. Under
`jit`, None is an error and a number is fixed at capture: pass a tensor in as an argument.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from ..common.dtypes import FLOAT32, INT32, as_dtype
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_float, as_shape, broadcasts_to
from ..engine import Tensor, TensorLike, as_tensor, backend
from ..kernels.random import as_seed
from .base import as_float_tensor, batched, op, run

__all__ = [
    "dropout",
    "multinomial",
    "random_normal",
    "random_uniform",
    "random_uniform_int",
    "truncated_normal",
]

Seed: TypeAlias = float | Tensor | None


@op
def random_uniform(
    shape: int | Sequence[int],
    minval: float = 0,
    maxval: float = 1,
    dtype: Any = "float32",
    seed: Seed = None,
) -> Tensor:
    """Numbers spread evenly from `minval` up to, but not including, `maxval`.

    `seed` is a number, an int32 scalar tensor (which `jit` needs), or None for fresh numbers.
    """
    kernel = {FLOAT32: "RandomUniform", INT32: "RandomUniformInt"}.get(as_dtype(dtype))
    if kernel is None:
        raise DTypeError(f"dtype must be float32 or int32, got {dtype}")
    return _draw(kernel, seed, shape=shape, minval=minval, maxval=maxval)


@op
def random_uniform_int(
    shape: int | Sequence[int], minval: int, maxval: int, seed: Seed = None
) -> Tensor:
    """Integers from `minval` to `maxval - 1`, all equally likely."""
    return random_uniform(shape, minval, maxval, INT32, seed)


@op
def random_normal(
    shape: int | Sequence[int],
    mean: TensorLike = 0.0,
    std_dev: TensorLike = 1.0,
    dtype: Any = "float32",
    seed: Seed = None,
) -> Tensor:
    """Normally distributed numbers. `mean` and `std_dev` may be tensors, and get gradients."""
    return _rescale(_draw("RandomStandardNormal", seed, shape=shape), mean, std_dev, dtype)


@op
def truncated_normal(
    shape: int | Sequence[int],
    mean: TensorLike = 0.0,
    std_dev: TensorLike = 1.0,
    dtype: Any = "float32",
    seed: Seed = None,
) -> Tensor:
    """Like `random_normal`, without the numbers more than two `std_dev` from the mean."""
    return _rescale(_draw("TruncatedNormal", seed, shape=shape), mean, std_dev, dtype)


@op
def multinomial(
    logits: TensorLike, num_samples: int, seed: Seed = None, normalized: bool = False
) -> Tensor:
    """Draw `num_samples` class indices, with replacement, for each row of [batch, classes].

    The batch axis is optional. With `normalized`, the rows are probabilities instead of logits.
    """
    key = as_seed(backend(), seed)
    attrs = {"num_samples": num_samples, "normalized": normalized}
    return batched(as_tensor(logits), 2, "logits", lambda x: run("Multinomial", [x, key], **attrs))


@op
def dropout(
    x: TensorLike, rate: float, noise_shape: Sequence[int | None] | None = None, seed: Seed = None
) -> Tensor:
    """Zero each element with probability `rate`, and divide the others by `1 - rate`.

    Along an axis where `noise_shape` is 1, elements are kept or dropped together. None in it
    stands for the size of `x` there.
    """
    x = as_float_tensor(x)
    if not 0 <= (dropped := as_float(rate, "rate")) < 1:
        raise ArgumentError(f"rate must be at least 0 and below 1, got {rate}")
    shape = x.shape if noise_shape is None else _noise_shape(noise_shape, x)
    if not dropped:
        return x
    keep = _draw("RandomBernoulli", seed, shape=shape, probability=1 - dropped)
    return run("Select", [keep, x * (1 / (1 - dropped)), 0.0])


def _noise_shape(wanted: Any, x: Tensor) -> Sequence[int]:
    if isinstance(wanted, (list, tuple)) and len(wanted) == x.ndim:
        wanted = [own if size is None else size for size, own in zip(wanted, x.shape, strict=True)]
    if not broadcasts_to(shape := as_shape(wanted, "noise_shape"), x.shape):
        raise ArgumentError(f"noise_shape {shape} does not broadcast to {x.shape}")
    return shape


def _draw(kernel: str, seed: Seed, **attrs: Any) -> Tensor:
    return run(kernel, [as_seed(backend(), seed)], **attrs)


def _rescale(standard: Tensor, mean: TensorLike, std_dev: TensorLike, dtype: Any) -> Tensor:
    if as_dtype(dtype) not in (FLOAT32, INT32):
        raise DTypeError(f"dtype must be float32 or int32, got {dtype}")
    result = standard * std_dev + mean
    if result.shape != standard.shape:
        raise ArgumentError(f"mean and std_dev must broadcast to the shape {standard.shape}")
    return run("Round", [result]).astype(INT32) if as_dtype(dtype) is INT32 else result
