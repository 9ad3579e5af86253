import dataclasses
import re

import numpy as np
import pytest
from passes import passes_of

import glbackend as gb
from glbackend.engine.registry import GRADIENTS, KERNELS

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def test_axes_may_be_trees():
    @dataclasses.dataclass
    class Pair:
        a: object
        b: object

    def f(pair, named, scale, *, shift):
        return {"sum": pair.a * scale + pair.b + named["x"] + shift, "same": pair.b}

    mapped = gb.vmap(f, (Pair(1, None), {"x": -1}, None), {"sum": 1, "same": None})
    found = mapped(Pair(X, X[:, 0]), {"x": X}, 2, shift=X[0])
    assert found["sum"].tolist() == (3 * X + X[:, :1] + X[0]).tolist()
    assert found["same"].tolist() == X[:, 0].tolist()


def test_a_result_that_ignores_the_batch_is_repeated():
    assert gb.vmap(lambda x: 1.5)(X).tolist() == [1.5, 1.5]
    assert gb.vmap(lambda x: x.sum())(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: gb.vmap(lambda a, b: a)(X, {"w": X.T}),
            "args[0] is 2 and that of args[1]['w'] is 3",
        ),
        (lambda: gb.vmap(lambda a, b: a)(X, 1.0), "args[1] of shape () has no axis 0"),
        (lambda: gb.vmap(lambda a, b: a, (0,))(X, X), "in_axes (0,) does not fit"),
        (lambda: gb.vmap(gb.neg, None)(X), "at least one"),
        (lambda: gb.vmap(lambda a: [a], out_axes=None)(X), "result[0] differs between"),
        (lambda: gb.vmap(gb.neg, out_axes=2)(X), "cannot go on its axis 2"),
    ],
)
def test_axes_that_disagree_are_named(call, words):
    with pytest.raises(gb.ArgumentError, match=re.escape(words)):
        call()


def test_a_value_cannot_be_read_or_kept():
    with pytest.raises(gb.CaptureError, match="a vmap function cannot read"):
        gb.vmap(lambda x: x if x[0] > 0 else -x)(X)
    kept = []
    gb.vmap(lambda x: kept.append(x) or x)(X)
    with pytest.raises(gb.CaptureError, match="escaped from the vmap function"):
        kept[0] + 1


def test_a_gradient_reaches_what_the_function_closes_over():
    slope = gb.grad(lambda w: gb.vmap(lambda x: (x * w.reshape(3) ** 2).sum())(X).sum())
    assert slope(np.ones((1, 3))).tolist() == [(2 * X.sum(0)).tolist()]


def test_per_example_gradients_take_few_passes(rng):
    def loss(w, x, y):
        return ((gb.tanh(x @ w[0]) @ w[1] - y) ** 2).sum()

    w = [rng.normal(size=shape).astype("f") for shape in ((8, 16), (16, 4))]
    x, y = rng.normal(size=(64, 1, 8)).astype("f"), rng.normal(size=(64, 1, 4)).astype("f")
    each = gb.jit(gb.vmap(gb.grad(loss), (None, 0, 0)))
    assert passes_of(each, w, x, y) <= 9
    for got, want in zip(each(w, x, y), gb.grad(loss)(w, x[5], y[5]), strict=True):
        np.testing.assert_allclose(got.numpy()[5], want.numpy(), atol=1e-4)


ORDERS = {
    "inside": lambda f: gb.vmap(gb.grad(f), (0, None)),
    "outside": lambda f: gb.grad(lambda x, w: gb.vmap(f, (0, None))(x, w).sum()),
    "jitted": lambda f: gb.jit(gb.grad(lambda x, w: gb.vmap(gb.jit(f), (0, None))(x, w).sum())),
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_custom_gradient_is_kept(order):
    @gb.custom_grad
    def scaled(x, w):
        doubled = 2 * x
        return x * w, lambda dy: (dy * doubled, None)

    found = ORDERS[order](lambda x, w: scaled(x, w).sum())(X, np.ones(3, "f"))
    assert found.tolist() == (2 * X).tolist()


def test_a_pullback_may_call_its_own_function():
    @gb.custom_grad
    def flip(x):
        return -x, lambda dy: 3 * flip(dy)

    assert gb.grad(lambda x: gb.vmap(flip)(x).sum())(X[0]).tolist() == [-3] * 3


def test_a_pullback_that_reads_back_matters_only_for_a_gradient():
    opaque = gb.custom_grad(lambda x: (2 * x, lambda dy: dy.numpy()))
    assert gb.vmap(opaque)(X).tolist() == (2 * X).tolist()
    with pytest.raises(gb.GradientError, match="pullback cannot be traced"):
        gb.grad(lambda x: gb.vmap(opaque)(x).sum())(X)


@pytest.mark.parametrize("order", ORDERS)
def test_a_users_kernel_is_looped_over(order, monkeypatch):
    @dataclasses.dataclass(frozen=True)
    class Weighted(gb.GPGPUProgram):
        variable_names = ("x",)
        user_code = "void main() { setOutput(getXAtOutCoords() * float(getOutputIndex())); }"
        output_shape: tuple

    monkeypatch.setitem(KERNELS, "Weighted", None)
    monkeypatch.setitem(GRADIENTS, "Weighted", None)
    gb.register_kernel("Weighted")(
        lambda backend, x: backend.run_webgl_program(Weighted(x.shape), [x])
    )
    gb.register_gradient("Weighted")(lambda dy: {"x": lambda: gb.run_kernel("Weighted", [dy])})
    found = ORDERS[order](lambda x, w: gb.run_kernel("Weighted", [x * w]).sum())(X, 2.0)
    assert found.tolist() == [[0, 2, 4]] * 2
    bare = gb.vmap(lambda x: gb.backend().run_webgl_program(Weighted(x.shape), [x]))
    assert bare(X).tolist() == (X * [0, 1, 2]).tolist()


@pytest.mark.parametrize("transform", [lambda f: f, gb.vmap, gb.checkpoint])
def test_a_pullbacks_none_sends_no_zeros_into_an_infinite_slope(transform):
    scaled = gb.custom_grad(lambda scale, x: (x + scale, lambda dy: (None, dy)))
    slope = gb.grad(lambda x: transform(lambda v: scaled(gb.sqrt(v), v))(x).sum())
    assert slope(gb.zeros(2)).tolist() == [1, 1]


def test_a_batch_of_filters_may_be_empty():
    convolve = gb.vmap(lambda filters: gb.conv2d(gb.ones((1, 3, 3, 1)), filters, 1, "same"))
    assert convolve(gb.ones((0, 2, 2, 1, 4))).shape == (0, 1, 3, 3, 4)
