"""The kernel calls that are timed, and how PyTorch spells each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glbackend.parity import ROWS

from .timing import values


@dataclass(frozen=True)
class Workload:
    """`torch` takes the module and the inputs. Its images are channels-last views, like ours."""

    name: str
    kernel: str
    inputs: dict[str, tuple[int, ...]]
    torch: Callable[..., Any] | None
    attrs: dict[str, Any] = field(default_factory=dict)
    calls: int = 1  # how many calls share one wait

    def arrays(self) -> list[np.ndarray]:
        return [values(shape, seed) for seed, shape in enumerate(self.inputs.values())]

    def with_numpy(self, arrays: list[np.ndarray]) -> np.ndarray:
        attrs = {key: value for key, value in self.attrs.items() if value != "NHWC"}  # the default
        return ROWS[self.kernel].reference(*arrays, **attrs)


def _planar(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt a function of torch.nn.functional and NCHW images."""

    def call(torch: Any, x: Any, *others: Any) -> Any:
        return function(torch.nn.functional, x.permute(0, 3, 1, 2), *others).permute(0, 2, 3, 1)

    return call


def _conv(name: str, x: tuple[int, ...], filter: tuple[int, ...], stride: int = 1) -> Workload:
    pad, is_depthwise = filter[0] // 2, name.startswith("depthwise")
    order, groups = ((2, 3, 0, 1), x[3]) if is_depthwise else ((3, 2, 0, 1), 1)
    return Workload(
        name,
        "DepthwiseConv2dNative" if is_depthwise else "Conv2D",
        {"x": x, "filter": filter},
        _planar(lambda f, x, w: f.conv2d(x, w.permute(order), None, stride, pad, 1, groups)),
        {"strides": [stride] * 2, "pad": pad, "data_format": "NHWC", "dilations": [1, 1]},
    )


def _matmul(
    name: str, a: tuple[int, ...], b: tuple[int, ...], transposed: bool = False
) -> Workload:
    attrs = {"transpose_a": False, "transpose_b": transposed}
    return Workload(
        name,
        "BatchMatMul",
        {"a": a, "b": b},
        lambda _, a, b: a @ (b.mT if transposed else b),
        attrs,
    )


def _sum(name: str, axis: list[int]) -> Workload:
    attrs = {"axis": axis, "keep_dims": False}
    return Workload(name, "Sum", {"x": _SQUARE}, lambda _, x: x.sum(axis), attrs)


def _lrn_grad(torch: Any, x: Any, y: Any, dy: Any) -> Any:
    def window_sum(t: Any) -> Any:
        return torch.nn.functional.pad(t, (2, 2)).unfold(-1, 5, 1).sum(-1)

    norm = 1 + 1e-4 * window_sum(x * x)
    return dy * norm**-0.75 - 1.5e-4 * x * window_sum(dy * y / norm)


_SQUARE = (2048, 2048)
_LRN = {"depth_radius": 2, "bias": 1.0, "alpha": 1e-4, "beta": 0.75}
_DOUBLE = {"size": [128, 128], "align_corners": False, "half_pixel_centers": False}

