"""A watched tensor stays differentiable or raises. Only the documented exits are silent."""

import copy
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import glbackend as gb
from glbackend.engine.registry import GRADIENTS, KERNELS

pytestmark = pytest.mark.filterwarnings("error")

X = np.array([1.0, 2.0, 3.0], np.float32)


def elsewhere(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def rotated(x):
    t = x[0] * 0
    return (gb.tensor([[gb.cos(t), -gb.sin(t + x[1] - 2)], [0, 2**40]]) * [[1, 5], [1, 0]]).sum()


def reusing(begin):
    def total(x):
        terms = []
        for i in range(3):
            begin[0] = i
            terms.append(gb.slice(x, begin, [1]) * (i + 1))
        return gb.sum(terms)

    return total


def changing_an_operand(x):
    weights = np.array([1.0, 2.0, 3.0], np.float32)
    total = (x * weights).sum()
    weights[:] = 0
    return total


DIFFERENTIABLE = {
    "list": (lambda x: gb.mean([x.sum(), (x * x).sum()]), [1.5, 2.5, 3.5]),
    "nested list": (rotated, [0, -5, 0]),
    "list as an operand": (lambda x: (x * (x[2], 1, np.float32(0))).sum(), [3, 1, 1]),
    "list for a kernel": (lambda x: gb.run_kernel("Sum", [[x[0], x[2]]]), [1, 0, 1]),
    "iteration": (lambda x: sum(row * row for row in x), [2, 4, 6]),
    "copy": (lambda x: (copy.copy(x) * x).sum(), [2, 4, 6]),
    "deep copy": (lambda x: (copy.deepcopy({"x": x})["x"] * x).sum(), [2, 4, 6]),
    "fill": (lambda x: gb.fill((3,), x[1]).sum(), [0, 3, 0]),
    "clip": (lambda x: gb.clip_by_value([0.0, 0.5, 2.5, 9.0], x[0], x[2]).sum(), [2, 0, 1]),
    "pad": (lambda x: gb.pad(x, [[2, 1]], x[0]).sum(), [4, 1, 1]),
    "view": (lambda x: (x.view(-1, 1) * x.view((1, 3))).sum(), [12, 12, 12]),
    "changed list": (reusing([0]), [1, 2, 3]),
    "changed array": (reusing(np.zeros(1, int)), [1, 2, 3]),
    "changed operand": (changing_an_operand, [1, 2, 3]),
    "closure in jit": (lambda x: gb.jit(lambda y: (x * y).sum())(X), [1, 2, 3]),
}


@pytest.mark.parametrize("transform", [gb.grad, lambda f: gb.jit(gb.grad(f))], ids=["eager", "jit"])
@pytest.mark.parametrize("kind", DIFFERENTIABLE)
def test_what_stays_differentiable(kind, transform):
    function, expected = DIFFERENTIABLE[kind]
    assert transform(function)(X).tolist() == pytest.approx(expected)


LEAKS = {
    "ufunc": np.add.accumulate,
    "asarray": np.asarray,
    "array of scalars": lambda x: np.array([*x]),
    "function": lambda x: np.i0(x),
    "math": lambda x: math.exp(x[0]),
    "float": lambda x: float(x[0]),
    "int": lambda x: int(x[0]),
    "bool": lambda x: bool(x[0]),
    "complex": lambda x: complex(x[0]).real,
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
    "thread": lambda x: elsewhere(lambda: float(x[0])),
    "inner grad": lambda x: gb.grad(lambda y: y * float(x[0]))(1.0),
    "custom_grad's closure": lambda x: gb.custom_grad(lambda a: (a * x, lambda dy: dy))(x),
    "custom_grad's keyword": lambda x: gb.custom_grad(lambda a, b: (a * b, gb.neg))(x, b=2 * x),
    "read in custom_grad": lambda x: gb.custom_grad(lambda a: (float(x[0]), gb.neg))(1.0),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_other_ways_out_raise(kind):
    with pytest.raises(gb.GradientError, match="stop_gradient"):
        gb.grad(lambda x: (x * LEAKS[kind](x)).sum())(X)


def test_a_kernel_cannot_close_over_a_watched_tensor(monkeypatch):
    def total(x):
        gb.register_kernel("Scaled")(lambda backend, y: y * x)
        gb.register_gradient("Scaled")(lambda dy: {"y": lambda: dy * x})
        return gb.run_kernel("Scaled", [2 * x]).sum()

    monkeypatch.setitem(KERNELS, "Scaled", None)
    monkeypatch.setitem(GRADIENTS, "Scaled", None)
    with pytest.raises(gb.GradientError, match="Scaled closes over"):
        gb.grad(total)(X)


def test_a_rule_does_not_depend_on_the_thread():
    assert gb.grad(gb.numpy.abs)(0.0).item() == 1
    assert gb.grad(lambda x: elsewhere(gb.numpy.abs, x))(0.0).item() == 1


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.numpy(),
        lambda x: x.tolist(),
        lambda x: x[0].item() * X,
        lambda x: X * bool(f"{x} {x[0]:.2f} {x!r}"),
        lambda x: np.asarray(gb.stop_gradient(x)),
        lambda x: X if x.sum() > 0 else -X,
        lambda x: X * int(gb.argmin(-x) - 1),
    ],
)
def test_the_documented_ways_out_are_silent(read):
    assert gb.grad(lambda x: (x * read(x)).sum())(X).tolist() == [1, 2, 3]


