"""NumPy's constants and scalar types. The 64-bit types narrow to 32 bits wherever they are used."""

from numpy import (
    bool,
    bool_,
    complex64,
    complex128,
    complexfloating,
    dtype,
    e,
    euler_gamma,
    float32,
    float64,
    floating,
    inexact,
    inf,
    int32,
    int64,
    integer,
    nan,
    newaxis,
    number,
    pi,
    s_,
)

from ..engine import Tensor as ndarray

__all__ = [
    "bool", "bool_", "complex64", "complex128", "complexfloating", "dtype", "e", "euler_gamma",
    "float32", "float64", "floating", "inexact", "inf", "int32", "int64", "integer", "nan",
    "ndarray", "newaxis", "number", "pi", "s_",
]  # fmt: skip
