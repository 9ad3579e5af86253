"""Makes the backend build every built-in program. What they compute is not looked at."""

from contextlib import suppress
from functools import partial

import numpy as np

import glbackend as gb
from glbackend.common.windows import Geometry
from glbackend.engine.backends import using_profile
from glbackend.engine.registry import KERNELS
from glbackend.kernels.primitives.winograd import WinogradProgram
from glbackend.parity import ROWS
from glbackend.parity.check import Trial

# Products and convolutions choose their programs by size, and the parity table's are all small.
PRODUCTS = [  # batch, rows, depth, columns
    (1, 512, 512, 512),
    (1, 2048, 2048, 2048),
    (1, 4096, 64, 4096),
    (1, 64, 8192, 64),
    (1, 1, 1280, 1000),
    (1, 3000, 333, 30),
    (12, 128, 64, 128),
]
CONVOLUTIONS = [  # the input's shape, the filter's, and the stride
    ((1, 56, 56, 64), (3, 3, 64, 64), 1),
    ((8, 112, 112, 64), (3, 3, 64, 128), 2),
    ((1, 56, 56, 128), (1, 1, 128, 128), 1),
    ((1, 224, 224, 3), (7, 7, 3, 64), 2),
    ((1, 7, 7, 512), (3, 3, 512, 512), 1),
    ((1, 360, 640, 16), (3, 3, 16, 12), 1),
]
DEPTHWISE = [
    ((1, 112, 112, 96), (3, 3, 96, 1), 1),
    ((1, 56, 56, 144), (5, 5, 144, 1), 2),
    ((1, 28, 28, 30), (7, 7, 30, 2), 1),
]
OTHERS = {
    "conv3d": (partial(gb.conv3d, strides=1, pad="same"), (1, 16, 32, 32, 32), (3, 3, 3, 32, 32)),
    "attention": (partial(gb.attention, causal=True), *[(8, 512, 64)] * 3),
    "layer_norm": (gb.layer_norm, (512, 768), (768,), (768,)),
    "softmax": (gb.softmax, (512, 1000)),
    "sum": (gb.sum, (2048, 2048)),
    "max_pool": (lambda x: gb.max_pool(x, 3, 2, "same"), (1, 112, 112, 64)),
    "lrn": (gb.local_response_normalization, (1, 55, 55, 96)),
    "transpose": (lambda x: x.transpose(0, 3, 1, 2), (1, 128, 128, 64)),
}


def watch_plans(keep):
    """From now on, give each new plan to `keep`, and neither compile nor draw it."""
    backend = gb.backend()
    backend.on_new_plan = keep
    backend.device.prepare = backend.device.submit = lambda *_: None


def small_workloads():
    """Yield a label and a function for each case of the parity table."""
    for kernel, row in sorted(ROWS.items()):
        for case in row.cases:
            yield kernel, partial(_run_case, Trial(row, case, seed=0), bool(KERNELS[kernel].host))
    yield "donation", _update_in_place
    yield "winograd", _convolve_by_winograd
    yield "to_pixels", lambda: gb.to_pixels(gb.zeros((4, 4, 3)))


def large_workloads():
    """The same for real sizes. Each runs forwards and backwards, eagerly and baked under jit."""
    cases = list(OTHERS.items())
    for batch, rows, depth, columns in PRODUCTS:
        cases.append(("matmul", (gb.matmul, (batch, rows, depth), (batch, depth, columns))))
    for op, table in ((gb.conv2d, CONVOLUTIONS), (gb.depthwise_conv2d, DEPTHWISE)):
        for *shapes, stride in table:
            cases.append((op.__name__, (partial(op, strides=stride, pad="same"), *shapes)))
    for name, (function, *shapes) in cases:
        yield f"{name}{shapes}", partial(_run_large, function, shapes)


def _run_case(trial, is_host):
    # A host kernel reads its inputs back, and gets garbage where nothing executes.
    with np.errstate(all="ignore"), suppress(*[AssertionError, gb.ArgumentError] * is_host):
        for name, check in trial.checks():
            if name in ("values", "jit"):  # the second runs the gradient too
                check()


def _update_in_place():
    update = gb.jit(gb.dynamic_update_slice, donate=(0,))
    update(gb.zeros((64, 8)), gb.ones((1, 8)), gb.tensor([3, 0]))


def _convolve_by_winograd():
    geometry = Geometry((6, 6), (3, 3), (1, 1), (1, 1), (1, 1), (6, 6))
    program = WinogradProgram((1, *geometry.output_size, 4), geometry)
    gb.backend().run_webgl_program(program, [gb.zeros((1, 6, 6, 4)), gb.zeros((3, 3, 4, 4))])


def _run_large(function, shapes):
    def both_ways(*inputs):
        output, pullback = gb.vjp(lambda *inputs: gb.relu(function(*inputs) + 1), *inputs)
        return output, pullback(output)

    inputs = [gb.zeros(shape) for shape in shapes]
    both_ways(*inputs)
    with using_profile(gb.backend().device_profile.with_costs(work_before_baking=0)):
        gb.jit(both_ways)(*inputs)
        gb.synchronize()
