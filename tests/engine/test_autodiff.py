import numpy as np
import pytest
from support import bytes_in_use

import glbackend as gb
from glbackend.engine.registry import GRADIENTS, Gradient


def test_argnums_and_nested_structures():
    def loss(params, x, scale):
        return gb.sum(params["w"][0] * x + params["b"]) * scale

    params = {"w": [np.array([1.0, 2.0]), np.ones(3)], "b": 0.5}
    value, (dparams, dx) = gb.value_and_grad(loss, (0, 1))(params, np.array([3.0, 4.0]), scale=2)
    assert value.item() == 24
    assert dparams["w"][0].tolist() == [6, 8] and dparams["w"][1].tolist() == [0, 0, 0]
    assert dparams["b"].item() == 4 and dx.tolist() == [2, 4]


def test_has_aux():
    gradient, aux = gb.grad(lambda x: (x * x, {"twice": 2 * x}), has_aux=True)(3.0)
    assert (gradient.item(), aux["twice"].item()) == (6, 6)


def test_any_order():
    function, derivatives = lambda x: gb.expm1(2 * x), []
    for _ in range(4):
        function = gb.grad(function)
        derivatives.append(function(0.0).item())
    assert derivatives == [2, 4, 8, 16]


def test_nested_derivatives_are_not_confused():
    assert gb.grad(lambda x: x * gb.grad(lambda y: x + y)(x))(5.0).item() == 1


def test_one_tensor_as_two_arguments():
    x = gb.tensor(3.0)
    assert [g.item() for g in gb.grad(lambda a, b: a * a + b, (0, 1))(x, x)] == [6, 1]


def test_a_pullback_can_run_twice_and_checks_its_cotangent():
    (doubled, _), pullback = gb.vjp(lambda x: (2 * x, x), np.ones(2))
    assert doubled.tolist() == [2, 2]
    assert pullback((np.ones(2), np.ones(2)))[0].tolist() == [3, 3]
    assert pullback((np.array([1, 0]), None))[0].tolist() == [2, 0]
    with pytest.raises(ValueError, match=r"shape \(3,\), not \(2,\)"):
        pullback((np.ones(3), None))


def test_custom_grad_replaces_the_gradient_and_has_its_own():
    @gb.custom_grad
    def doubled_slope(x):
        y = gb.exp(x)
        return y, lambda dy: 2 * dy * y

    assert doubled_slope(0.0).item() == 1
    assert gb.grad(doubled_slope)(0.0).item() == 2
    assert gb.grad(gb.grad(doubled_slope))(0.0).item() == 2


def test_custom_grad_with_several_arguments():
    first = gb.custom_grad(lambda a, b: (a * b, lambda dy: (dy * 7, None)))
    assert [g.item() for g in gb.grad(first, (0, 1))(2.0, 3.0)] == [7, 0]


def test_stop_gradient():
    assert gb.grad(lambda x: x * gb.stop_gradient(x))(3.0).item() == 3


def test_squared_difference_under_broadcasting():
    _, pullback = gb.vjp(gb.squared_difference, np.array([1.0, 3.0]), 2.0)
    assert [g.tolist() for g in pullback(np.array([1.0, 2.0]))] == [[-2, 4], -2]


def test_the_tape_keeps_only_what_gradients_ask_for():
    x = gb.tensor(np.ones((256, 256), np.float32))
    before = bytes_in_use()
    result, pullback = gb.vjp(lambda x: gb.sum(-(x + 1) - 2 + x + x), x)
    assert gb.memory().bytes_in_use - before < x.size
    assert pullback(1.0)[0].numpy().max() == 1 and result.item() == -2 * x.size


def test_a_missing_gradient_names_the_kernel(monkeypatch):
    monkeypatch.delitem(GRADIENTS, "LRNGrad")

    def loss(x):
        return gb.sum(gb.local_response_normalization(x))

    with pytest.raises(gb.GradientError, match="LRNGrad"):
        gb.grad(lambda x: gb.sum(gb.grad(loss)(x)))(np.ones((1, 1, 1, 3)))


def test_a_gradient_of_the_wrong_shape_is_refused(monkeypatch):
    monkeypatch.setitem(GRADIENTS, "Neg", Gradient(lambda dy: {"x": lambda: gb.ones(2)}))
    with pytest.raises(gb.GradientError, match=r"Neg's input x has shape \(2,\), not \(3,\)"):
        gb.grad(lambda x: gb.sum(-x))(np.ones(3))


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (lambda x: x, np.ones(2), "scalar"),
        (lambda x: x, 1, "int32"),
        (lambda x: x.item(), 1.0, "must return a tensor"),
    ],
)
def test_what_cannot_be_differentiated(function, argument, message):
    with pytest.raises(gb.GLBackendError, match=message):
        gb.grad(function)(argument)
    assert gb.grad(gb.square)(2.0).item() == 4


def test_ten_thousand_steps_need_no_recursion():
    def count(x):
        for _ in range(10_000):
            x = x + 1
        return gb.sum(x)

    for function in (gb.value_and_grad(count), gb.jit(gb.value_and_grad(count))):
        value, gradient = function(np.zeros(2))
        assert value.item() == 20_000 and gradient.tolist() == [1, 1]


def test_a_bare_program_has_no_gradient_unless_it_is_given_one():
    def normalise(x):
        return gb.backend().run_webgl_program(gb.LRNProgram((1,), 0, 4.0, 0.0, 0.5), [x])

    with pytest.raises(gb.GradientError, match=r"LRNProgram .* has no gradient"):
        gb.grad(normalise)(np.ones(1))
    wrapped = gb.custom_grad(lambda x: (normalise(x), lambda dy: dy / 2))
    assert gb.grad(wrapped)(np.ones(1)).item() == 0.5


def test_a_pullback_with_too_few_gradients_is_named():
    @gb.custom_grad
    def plus(a, b):
        return a + b, lambda dy: dy

    with pytest.raises(gb.ArgumentError, match=r"pullback of custom_grad\(plus\) must return"):
        gb.grad(plus)(1.0, 2.0)
