"""A watched tensor, given to any parameter of any public op, gets the right gradient or an error.

Only a setting may be refused. Arrays of floats must have a gradient, but for those listed here.
A new op is covered by itself, or fails here until helpers/op_examples.py has a call for it.
"""

import numpy as np
import pytest
from op_examples import call, example_of

import glbackend as gb
from glbackend.engine.tensors import OPS

STEP = 1e-3
# These ops run on the host, and have no gradient.
NO_GRADIENT = {
    "non_max_suppression_with_score",
    "quantize_weights",
    "ragged_gather",
    "ragged_range",
    "ragged_tensor_to_tensor",
    "sparse_fill_empty_rows",
    "unique",
}


def is_float_data(value):
    first = value[0] if isinstance(value, (list, tuple)) else value
    return isinstance(first, np.ndarray) and first.dtype.kind == "f"


def ways_to_pass(value):
    """Yield float arrays, each with a function that puts it in the place of `value`."""
    if isinstance(value, (list, tuple)) and isinstance(value[0], np.ndarray):
        yield np.float32(value[0]), lambda x: [x, *value[1:]]
        return
    is_numeric = np.asarray(value).dtype.kind in "biuf" and np.isfinite(value).all()
    array = np.asarray(value if is_numeric else 0.6, np.float32)
    yield array, lambda x: x
    if array.ndim:
        yield array, list  # its rows, as tensors in a list


def real_results(result):
    tensors = [leaf for leaf in gb.tree_leaves(result) if isinstance(leaf, gb.Tensor)]
    numbers = [leaf for leaf in gb.tree_leaves(result) if isinstance(leaf, (float, np.ndarray))]
    parts = [y for y in (*tensors, *map(gb.tensor, numbers)) if y.dtype.is_inexact]
    return [*map(gb.real, parts), *(gb.imag(y) for y in parts if y.dtype == "complex64")]


def slopes(function, x):
    """The slope along a random direction, by the gradient and by differences; None if refused."""
    rng = np.random.default_rng(0)
    try:
        results, pullback = gb.vjp(function, x)
        weights = [rng.uniform(0.5, 2, y.shape) for y in results]
        (gradient,) = pullback(weights)
    except gb.GLBackendError:
        return None
    if not results:  # integers and booleans have no gradient
        return 0, 0
    step = rng.uniform(0.3, 1, x.shape) * STEP
    ahead, behind = (function(gb.tensor(x + shift)) for shift in (step, -step))
    changes = [np.float64(a.numpy()) - b.numpy() for a, b in zip(ahead, behind, strict=True)]
    measured = sum(np.sum(w * change) for w, change in zip(weights, changes, strict=True)) / 2
    return np.sum(gradient.numpy() * step) / STEP, measured / STEP


@pytest.mark.parametrize("name", sorted(OPS.keys() & set(gb.__all__)))
def test_right_or_refused(name):
    op = getattr(gb, name)
    arguments = example_of(op)
    call(op, arguments)  # the example must be valid, or every refusal below would be for that
    for parameter, value in arguments.items():
        for x, place in ways_to_pass(value):

            def function(x, parameter=parameter, place=place):
                return real_results(call(op, {**arguments, parameter: place(x)}))

            if callable(value):
                with pytest.raises(TypeError):
                    gb.vjp(function, x)
            elif found := slopes(function, x):
                assert found[0] == pytest.approx(found[1], rel=0.02, abs=0.01), parameter
                assert not (name in NO_GRADIENT and is_float_data(value)), "it has a gradient now"
            else:
                assert name in NO_GRADIENT or not is_float_data(value), f"{parameter} is refused"
