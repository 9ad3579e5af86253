"""The benchmarks' own machinery. Nothing here asserts on time."""

import numpy as np
import pytest
from support import ROOT, run_python

import glbackend as gb
from benchmarks import overheads, transformer
from benchmarks.soak import Usage, is_level
from benchmarks.timing import check
from benchmarks.workloads import WORKLOADS


@pytest.mark.ci("a long run")
def test_a_short_soak_holds_level():
    done = run_python("-m", "benchmarks.soak", "--ops", 12_000, "--steps", 200, cwd=ROOT)
    assert done.returncode == 0 and "memory held level" in done.stdout, done.stdout + done.stderr


def test_the_soak_notices_growth():
    assert is_level([Usage(100, 5, 100)] * 4)
    assert not is_level([Usage(100 * step, 5, 100) for step in range(1, 5)])


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_workloads_are_right_at_full_size(workload):
    arrays = workload.arrays()
    result = gb.run_kernel(workload.kernel, arrays, workload.attrs).numpy()
    expected = workload.with_numpy([array.astype(float) for array in arrays])
    np.testing.assert_allclose(result, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.ci("torch")
def test_the_transformer_is_pytorch_s():
    import torch

    theirs = transformer.in_torch(torch, "cpu")
    for name, call in transformer.in_glbackend().items():
        np.testing.assert_allclose(call(), theirs[name](), atol=1e-4)


@pytest.mark.ci("torch")
def test_the_eager_calls_are_pytorch_s():
    import torch

    theirs = overheads.eager_in_torch(torch)
    for name, call in overheads.eager_in_glbackend().items():
        check(name, call().numpy(), theirs[name]().numpy())


def test_a_wrong_result_stops_the_benchmark():
    with pytest.raises(SystemExit, match="wrong result"):
        check("a peer", [1.0, np.nan], [1.0, 2.0])
