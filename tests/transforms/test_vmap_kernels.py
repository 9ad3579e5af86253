"""`vmap` of every kernel equals a stacked loop, in as many passes for any size of batch."""

import itertools

import numpy as np
import pytest
from costs import blank, cost_of

import glbackend as gb
from glbackend.common.dtypes import to_array
from glbackend.common.trees import flatten, unflatten
from glbackend.engine.autodiff import merged
from glbackend.engine.registry import KERNELS
from glbackend.parity import ROWS

ON_THE_GPU = sorted(name for name in ROWS if not KERNELS[name].host and KERNELS[name].inputs)
BATCH = 3


def examples_of(case, rng):
    """For each input, one array for each example. Fixed ones are shuffled, so that they differ."""
    makers, structure = flatten(case.inputs)
    columns = []
    for maker in makers:
        drawn = [to_array(maker(rng) if callable(maker) else maker)[0] for _ in range(BATCH)]
        is_fixed = not callable(maker) and drawn[0].ndim
        columns.append([np.roll(x, n, 0) for n, x in enumerate(drawn)] if is_fixed else drawn)
    return columns, structure


def calls_of(name, most_cases):
    """Yield a function of the mapped inputs and their batches, for each way to map a case."""
    rng = np.random.default_rng(0)
    cases = [(case, *examples_of(case, rng)) for case in ROWS[name].cases]
    cases = [c for c in cases if c[1] and all(x[0].dtype != object for x in c[1])]
    for case, columns, structure in [c for c in cases if c[1][0][0].size < 20_000][:most_cases]:
        count = len(columns)
        singly = [[place == one for place in range(count)] for one in range(min(count, 3))]
        for is_mapped in [[True] * count, *(singly if count > 1 else [])]:
            shared = [column[0] for column in columns]

            def function(*given, case=case, parts=(structure, is_mapped, shared)):
                inputs = unflatten(parts[0], merged(parts[1], given, parts[2]))
                named = dict(zip(KERNELS[name].inputs, inputs, strict=False))
                return gb.tree_leaves(gb.run_kernel(name, named, case.attrs))

            yield function, [np.stack(c) for c in itertools.compress(columns, is_mapped)]


def check_equals_a_loop(name, most_cases):
    for function, batches in calls_of(name, most_cases):
        looped = zip(*(function(*(x[n] for x in batches)) for n in range(BATCH)), strict=True)
        for got, parts in zip(gb.vmap(function)(*batches), looped, strict=True):
            want = np.stack([part.numpy() for part in parts])
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            scale = np.abs(want[np.isfinite(want)].astype(complex)).max(initial=0)
            exact = want.dtype.kind in "bi"
            np.testing.assert_allclose(got.numpy(), want, 0, 0 if exact else 1e-5 * scale)


@pytest.mark.parametrize("name", ON_THE_GPU)
def test_the_first_case_equals_a_loop(name):
    check_equals_a_loop(name, 1)


@pytest.mark.ci("minutes of compiling; the first case of each kernel runs here")
@pytest.mark.parametrize("name", ON_THE_GPU)
def test_every_case_equals_a_loop(name):
    check_equals_a_loop(name, None)


@pytest.mark.parametrize("name", ON_THE_GPU)
def test_passes_do_not_grow_with_the_batch(name):
    found = list(calls_of(name, 3))
    assert found
    for function, batches in found:
        small, large = (
            cost_of(gb.vmap(function), *(blank(n, *x.shape[1:], dtype=x.dtype) for x in batches))
            for n in (64, 1024)
        )
        assert large[1].passes <= 2 * small[1].passes + 4
        # A rule's own calls can be mapped again.
        twice = gb.vmap(gb.vmap(function))
        blanks = [blank(32, 32, *x.shape[1:], dtype=x.dtype) for x in batches]
        results, cost = cost_of(twice, *blanks)
        assert cost.passes <= 2 * large[1].passes + 4
        assert [y.shape[2:] for y in results] == [y.shape[1:] for y in large[0]]
