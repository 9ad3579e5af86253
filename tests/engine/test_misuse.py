"""Whatever a kernel is given, it answers with a result or with a GLBackendError that names it.

A kernel may accept only those shapes that its reference in the parity table accepts.
"""

import math
import warnings
from functools import partial

import numpy as np
import pytest
from costs import cost_of

import glbackend as gb
from glbackend.common.dtypes import to_array
from glbackend.common.trees import tree_leaves, tree_map
from glbackend.engine.registry import KERNELS
from glbackend.parity import ROWS
from glbackend.parity.numeric import widen

DOUBTFUL_ATTRS = [
    None,
    "x",
    -1,
    0,
    99,
    2.5,
    np.nan,
    [],
    [-1, 3, 2],
    [[1, 2]],
    2**40,
    np.ones((2, 2)),
]
NONSENSE = [{}, object()]  # for any attr
IDENTITY_IF_EMPTY = ("Max", "Min")  # an infinity, as in TensorFlow
READ_ONLY_WITH = {"leakyrelu_alpha": {"activation": "leakyrelu"}}


def misshapen(x):
    if isinstance(x, list):
        return [[], [x[0], np.ones((9, 1, 2))], x[0]]
    if not x.ndim:
        return [x[None], np.stack([x, x])]
    longer = [np.concatenate([x, x.take([0], axis)], axis) for axis in {0, x.ndim - 1} if x.size]
    return [x[None], x[..., None], x.ravel(), x[:0], x[..., :0], x[1:], x[..., 1:], *longer]


def modest(maker):
    """Large integers could ask for outputs that are valid but take gigabytes."""
    x = np.asarray(maker(np.random.default_rng(0)) if callable(maker) else maker)
    return np.asarray(x.clip(-100, 100)) if x.dtype.kind == "i" else x


def result_shapes(name, inputs, attrs):
    """None if refused. An error that is not ours, or that omits the kernel, fails the test."""
    call = partial(
        gb.run_kernel, name, dict(zip(KERNELS[name].inputs, inputs, strict=False)), attrs
    )
    try:
        # Not drawing spares thousands of compiles. Host kernels need values, so they do draw.
        try:
            results = call() if KERNELS[name].host else cost_of(call)[0]
        except gb.CaptureError:  # moving strings reads an index back
            results = call()
    except gb.GLBackendError as error:
        assert str(error).startswith(f"{name}: ")
        return None
    return [result.shape for result in tree_leaves(results)]


def is_refused(name, inputs, attrs):
    return result_shapes(name, inputs, attrs) is None


def reference_shapes(name, inputs, attrs):
    """None if the reference cannot take these inputs."""
    arrays = tree_map(lambda x: widen(to_array(x)[0]), inputs)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(map(np.shape, tree_leaves(ROWS[name].reference(*arrays, **attrs))))
    except (ValueError, IndexError, TypeError):
        return None


def good_call(name):
    case = ROWS[name].cases[0]
    inputs = list(tree_map(modest, case.inputs))
    assert not is_refused(name, inputs, case.attrs), "every refusal would be for another reason"
    return inputs, case.attrs


@pytest.mark.parametrize("name", sorted(ROWS))
def test_bad_attrs(name):
    inputs, attrs = good_call(name)
    assert is_refused(name, inputs, {**attrs, "no_such_attr": 1})
    for attr in sorted(KERNELS[name].attrs or ()):
        others = {**attrs, **READ_ONLY_WITH.get(attr, {})}
        for value in DOUBTFUL_ATTRS:
            is_refused(name, inputs, {**others, attr: value})
        for value in NONSENSE:
            assert is_refused(name, inputs, {**others, attr: value}), f"{attr}={value!r} is ignored"


@pytest.mark.parametrize("name", sorted(ROWS))
def test_bad_shapes(name):
    inputs, attrs = good_call(name)
    for place, given in enumerate(inputs):
        for value in () if given is None else misshapen(given):
            changed = [*inputs[:place], value, *inputs[place + 1 :]]
            if (found := result_shapes(name, changed, attrs)) is None:
                continue
            wanted, shapes = reference_shapes(name, changed, attrs), tree_map(np.shape, changed)
            if not any(x.size for x in tree_leaves(value)):
                # NumPy cannot reshape or reduce some empty arrays, and so cannot judge them.
                if wanted is None:
                    assert name in IDENTITY_IF_EMPTY or 0 in found[0], f"it takes {shapes}"
                    continue
                found, wanted = (list(map(math.prod, each)) for each in (found, wanted))
            assert found == wanted, f"it takes {shapes}"


@pytest.mark.parametrize("name", sorted(ROWS))
def test_bad_dtypes(name):
    kernel, (inputs, attrs) = KERNELS[name], good_call(name)
    for place, (key, given) in enumerate(zip(kernel.inputs, inputs, strict=False)):
        allowed = ("int32",) if key in kernel.indices else kernel.dtypes
        for filling in (1, 1.0, True, 1j, "a") if isinstance(given, np.ndarray) else ():
            value = np.full(given.shape, filling)
            refused = is_refused(name, [*inputs[:place], value, *inputs[place + 1 :]], attrs)
            assert refused or kernel.convert or to_array(value)[1] in allowed, f"{key}={filling}"


def test_a_flag_is_not_read_by_its_truthiness():
    with pytest.raises(ValueError, match="sum: keep_dims must be True or False, got 'false'"):
        gb.sum([1.0], keep_dims="false")
