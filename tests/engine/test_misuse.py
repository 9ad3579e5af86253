"""Whatever a kernel is given, it answers with a result or with a GLBackendError that names it."""

import numpy as np
import pytest

import glbackend as gb
from glbackend.engine.registry import KERNELS
from glbackend.engine.state import state
from glbackend.parity import ROWS
from glbackend.trees import tree_map

BAD_ATTRS = [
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
    {},
    2**40,
    np.ones((2, 2)),
]


class ChecksWithoutDrawing:
    """Spares the test thousands of compiles. Host kernels need values, so they do draw."""

    def execute(self, work):
        output = work.output
        gb.backend().layout_for(output.size, output.dtype, work.description.block_texels)


def spoiled(x):
    if isinstance(x, list):
        return [[], [x[0], np.ones((9, 1, 2))], x[0]]
    shapes = [x[None], x.ravel(), *([x[:0], x[..., :0], x[..., 1:]] if x.ndim else [])]
    return shapes + [np.full(x.shape, value) for value in (1, 1.0, True, 1j, "a")]


def modest(maker):
    """Large integers could ask for outputs that are valid but take gigabytes."""
    x = np.asarray(maker(np.random.default_rng(0)) if callable(maker) else maker)
    return np.asarray(x.clip(-100, 100)) if x.dtype.kind == "i" else x


def bad_calls(name):
    case = ROWS[name].cases[0]
    inputs = list(tree_map(modest, case.inputs))
    for attr in sorted(KERNELS[name].attrs or ()):
        yield from ((inputs, {**case.attrs, attr: value}) for value in BAD_ATTRS)
    for place, given in enumerate(inputs):
        for value in () if given is None else spoiled(given):
            yield [*inputs[:place], value, *inputs[place + 1 :]], case.attrs


@pytest.mark.parametrize("name", sorted(ROWS))
def test_bad_attrs_shapes_and_dtypes(name, monkeypatch):
    kernel, refusals = KERNELS[name], []
    if not kernel.host:
        monkeypatch.setattr(state, "recorder", ChecksWithoutDrawing())
    calls = list(bad_calls(name))
    for inputs, attrs in [*calls, (calls[-1][0], {"no_such_attr": 1})]:
        try:
            gb.run_kernel(name, dict(zip(kernel.inputs, inputs, strict=False)), attrs)
        except gb.CaptureError:  # moving strings reads an index back
            continue
        except gb.GLBackendError as error:
            refusals.append(str(error))
    assert refusals and all(message.startswith(f"{name}: ") for message in refusals)


def test_a_flag_is_not_read_by_its_truthiness():
    with pytest.raises(ValueError, match="sum: keep_dims must be True or False, got 'false'"):
        gb.sum([1.0], keep_dims="false")
