"""Activation functions. All of them keep NaN."""

from __future__ import annotations

from ..common.errors import ArgumentError
from ..engine import Tensor, TensorLike
from .base import as_float_tensor, op, operands, run

__all__ = [
    "elu",
    "gelu",
    "leaky_relu",
    "log_sigmoid",
    "prelu",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "silu",
    "softplus",
    "step",
]


@op
def relu(x: TensorLike) -> Tensor:
    """max(x, 0)."""
    return run("Relu", [x])


@op
def relu6(x: TensorLike) -> Tensor:
    """x limited to the range from 0 to 6."""
    return run("Relu6", [x])


@op
def leaky_relu(x: TensorLike, alpha: float = 0.2) -> Tensor:
    """x where it is positive, and alpha * x elsewhere."""
    return run("LeakyRelu", [x], alpha=alpha)


@op
def prelu(x: TensorLike, alpha: TensorLike) -> Tensor:
    """`leaky_relu` with a tensor of slopes, which broadcasts against x and can be trained."""
    return run("Prelu", operands(x, alpha))


@op
def elu(x: TensorLike) -> Tensor:
    """x where it is positive, and exp(x) - 1 elsewhere."""
    return run("Elu", [x])


@op
def selu(x: TensorLike) -> Tensor:
    """1.0507 x where x is positive, and 1.7581 (exp(x) - 1) elsewhere."""
    return run("Selu", [x])


@op
def sigmoid(x: TensorLike) -> Tensor:
    """1 / (1 + exp(-x))."""
    return run("Sigmoid", [x])


@op
def gelu(x: TensorLike, approximate: bool = False) -> Tensor:
    """x times the standard normal distribution function at x.

    With `approximate`, that function is (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2.
    """
    if approximate not in (False, True):  # PyTorch's "none" would count as true
        raise ArgumentError(f"approximate must be True or False, got {approximate!r}")
    return run("GeluApproximate" if approximate else "Gelu", [x])


@op
def silu(x: TensorLike) -> Tensor:
    """x * sigmoid(x), also called swish."""
    return run("Silu", [x])


@op
def softplus(x: TensorLike) -> Tensor:
    """log(1 + exp(x)), without overflow."""
    return run("Softplus", [x])


@op
def log_sigmoid(x: TensorLike) -> Tensor:
    """log(sigmoid(x)), accurate at both ends."""
    return -softplus(-as_float_tensor(x))


@op
def step(x: TensorLike, alpha: float = 0.0) -> Tensor:
    """1 where x is positive, and alpha elsewhere. int32 stays int32 if alpha is whole."""
    return run("Step", [x], alpha=alpha)