def test_a_tensor_is_free_once_its_grad_has_ended():
    kept = []
    with pytest.raises(ZeroDivisionError):
        gb.grad(lambda x: kept.append(x * 2) or 1 / 0)(1.0)
    _, aux = gb.grad(lambda x: (x, x * 2), has_aux=True)(1.0)
    result, pullback = gb.vjp(lambda x: x * 2, 1.0)
    assert gb.grad(lambda y: y * float(aux) * float(kept[0]) * float(result))(1.0).item() == 8
    assert pullback(1.0)[0].item() == 2
    assert type(np.exp(result)) is np.float32


def test_a_setting_is_refused_by_name():
    with pytest.raises(gb.GradientError, match=r"LinSpace: .* the setting stop.*stop_gradient"):
        gb.grad(lambda a: gb.linspace(0, a, 3).sum())(2.0)
    with pytest.raises(gb.GradientError, match=r"^range: "):
        gb.grad(lambda a: gb.range(a).sum())(2.0)
    assert gb.grad(lambda a: a * gb.linspace(0, gb.stop_gradient(a), 3).sum())(2.0).item() == 3


def test_custom_grad_and_host_kernels_may_use_numpy(monkeypatch):
    @gb.custom_grad
    def exp(x):
        y = np.exp(np.asarray(x + 0))
        return y, lambda dy: dy * y

    assert gb.grad(exp)(0.0).item() == 1
    with pytest.raises(gb.GradientError):  # the second derivative would be 0
        gb.grad(gb.grad(exp))(0.0)

    monkeypatch.setitem(KERNELS, "Twice", None)
    monkeypatch.setitem(GRADIENTS, "Twice", None)
    gb.register_kernel("Twice", host=True)(lambda backend, x: backend.upload(np.asarray(x) * 2))
    gb.register_gradient("Twice")(lambda dy: {"x": lambda: dy * 2})
    assert gb.grad(lambda x: gb.run_kernel("Twice", [x]))(1.0).item() == 2


def test_work_on_another_thread_is_recorded():
    def total(a):
        return elsewhere(gb.mul, a, 3) + a

    assert gb.grad(total)(1.0).item() == 4
    assert gb.grad(gb.grad(lambda a: elsewhere(gb.mul, a, a)))(1.0).item() == 2
    assert gb.grad(lambda a: elsewhere(gb.grad(lambda b: a * b * b), 3.0))(1.0).item() == 6
    triple = gb.jit(lambda a: a * 3)
    assert triple(gb.tensor(1.0)).item() == 3
    assert gb.grad(lambda a: elsewhere(triple, a) + a)(1.0).item() == 4
    with pytest.raises(gb.GradientError, match="Pass the tensor as an argument"):
        gb.grad(lambda a: elsewhere(gb.jit(lambda b: a * b), X).sum())(1.0)


def test_grads_on_several_threads_stay_apart_and_leave_jit_alone():
    shared, together, calls = gb.tensor(2.0), threading.Barrier(2, timeout=60), []

    def slope(factor):
        def scaled(x):
            together.wait()
            y = x * factor * float(shared)
            together.wait()
            return y

        return gb.grad(scaled)(shared).item()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(slope, [3, 5])) == [6, 10]
    negate = gb.jit(lambda x: calls.append(1) or -x)
    gb.grad(lambda a: a * elsewhere(negate, shared) * elsewhere(negate, shared))(1.0)
    assert len(calls) == 1


def test_view_is_checked():
    x = gb.ones((4, 6))
    assert x.view(-1, 3).shape == x.view([8, -1]).shape == (8, 3)
    assert x.view(2, 3, 4).shape == (2, 3, 4) and x.view(-1).shape == (24,)
    for shape in [(8,), (25,), (-4, -6)]:
        with pytest.raises(gb.ArgumentError):
            x.view(shape)


def test_a_kernel_cannot_view_past_the_end(monkeypatch):
    monkeypatch.setitem(KERNELS, "Grow", None)
    gb.register_kernel("Grow")(lambda backend, x: x.read_as((8,)))
    with pytest.raises(gb.ArgumentError, match="cannot reshape"):
        gb.run_kernel("Grow", [X])
