"""Whatever a kernel is given, it answers with a result or with a GLBackendError that names it."""

from functools import partial

import numpy as np
import pytest
from costs import cost_of

import glbackend as gb
from glbackend.common.dtypes import to_array
from glbackend.common.trees import tree_map
from glbackend.engine.registry import KERNELS
from glbackend.parity import ROWS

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
READ_ONLY_WITH = {"leakyrelu_alpha": {"activation": "leakyrelu"}}


def spoiled(x):
    if isinstance(x, list):
        return [[], [x[0], np.ones((9, 1, 2))], x[0]]
    shapes = [x[None], x.ravel(), *([x[:0], x[..., :0], x[..., 1:]] if x.ndim else [])]
    return shapes + [np.full(x.shape, value) for value in (1, 1.0, True, 1j, "a")]


def modest(maker):
    """Large integers could ask for outputs that are valid but take gigabytes."""
    x = np.asarray(maker(np.random.default_rng(0)) if callable(maker) else maker)
    return np.asarray(x.clip(-100, 100)) if x.dtype.kind == "i" else x


def is_refused(name, inputs, attrs):
    """Any error that is not ours, or that does not name the kernel, fails the test."""
    call = partial(
        gb.run_kernel, name, dict(zip(KERNELS[name].inputs, inputs, strict=False)), attrs
    )
    try:
        # Not drawing spares thousands of compiles. Host kernels need values, so they do draw.
        call() if KERNELS[name].host else cost_of(call)
    except gb.CaptureError:  # moving strings reads an index back
        return False
    except gb.GLBackendError as error:
        assert str(error).startswith(f"{name}: ")
        return True
    return False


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
def test_bad_shapes_and_dtypes(name):
    kernel, (inputs, attrs) = KERNELS[name], good_call(name)
    for place, (key, given) in enumerate(zip(kernel.inputs, inputs, strict=False)):
        allowed = ("int32",) if key in kernel.indices else kernel.dtypes
        for value in () if given is None else spoiled(given):
            refused = is_refused(name, [*inputs[:place], value, *inputs[place + 1 :]], attrs)
            if isinstance(value, np.ndarray) and not kernel.convert:
                assert refused or to_array(value)[1] in allowed, f"{key} takes {value.dtype}"


def test_a_flag_is_not_read_by_its_truthiness():
    with pytest.raises(ValueError, match="sum: keep_dims must be True or False, got 'false'"):
        gb.sum([1.0], keep_dims="false")