WORKLOADS = [
    Workload(
        "LRN",
        "LRN",
        {"x": (1, 55, 55, 96)},
        _planar(lambda f, x: f.local_response_norm(x, 5, 5e-4, 0.75, 1.0)),
        _LRN,
    ),
    Workload("LRNGrad", "LRNGrad", dict.fromkeys(("x", "y", "dy"), (1, 7, 7, 96)), _lrn_grad, _LRN),
    Workload(
        "nearest resize",
        "ResizeNearestNeighbor",
        {"images": (1, 64, 64, 64)},
        _planar(lambda f, x: f.interpolate(x, (128, 128))),
        _DOUBLE,
    ),
    Workload(
        "nearest resize gradient",
        "ResizeNearestNeighborGrad",
        {"dy": (1, 128, 128, 64), "images": (1, 64, 64, 64)},
        _planar(lambda f, dy, _: f.avg_pool2d(dy, 2, divisor_override=1)),
        _DOUBLE,
    ),
    Workload(
        "bilinear resize, RGB",
        "ResizeBilinear",
        {"images": (1, 480, 640, 3)},
        _planar(lambda f, x: f.interpolate(x, (256, 256), mode="bilinear")),
        {"size": [256, 256], "align_corners": False, "half_pixel_centers": True},
    ),
    Workload(
        "squared difference",
        "SquaredDifference",
        {"a": _SQUARE, "b": _SQUARE},
        lambda _, a, b: (a - b).square(),
    ),
    Workload("expm1", "Expm1", {"x": _SQUARE}, lambda _, x: x.expm1()),
    Workload("broadcast add", "Add", {"a": (1, 224, 224, 30), "b": (30,)}, lambda _, a, b: a + b),
    _matmul("matmul 512", (1, 512, 512), (1, 512, 512)),
    _matmul("matmul, odd, transposed", (1, 301, 515), (1, 403, 515), transposed=True),
    _matmul("matmul, batched", (48, 100, 64), (48, 64, 100)),
    _conv("conv 3x3", (1, 56, 56, 64), (3, 3, 64, 64)),
    _conv("conv 3x3, odd channels", (1, 57, 57, 35), (3, 3, 35, 45)),
    _conv("conv 3x3, RGB stem", (1, 224, 224, 3), (3, 3, 3, 32), stride=2),
    _conv("conv 1x1", (1, 56, 56, 128), (1, 1, 128, 128)),
    _conv("depthwise 3x3", (1, 112, 112, 96), (3, 3, 96, 1)),
    Workload(
        "conv filter gradient",
        "Conv2DBackpropFilter",
        {"x": (1, 28, 28, 32), "dy": (1, 28, 28, 32)},
        lambda torch, x, dy: torch.nn.grad.conv2d_weight(
            x.permute(0, 3, 1, 2), (32, 32, 3, 3), dy.permute(0, 3, 1, 2), padding=1
        ).permute(2, 3, 1, 0),
        {"strides": [1, 1], "pad": "same", "data_format": "NHWC", "filter_shape": [3, 3, 32, 32]},
    ),
    Workload(
        "max pool",
        "MaxPool",
        {"x": (1, 113, 113, 64)},
        _planar(lambda f, x: f.max_pool2d(x, 3, 2)),
        {"filter_size": [3, 3], "strides": [2, 2], "pad": "valid"},
    ),
    _sum("sum of rows", [1]),
    _sum("sum of columns", [0]),
    Workload(
        "softmax", "Softmax", {"logits": (512, 1000)}, lambda _, x: x.softmax(-1), {"dim": -1}
    ),
    Workload(
        "transpose",
        "Transpose",
        {"x": (1, 128, 128, 64)},
        lambda _, x: x.permute(0, 3, 1, 2).contiguous(),
        {"perm": [0, 3, 1, 2]},
    ),
    Workload(
        "tiny add, queued", "Add", {"a": (4, 4), "b": (4, 4)}, lambda _, a, b: a + b, calls=200
    ),
]

# Sizes that fill a data-centre GPU, and would take minutes on a CPU renderer.
LARGE_WORKLOADS = [
    Workload(
        "squared difference 8192",
        "SquaredDifference",
        dict.fromkeys("ab", (8192, 8192)),
        lambda _, a, b: (a - b).square(),
    ),
    Workload(
        "LRNGrad, batch 128",
        "LRNGrad",
        dict.fromkeys(("x", "y", "dy"), (128, 55, 55, 96)),
        _lrn_grad,
        _LRN,
    ),
    _matmul("matmul 4096", (1, 4096, 4096), (1, 4096, 4096)),
    _conv("conv 3x3, 448", (1, 448, 448, 64), (3, 3, 64, 64)),
]
