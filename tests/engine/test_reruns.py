"""An eager call that is like an earlier one only draws its passes again, and gives the same."""

import numpy as np
import pytest
from texture_memory import peak_memory

import glbackend as gb
from glbackend.common.dtypes import to_array
from glbackend.common.trees import flatten, unflatten
from glbackend.engine.registry import KERNELS
from glbackend.kernels.primitives import elementwise
from glbackend.parity.table import ROWS


@pytest.fixture(autouse=True)
def no_reruns():
    gb.backend().reruns.clear()


def outcome(kernel, inputs, attrs):
    try:
        return [item.numpy() for item in gb.tree_leaves(gb.run_kernel(kernel, list(inputs), attrs))]
    except gb.GLBackendError as error:
        return str(error)


@pytest.mark.parametrize("kernel", sorted(name for name in ROWS if not KERNELS[name].host))
def test_a_kernel_gives_the_same_after_a_call_with_other_values(kernel):
    rng, case = np.random.default_rng(0), ROWS[kernel].cases[0]
    makers, structure = flatten(case.inputs)
    arrays = [to_array(maker(rng) if callable(maker) else maker)[0] for maker in makers]
    others = [np.zeros_like(array) if array.dtype.kind != "O" else array for array in arrays]
    wanted = outcome(kernel, unflatten(structure, arrays), case.attrs)
    gb.backend().reruns.clear()
    outcome(kernel, unflatten(structure, others), case.attrs)
    np.testing.assert_equal(outcome(kernel, unflatten(structure, arrays), case.attrs), wanted)


def test_the_second_call_builds_no_program(monkeypatch):
    x = gb.tensor([1.0, 2.0])
    assert (x * 2).tolist() == [2, 4]
    monkeypatch.setattr(elementwise, "_program_for", None)
    assert (x * 3).tolist() == [3, 6]


def test_one_tensor_twice_is_not_taken_for_two():
    x, y, condition = gb.tensor([1.0, 2.0]), gb.tensor([5.0, 7.0]), gb.tensor([True, False])
    assert [(x - x).tolist(), (x - y).tolist(), (y - y).tolist()] == [[0, 0], [-4, -5], [0, 0]]
    assert [gb.where(condition, x, e).tolist() for e in (x, y)] == [[1, 2], [1, 7]]


def test_attrs_that_are_equal_but_not_the_same_are_told_apart():
    signs = [np.signbit(gb.pad([1.0, 1.0], [(1, 0)], zero).numpy()[0]) for zero in (0.0, -0.0)]
    assert signs == [False, True]
    gb.run_kernel("Sum", [np.ones((2, 2))], {"axis": 1})
    with pytest.raises(gb.GLBackendError, match="axis"):
        gb.run_kernel("Sum", [np.ones((2, 2))], {"axis": 1.5})


def test_draws_without_a_seed_differ():
    logits = gb.zeros((1, 100))
    draws = [gb.run_kernel("Multinomial", [logits], {"num_samples": 20}) for _ in range(3)]
    assert len({str(item.tolist()) for item in draws}) == 3


def test_a_users_kernel_runs_on_every_call(monkeypatch):
    monkeypatch.setitem(KERNELS, "Counting", None)
    calls = []

    @gb.register_kernel("Counting")
    def counting(backend, x):
        calls.append(x)
        return elementwise.elementwise(backend, elementwise.IDENTITY, [x])

    for _ in range(3):
        gb.run_kernel("Counting", [[1.0, 2.0]])
    assert len(calls) == 3


def test_a_repeated_call_frees_its_intermediates_as_early_as_the_first():
    x = gb.tensor(np.random.default_rng(0).normal(size=4096))
    peaks = []
    for _ in range(2):
        with peak_memory() as peak:
            gb.cumsum(x).numpy()
        peaks.append(peak.bytes)
    assert gb.backend().reruns and peaks[1] <= peaks[0]
