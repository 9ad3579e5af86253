import re
from dataclasses import dataclass, field

import numpy as np
import pytest
from passes import passes_of

import glbackend as gb
from glbackend.engine.checks import check
from glbackend.transforms import scans

X = np.array([0.5, -1.0, 2.0], np.float32)
BOTH = pytest.mark.parametrize("run", [lambda f: f, gb.jit], ids=["eager", "jit"])


@dataclass
class Named:
    value: object
    name: str = field(metadata={"static": True})


@pytest.fixture
def short_rounds(monkeypatch):
    """So that a few steps make a real loop, with a remainder."""
    monkeypatch.setattr(scans, "_CALLS_A_ROUND", 24)


def looped(f, carry, xs, reverse=False):
    ys = []
    for x in list(xs)[:: -1 if reverse else 1]:
        carry, y = f(carry, x)
        ys.append(y)
    return carry, gb.stack(ys[:: -1 if reverse else 1])


def cell(w):
    return lambda h, x: (gb.sin(h * w + x), (h * x).sum())


def assert_close(got, want):
    for a, b in zip(gb.tree_leaves(got), gb.tree_leaves(want), strict=True):
        np.testing.assert_allclose(a.numpy(), np.asarray(b), rtol=1e-4, atol=1e-5)


@BOTH
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [2, 12, 13])
def test_scan_and_its_gradient_equal_a_loop(run, reverse, length, rng, short_rounds):
    xs = rng.normal(size=(length, 3)).astype("f")

    def both(loop):
        def total(w, h, xs):
            carry, ys = loop(cell(w), h, xs, reverse=reverse)
            return carry.sum() + (ys * ys).sum(), ys

        return gb.value_and_grad(total, (0, 1, 2), has_aux=True)

    assert_close(run(both(gb.scan))(X, X, xs), both(looped)(X, X, xs))


def test_higher_derivatives_of_a_scan(rng, short_rounds):
    xs = gb.tensor(rng.normal(size=(13, 3)))

    def derivatives(loop):
        def total(w):
            return loop(cell(w), gb.tensor(X), xs)[1].sum()

        return gb.jacobian(gb.grad(total))(X), gb.jvp(total, (X,), (X,))

    assert_close(derivatives(gb.scan), derivatives(looped))


def test_trees_numbers_and_no_steps():
    carry, ys = gb.scan(
        lambda c, x: ({"n": c["n"] + 1, "s": c["s"] + x[0]}, None), {"s": 0, "n": 0}, [X]
    )
    assert (carry["s"].item(), carry["n"].item(), carry["n"].dtype, ys) == (1.5, 3, "int32", None)
    carry, ys = gb.scan(lambda c, _: (c + 1, c), X, length=0)
    assert carry.tolist() == X.tolist() and ys.shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: gb.scan(lambda c, x: ({"v": c["v"][1:]}, x), {"v": X}, X),
            "carry['v'] goes in as float32[3] and comes out as float32[2]",
        ),
        (lambda: gb.scan(lambda c, x: (c > 0, x), X, X), "comes out as bool[3]"),
        (lambda: gb.scan(lambda c, x: ([c], x), X, X), "must have the structure"),
        (
            lambda: gb.scan(lambda c, x: ({"a": c["a"][:1]}, x), {"a": (X, X)}, X),
            "only the first one has a tensor at carry['a'][1]",
        ),
        (lambda: gb.scan(lambda c, x: (Named(x, "b"), x), Named(0.0, "a"), X), "static fields"),
        (lambda: gb.fori_loop(0, 3, lambda i, c: [c[0][1:]], [X]), "fori_loop: carry[0] goes in"),
        (
            lambda: gb.jit(lambda x: gb.cond(x[0] > 0, lambda: {}, lambda: {"a": x}))(X),
            "only the false one has a tensor at result['a']",
        ),
        (lambda: gb.scan(lambda c, x: c, X, X), "must return (carry, y)"),
        (lambda: gb.scan(lambda c, x: (c, x), X, (X, X[1:])), "xs[1] has 2 steps, but xs[0] has 3"),
        (lambda: gb.scan(lambda c, x: (c, x), X), "give length"),
        (lambda: gb.while_loop(lambda c: c[0].sum() < 0, lambda c: (c[0][1:],), (X,)), "carry[0]"),
        (lambda: gb.while_loop(lambda c: c < 0, gb.neg, X), "must be a single boolean"),
        (lambda: gb.fori_loop(0, 2.5, lambda i, c: c, X), "upper must be an integer"),
        (
            lambda: gb.jit(lambda x: gb.cond(x[0] > 0, lambda: {"a": x}, lambda: {"a": x[0]}))(X),
            "result['a'] is float32[3] if true and float32[] if false",
        ),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(gb.GLBackendError, match=re.escape(words)):
        call()


