"""Random stacks of transforms around a function of two vectors, beside the same stacks in JAX."""

import types

import numpy as np
import pytest

import glbackend as gb
from glbackend.transforms import scans

pytestmark = pytest.mark.ci("jax")

NAMES = ("vmap", "grad", "jvp", "jit", "checkpoint")
LOOPS = ("scan", "fori_loop", "while_loop", "cond")


def libraries():
    import jax

    theirs = {name: getattr(jax if name in NAMES else jax.lax, name) for name in NAMES + LOOPS}
    return (
        types.SimpleNamespace(np=gb.numpy, **{name: getattr(gb, name) for name in theirs}),
        types.SimpleNamespace(np=jax.numpy, **theirs),
    )


def mapped(m, f, n):
    def g(x, w):
        xs = m.np.stack([x, -x, x * w], n % 2)
        if n % 3:
            return m.vmap(f, (n % 2, None), -1)(xs, w).mean(-1)
        return m.vmap(lambda v: f(x, v), n % 2)(xs).mean(0)

    return g


def scanned(m, f, n):
    def g(x, w):
        def step(carry, row):
            new = m.np.tanh(f(carry["x"], w) + row)
            return {"x": new, "t": carry["t"] + 1}, new * carry["t"]

        rows = m.np.arange(n + 2.0)[:, None] * w / 9
        carry, ys = m.scan(step, {"x": x, "t": 0}, rows, reverse=bool(n % 2))
        return carry["x"] + ys.mean(0) / 9

    return g


def counted(m, f, n):
    return lambda x, w: m.fori_loop(1, n + 2, lambda i, c: m.np.sin(f(c, w) + w[i % 3]), x)


def until(m, f, n):
    def g(x, w):
        def advance(state):
            return m.np.tanh(f(state[0], w)), state[1] + 0.7

        return m.while_loop(lambda state: state[1] < 1.55, advance, (x, m.np.tanh(x[0])))[0]

    return g


def branched(m, f, n):
    return lambda x, w: m.cond(x[n % 3] > 0.05, lambda v: f(v, w), lambda v: m.np.cos(v) * w, x)


def pulled_back(m, f, n):
    return lambda x, w: m.grad(lambda *a: m.np.sin(f(*a)).sum(), n % 2)(x, w)


def pushed_forward(m, f, n):
    return lambda x, w: sum(m.jvp(f, (x, w), (m.np.cos(w), x))) / 2


WRAPPERS = [mapped, scanned, counted, until, branched, pulled_back, pushed_forward]
WRAPPERS += [lambda m, f, n: m.jit(f), lambda m, f, n: m.checkpoint(f)]


@pytest.mark.parametrize("seed", range(80))
def test_a_stack_agrees(seed, monkeypatch):
    monkeypatch.setattr(scans, "_CALLS_A_ROUND", 32)  # so that short loops are real ones
    rng = np.random.default_rng(seed)
    stack = [WRAPPERS[number] for number in rng.integers(len(WRAPPERS), size=3)]
    if until in stack:  # neither library has a reverse gradient for it
        first = stack.index(until)
        stack[first:] = [pushed_forward if w is pulled_back else w for w in stack[first:]]
    numbers, (x, w) = rng.integers(6, size=3).tolist(), rng.uniform(-1, 1, (2, 3)).astype("f")

    def result(m):
        def f(x, w):
            return m.np.sin(x * w) / 2 + m.np.roll(x, 1) * (w @ x) / 4

        for wrapper, number in zip(stack, numbers, strict=True):
            f = wrapper(m, f, number)
        return np.asarray(f(m.np.asarray(x), m.np.asarray(w)))

    np.testing.assert_allclose(*map(result, libraries()), rtol=1e-3, atol=1e-4)
