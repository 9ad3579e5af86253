"""Ops that make tensors, random ones included."""

from __future__ import annotations

import zlib
from typing import Any

from .... import ops
from ....common.dtypes import FLOAT32, INT32
from ....common.shapes import as_axis
from ...runtime import Environment, Value, dtype_of, integer, integers, kernel, scalar
from ...runtime.needs import Ints, Number, OnHost
from .registry import Operation, define, operation

define(
    {
        "Fill": lambda shape, value: ops.broadcast_to(value.reshape(()), shape),
        "Ones": lambda shape, *, T=FLOAT32: ops.ones(shape, T),
        "Zeros": lambda shape, *, T=FLOAT32: ops.zeros(shape, T),
        "LinSpace": lambda start, stop, count: kernel(
            "LinSpace", start=start, stop=stop, num=count
        ),
        "OneHot": lambda indices, depth, on, off, *, axis=-1: _one_hot(
            indices, depth, on, off, axis
        ),
    },
    takes={"shape": integers, "start": scalar, "stop": scalar, "count": integer, "depth": integer},
)


@operation("Range")
def count_up(start: OnHost, end: Number, gap: Number) -> Any:
    first = scalar(start)
    if (end - first) * gap < 0:
        return ops.zeros([0], dtype_of(start))
    return kernel("Range", start=first, stop=end, step=gap, dtype=dtype_of(start))


def _one_hot(indices: Value, depth: int, on: Value, off: Value, axis: int) -> Any:
    place = as_axis(axis, indices.ndim + 1)
    classes = kernel("Range", start=0, stop=depth, step=1, dtype=INT32)
    spread = indices.reshape((*indices.shape[:place], 1, *indices.shape[place:]))
    hot = kernel("Equal", spread, classes.reshape(depth, *[1] * (indices.ndim - place)))
    return kernel("Select", hot, on, off)


def _random(draw: Operation) -> Operation:
    """`draw` takes a seed, the attrs that TF.js adds to TensorFlow's, and the inputs."""

    def random(
        *inputs: Value,
        environment: Environment,
        node_name: str,
        seed: int = 0,
        seed2: int = 0,
        minval: float = 0,
        maxval: float = 1,
        means: float = 0,
        stddev: float = 1,
    ) -> Any:
        own = zlib.crc32(f"{seed} {seed2}".encode()) >> 1 if seed or seed2 else None
        key = environment.seed_for(zlib.crc32(node_name.encode()) >> 1, own)
        return draw(key, (minval, maxval), (means, stddev), *inputs)

    return random


def _uniform_int(seed: Any, span: Any, _: Any, shape: Ints, *bounds: int) -> Any:
    low, high = bounds or span
    return ops.random_uniform(shape, low, high, INT32, seed)


define(
    {
        "RandomUniform": _random(
            lambda seed, span, _, shape: ops.random_uniform(shape, span[0], span[1], FLOAT32, seed)
        ),
        "RandomUniformInt": _random(_uniform_int),
        "RandomStandardNormal": _random(
            lambda seed, _, normal, shape: ops.random_normal(
                shape, normal[0], normal[1], FLOAT32, seed
            )
        ),
        "TruncatedNormal": _random(
            lambda seed, _, normal, shape: ops.truncated_normal(
                shape, normal[0], normal[1], FLOAT32, seed
            )
        ),
    },
    takes={0: integers, 1: integer, 2: integer},
    draws=True,
)
define(
    {
        "Multinomial": _random(
            lambda seed, _, __, logits, count: ops.multinomial(logits, count, seed)
        )
    },
    takes={1: integer},
    draws=True,
)