def test_a_capture_does_not_grow_with_the_length():
    def calls_and_nodes(length):
        calls = []

        def end(x):
            step = lambda x, _: (calls.append(1) or x + 0.01 * gb.sin(x), None)  # noqa: E731
            return gb.scan(step, x, length=length)[0].sum()

        return len(gb.trace(gb.grad(end), X).nodes), len(calls)

    # Both divide into rounds of equally many unrolled steps.
    short, long = calls_and_nodes(1 << 10), calls_and_nodes(1 << 20)
    assert long[0] <= 1.2 * short[0] and long[1] == short[1] == 1


def test_a_step_takes_hardly_more_passes_than_unrolled(rng):
    w, xs = gb.tensor(rng.normal(size=(8, 8)) / 3), gb.tensor(rng.normal(size=(300, 1, 8)))

    def step(h, x):
        return (h := gb.tanh(h @ w + x)), h

    counts = [passes_of(gb.jit(lambda xs: loop(step, xs[0], xs)), xs) for loop in (gb.scan, looped)]  # noqa: B023
    assert counts[0] <= 1.1 * counts[1]


@BOTH
def test_a_loop_leaves_its_first_carry_alone(run, short_rounds):
    def fill(cache):
        return gb.fori_loop(0, 16, lambda i, c: gb.dynamic_update_slice(c, c[:1] + i, [i]), cache)

    cache = gb.ones(16)
    assert run(fill)(cache).tolist() == list(range(1, 17)) and cache.tolist() == [1] * 16


def collatz(n):
    def step(state):
        n, count = state
        return gb.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), count + 1

    return gb.while_loop(lambda state: state[0] != 1, step, (n, 0))[1]


@BOTH
def test_while_loop(run):
    assert run(collatz)(np.int32(6)).item() == 8
    assert run(gb.vmap(collatz))(np.array([1, 6, 7])).tolist() == [0, 8, 16]
    assert run(lambda n: gb.fori_loop(1, n, lambda i, c: c * i, 1))(np.int32(6)).item() == 120
    # From 0 the loop would never end, but that side is not taken.
    guarded = gb.vmap(lambda n: gb.cond(n > 0, collatz, lambda n: -1, n))
    assert run(guarded)(np.array([0, 6])).tolist() == [-1, 8]


@BOTH
def test_while_loop_has_a_jvp_and_no_grad(run):
    def root(a):
        return gb.while_loop(lambda x: abs(x * x - a) > 1e-4, lambda x: (x + a / x) / 2, a)

    assert_close(run(lambda a: gb.jvp(root, (a,), (1.0,)))(np.float32(4)), [2, 0.25])
    slopes = run(lambda a: gb.jvp(gb.vmap(root), (a,), (gb.ones(2),))[1])(np.float32([4, 16]))
    assert_close(slopes, np.float32([0.25, 0.125]))
    with pytest.raises(gb.GradientError, match="while_loop has no reverse gradient"):
        run(gb.grad(root))(np.float32(4))


def test_a_count_from_while_loop_needs_no_gradient():
    slope = gb.grad(lambda a: a * gb.while_loop(lambda count: count < a, lambda c: c + 1, 0.0))
    assert slope(2.5).item() == 3


def test_cond_runs_one_side_if_it_can():
    assert gb.cond(X[0] > 0, gb.neg, lambda x: 1 / 0, X).tolist() == (-X).tolist()


def test_no_nan_leaks_from_the_side_not_taken():
    def f(x, w):
        return gb.cond(x > 0, lambda: w * gb.sqrt(x), lambda: 0)

    x, slopes = np.float32([-1, 0, 4]), gb.grad(f, (0, 1))
    assert [s.item() for s in gb.jit(slopes)(x[0], x[2])] == [0, 0]
    assert_close(gb.vmap(slopes, (0, None))(x, 2.0), [np.array([0, 0, 0.5]), np.array([0, 0, 2])])
    summed = gb.grad(lambda x, w: gb.vmap(f, (0, None))(x, w).sum(), (0, 1))
    assert_close(summed(x, 2.0), [np.array([0, 0, 0.5]), 2])


def positive(x):
    check(x < 0, gb.ArgumentError, "got ", x, ", which is negative")
    return x


@BOTH
def test_checks_survive_loops_and_skip_a_side_not_taken(run, short_rounds):
    total = run(lambda xs: gb.scan(lambda c, x: (c + positive(x), None), 0, xs)[0])
    assert total(np.arange(40)).item() == 780
    with pytest.raises(gb.ArgumentError, match="got -7, which is negative"):
        total(np.where(np.arange(40) == 3, -7, 1)).item()
    guarded = run(gb.vmap(lambda x: gb.cond(x >= 0, positive, gb.neg, x)))
    assert guarded(np.array([-2, 3])).tolist() == [2, 3]


def thirty_steps(step):
    def loop(state):
        return gb.fori_loop(0, 30, lambda _, state: step(state), state)

    return loop


