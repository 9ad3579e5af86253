"""Every kernel and its gradient at sizes that come from a template, beside a capture of its own."""

import numpy as np
import pytest

import glbackend as gb
from glbackend.common.dtypes import to_array
from glbackend.common.trees import flatten, unflatten
from glbackend.engine.registry import GRADIENTS, KERNELS
from glbackend.parity.table import ROWS

GROWTHS = (0, 1, 5, 2, 14, 3)
QUICK = {"BatchMatMul", "Concat", "Conv2D", "GatherV2", "Mean", "Softmax", "StridedSlice"}
NAMES = [
    name if name in QUICK else pytest.param(name, marks=pytest.mark.ci("a long run"))
    for name in sorted(ROWS)
    if not KERNELS[name].host
]


def outcome(function, arrays):
    try:
        return [tensor.numpy() for tensor in gb.tree_leaves(function(*arrays))]
    except gb.GLBackendError as error:
        return str(error)


def with_gradients(kernel, case, structure):
    def forward(*tensors):
        return gb.run_kernel(kernel, list(unflatten(structure, tensors)), case.attrs)

    def function(*tensors):
        first = tensors[0]
        if not (case.gradient and kernel in GRADIENTS and first.dtype == "float32"):
            return forward(*tensors)
        results, pullback = gb.vjp(lambda x: forward(x, *tensors[1:]), first)
        return results, pullback(results)

    return function


@pytest.mark.parametrize("kernel", NAMES)
def test_a_result_does_not_depend_on_the_sizes_before_it(kernel):
    rng = np.random.default_rng(0)
    for case in ROWS[kernel].cases[:: -(-len(ROWS[kernel].cases) // 3)]:
        makers, structure = flatten(case.inputs)
        arrays = [to_array(m(rng) if callable(m) else m)[0] for m in makers]
        if not arrays or any(array.dtype.kind == "O" or array.size > 50_000 for array in arrays):
            continue
        function = with_gradients(kernel, case, structure)
        for size in sorted({size for size in arrays[0].shape if size > 1})[-2:]:
            used = gb.jit(function)
            for growth in GROWTHS:  # all the axes of that size grow together
                grown = [np.resize(a, [n + growth * (n == size) for n in a.shape]) for a in arrays]
                np.testing.assert_equal(outcome(used, grown), outcome(gb.jit(function), grown))
