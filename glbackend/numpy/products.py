"""Products of vectors, matrices and tensors, and convolutions of vectors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..common.dtypes import BOOL, COMPLEX64, FLOAT32, INT32
from ..common.errors import ArgumentError, DTypeError
from ..common.shapes import as_axis, as_choice, as_int, as_ints, check_rank
from ..engine import Tensor, TensorLike, as_tensor, tensor
from ..ops.base import operands
from .arithmetic import conjugate, multiply
from .axes import moveaxis, ravel
from .base import check_least_rank, converted, public
from .joining import atleast_1d

__all__ = [
    "convolve", "correlate", "cross", "dot", "einsum", "inner", "kron", "matmul", "matvec", "outer",
    "tensordot", "vdot", "vecdot", "vecmat",
]  # fmt: skip


def _multilinear(product: Callable[..., Tensor], factors: Sequence[Tensor]) -> Tensor:
    """Extend a product of float32 and int32 tensors to complex64 and bool ones."""
    for place, factor in enumerate(factors):
        if factor.dtype is COMPLEX64:
            real, imag = (
                _multilinear(product, [*factors[:place], part(factor), *factors[place + 1 :]])
                for part in (ops.real, ops.imag)
            )
            return real + 1j * imag if real.dtype is COMPLEX64 else ops.complex(real, imag)
    result = product(*[tensor(item, INT32) if item.dtype is BOOL else item for item in factors])
    return tensor(result, BOOL) if all(item.dtype is BOOL for item in factors) else result


@public
def matmul(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    return _multilinear(ops.matmul, operands(x1, x2))


@public
def einsum(
    subscripts: str, /, *operands: TensorLike, optimize: Any = False, dtype: Any = None
) -> Tensor:
    """The order of the contractions is always chosen greedily, whatever `optimize` says."""
    if not isinstance(subscripts, str):
        raise DTypeError('the subscripts must be a string, such as "ij,jk->ik"')
    factors = [converted(item, dtype) for item in operands]
    return _multilinear(lambda *parts: ops.einsum(subscripts, *parts), factors)


@public
def tensordot(a: TensorLike, b: TensorLike, axes: Any = 2) -> Tensor:
    a, b = operands(a, b)
    if not isinstance(axes, (list, tuple)):
        count = as_int(axes, "axes", minimum=0)
        axes = (range(-count, 0), range(count))
    if len(axes) != 2:
        raise ArgumentError(f"axes must be a count, or the axes of a and those of b; got {axes}")
    a_axes = [as_axis(axis, a.ndim) for axis in as_ints(axes[0], "axes")]
    b_axes = [as_axis(axis, b.ndim) for axis in as_ints(axes[1], "axes")]
    summed = [a.shape[axis] for axis in a_axes]
    if summed != [b.shape[axis] for axis in b_axes]:
        raise ArgumentError(
            f"axes {a_axes} of shape {a.shape} do not match axes {b_axes} of shape {b.shape}"
        )
    count, depth = len(summed), math.prod(summed)
    a, b = moveaxis(a, a_axes, range(-count, 0)), moveaxis(b, b_axes, range(count))
    rows, columns = a.shape[: a.ndim - count], b.shape[count:]
    if not rows and not columns:
        return einsum("i,i", ravel(a), ravel(b))
    product = matmul(a.reshape(math.prod(rows), depth), b.reshape(depth, math.prod(columns)))
    return product.reshape(rows + columns)


@public
def dot(a: TensorLike, b: TensorLike) -> Tensor:
    a, b = operands(a, b)
    return tensordot(a, b, (-1, max(b.ndim - 2, 0))) if a.ndim and b.ndim else multiply(a, b)


@public
def inner(a: TensorLike, b: TensorLike, /) -> Tensor:
    a, b = operands(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else multiply(a, b)


@public
def vdot(a: TensorLike, b: TensorLike, /) -> Tensor:
    return dot(conjugate(ravel(a)), ravel(b))


@public
def vecdot(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> Tensor:
    a, b = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ArgumentError(f"the vectors have sizes {a.shape[-1]} and {b.shape[-1]}")
    return einsum("...i,...i->...", conjugate(a), b)


@public
def matvec(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    check_least_rank(matrices := as_tensor(x1), 2)
    return matmul(matrices, as_tensor(x2)[..., None])[..., 0]


@public
def vecmat(x1: TensorLike, x2: TensorLike, /) -> Tensor:
    check_least_rank(matrices := as_tensor(x2), 2)
    return matmul(conjugate(x1)[..., None, :], matrices)[..., 0, :]


@public
def outer(a: TensorLike, b: TensorLike) -> Tensor:
    return multiply(ravel(a)[:, None], ravel(b))


@public
def kron(a: TensorLike, b: TensorLike) -> Tensor:
    a, b = operands(a, b)
    rank = max(a.ndim, b.ndim)
    coarse, fine = ((1,) * (rank - item.ndim) + item.shape for item in (a, b))
    a = a.reshape([size for extent in coarse for size in (extent, 1)])
    b = b.reshape([size for extent in fine for size in (1, extent)])
    return multiply(a, b).reshape([m * n for m, n in zip(coarse, fine, strict=True)])


@public
def cross(
    a: TensorLike,
    b: TensorLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Tensor:
    if axis is not None:
        axisa = axisb = axisc = axis
    u, v = ops.unstack(a, axisa), ops.unstack(b, axisb)
    if not {len(u), len(v)} <= {2, 3}:
        raise ArgumentError(f"the vectors must have 2 or 3 elements, got {len(u)} and {len(v)}")
    z = u[0] * v[1] - u[1] * v[0]
    if len(u) == len(v) == 2:
        return z
    uz, vz = (parts[2] if len(parts) == 3 else 0 for parts in (u, v))
    return ops.stack([u[1] * vz - uz * v[1], uz * v[0] - u[0] * vz, z], axisc)


def _sliding_products(signal: Tensor, taps: Tensor) -> Tensor:
    """The dot product of `taps` with each stretch of `signal` that they fit on."""
    if FLOAT32 not in (signal.dtype, taps.dtype):  # the convolution kernels take floats only
        return ops.matmul(ops.frame(signal, taps.size, 1), taps)
    signal, taps = tensor(signal, FLOAT32), tensor(taps, FLOAT32)
    return ravel(ops.conv1d(signal.reshape(1, -1, 1), taps.reshape(-1, 1, 1), 1, "valid"))


@public
def convolve(a: TensorLike, v: TensorLike, mode: str = "full") -> Tensor:
    taps, signal = sorted(atleast_1d(v, a), key=lambda item: item.size)
    for item in (signal, taps):
        check_rank(item.shape, "each input", 1)
    if not taps.size:
        raise ArgumentError("neither input may be empty")
    reach = taps.size - 1
    margins = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    padded = ops.pad(signal, [margins[as_choice(mode, "mode", margins)]])
    return _multilinear(_sliding_products, [padded, taps[::-1]])


@public
def correlate(a: TensorLike, v: TensorLike, mode: str = "valid") -> Tensor:
    a, v = operands(a, v)
    if a.size < v.size:  # NumPy swaps them, which decides where mode "same" is centred
        return conjugate(correlate(v, a, mode))[::-1]
    check_rank(v.shape, "each input", 1)
    return convolve(a, conjugate(v)[::-1], mode)