HOLDERS = {
    "scan": thirty_steps,
    "checkpoint": gb.checkpoint,
    "checkpoint in a scan": lambda step: thirty_steps(gb.checkpoint(step)),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_unused_result_puts_no_nan_into_the_gradient(holder, short_rounds):
    def f(x):
        return HOLDERS[holder](lambda s: (s[0] + 1, gb.sqrt(s[1])))((x, gb.sqrt(x - 2)))[0]

    assert gb.grad(f)(2.0).item() == 1


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_result_that_ignores_the_argument_is_not_watched(holder, short_rounds):
    def f(x):
        time, x = HOLDERS[holder](lambda s: (gb.maximum(s[0], 2.0), s[1] + 1))((0.0, x))
        return float(time) * x

    assert gb.grad(f)(1.0).item() == 2


@pytest.mark.parametrize("holder", [*HOLDERS, "while_loop"])
def test_a_result_that_ignores_the_batch_may_stay_single(holder, short_rounds):
    def until(step):
        return lambda state: gb.while_loop(lambda s: s[0] < 1, step, state)

    loop = HOLDERS.get(holder, until)(lambda s: (s[0] + 1, s[1] + s[0]))
    count, sums = gb.vmap(loop, ((None, 0),), (None, 0))((gb.tensor(0), X))
    assert_close([count, sums], loop((gb.tensor(0), X)))
    with pytest.raises(gb.ArgumentError, match=r"result\[1\] differs"):
        gb.vmap(loop, ((None, 0),), None)((gb.tensor(0), X))


def test_a_finished_example_of_fori_loop_fails_no_check():
    total = gb.vmap(lambda n: gb.fori_loop(0, n, lambda i, c: c + positive(n - 1 - i), 0))
    assert total(np.array([1, 4])).tolist() == [0, 6]


def test_checkpoint_takes_arrays_as_tensors():
    assert gb.checkpoint(lambda x, n: x.at[:n].set(0))(X, 2).tolist() == [0, 0, 2]


def test_checkpoint_keeps_nothing_that_it_computes_from_a_seed():
    @gb.checkpoint
    def block(x, seed):
        for number in range(5):
            x = x * gb.random_normal(x.shape, 1, 0.01, seed=seed + number)
        return x

    def end(x):
        for number in range(8):
            x = block(x, gb.tensor(5 * number))
        return x.sum()

    assert peak_states(gb.grad(end), gb.ones(16384))[0] < 25


def peak_states(function, state):
    backend = gb.backend()
    function(state)
    backend.synchronize()
    backend.device.trim()
    before = backend.device.pool.peak_bytes = backend.device.pool.bytes_allocated
    result = function(state)
    return (gb.memory().peak_bytes - before) / state.storage.buffer.layout.nbytes, result


@BOTH
@pytest.mark.parametrize("scanned", [False, True], ids=["python", "scan"])
@pytest.mark.ci("a long run")
def test_checkpoint_keeps_400_steps_within_100_states(run, scanned):
    def repeated(f):
        def loop(x):
            for _ in range(20):
                x = f(x)
            return x

        return (lambda x: gb.fori_loop(0, 20, lambda _, x: f(x), x)) if scanned else loop

    def step(x):
        return x + 0.01 * gb.sin(gb.numpy.roll(x, 1))

    state = gb.ones(16384)
    simulate = repeated(gb.checkpoint(repeated(step)))
    peak, slope = peak_states(run(gb.grad(lambda x: simulate(x).sum())), state)
    x, want = 1.0, 1.0
    for _ in range(400):
        x, want = x + 0.01 * np.sin(x), want * (1 + 0.01 * np.cos(x))
    assert peak < 100
    np.testing.assert_allclose(slope.numpy(), want, rtol=1e-3)


def test_a_scans_unused_results_are_not_stacked():
    def step(carry, _):
        return gb.sin(gb.numpy.roll(carry, 1)), carry

    peak, last = peak_states(gb.jit(lambda x: gb.scan(step, x, length=300)[0]), gb.ones(16384))
    want = 1.0
    for _ in range(300):
        want = np.sin(want)
    assert peak < 10
    np.testing.assert_allclose(last.numpy(), want, rtol=1e-4)


@pytest.mark.parametrize(
    "pair_from",
    [
        lambda x: (x, gb.vmap(lambda v: v)(x)),
        lambda x: (x, gb.cond(True, lambda: x, lambda: -x)),
        lambda x: (x, gb.scan(lambda c, _: (c, None), x, length=2)[0]),
        lambda x: (x, gb.fori_loop(0, 0, lambda i, c: -c, x)),
        lambda x: (x, gb.fori_loop(0, 99, lambda i, c: c, x)),
        lambda x: (x, gb.while_loop(lambda c: False, gb.neg, x)),
        lambda x: (x, gb.checkpoint(lambda: x)()),
        lambda x: gb.fori_loop(0, 2, lambda i, c: (c[0] * 1,) * 2, (x, x)),
        lambda x: gb.grad(lambda a, b: ((a + b) * x).sum(), (0, 1))(x, x),
    ],
)
def test_donating_a_transforms_result_spares_other_tensors(pair_from, short_rounds):
    kept, donated = pair_from(gb.tensor(X))
    gb.jit(lambda x: gb.dynamic_update_slice(x, gb.zeros(1), [0]), donate=0)(donated)
    assert kept.tolist() == X.tolist()
