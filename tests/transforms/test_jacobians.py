import numpy as np
import pytest
from passes import passes_of

import glbackend as gb


def network(params, x):
    return {"y": gb.gelu(gb.layer_norm(x @ params["w"]) + params["b"]), "best": gb.argmax(x, 1)}


@pytest.mark.parametrize("transform", [lambda f: f, gb.jit])
def test_jvp_matches_differences(rng, transform):
    def draw():
        return {"w": rng.normal(size=(3, 4)), "b": rng.normal(size=4)}, rng.normal(size=(2, 3))

    primals, tangents = draw(), draw()
    value, slope = transform(lambda *both: gb.jvp(network, *both))(primals, tangents)
    ahead, behind = (
        network(*gb.tree_map(lambda x, dx, t=t: x + t * dx, primals, tangents))["y"].numpy()
        for t in (1e-3, -1e-3)
    )
    np.testing.assert_allclose(value["y"].numpy(), network(*primals)["y"].numpy(), atol=1e-6)
    np.testing.assert_allclose(slope["y"].numpy(), (ahead - behind) / 2e-3, atol=2e-3)
    assert slope["best"].numpy().tolist() == [0, 0]


def test_jvp_nests_with_grad_and_itself():
    x, v = gb.tensor([1.0, 2.0]), gb.tensor([1.0, 10.0])
    cubes = lambda x: (x * x * x).sum()  # noqa: E731
    slope = lambda x: gb.jvp(cubes, (x,), (v,))[1]  # noqa: E731
    assert gb.jvp(gb.grad(cubes), (x,), (v,))[1].numpy().tolist() == [6, 120]
    assert gb.grad(slope)(x).numpy().tolist() == [6, 120]
    assert gb.jvp(slope, (x,), (v,))[1].item() == 1206


@pytest.mark.parametrize("shape", [(2, 5), (5, 2), (0, 2)])
def test_the_jacobian_of_a_product_is_its_matrix(rng, shape):
    matrix, x = gb.tensor(rng.normal(size=shape)), rng.normal(size=shape[1])
    np.testing.assert_allclose(gb.jacobian(lambda x: matrix @ x)(x).numpy(), matrix.numpy())


def test_a_jacobian_nests_inputs_in_outputs():
    def function(a, power, b):
        return {"y": a["x"] ** power * b[:, None]}, "aux"

    found, aux = gb.jacobian(function, (0, -1), has_aux=True)({"x": gb.ones(3)}, 2, gb.ones(2))
    by_a, by_b = found["y"]
    np.testing.assert_allclose(by_a["x"].numpy(), [2 * np.eye(3)] * 2)
    np.testing.assert_allclose(by_b.numpy(), np.eye(2)[:, None].repeat(3, 1))
    assert aux == "aux"


def test_a_hessian():
    hessian = gb.jit(gb.jacobian(gb.jacobian(lambda x: x[0] * x[0] * x[1])))
    assert hessian(gb.tensor([2.0, 3.0])).numpy().tolist() == [[6, 4], [4, 0]]


def test_few_inputs_take_few_passes():
    times = gb.linspace(0, 1, 500)
    with gb.profile() as profile:
        found = gb.jacobian(lambda rate: gb.exp(rate * times))(0.0)
    np.testing.assert_allclose(found.numpy(), times.numpy())
    assert profile.passes < 20


def test_misuse_is_named():
    x = gb.ones(2)
    with pytest.raises(gb.DTypeError, match="must be tuples"):
        gb.jvp(gb.exp, x, x)
    with pytest.raises(gb.ArgumentError, match=r"a tangent must have shape \(2,\)"):
        gb.jvp(gb.exp, (x,), (gb.ones(3),))
    with pytest.raises(gb.DTypeError, match="got int32"):
        gb.jacobian(gb.argmax)(x)
    with pytest.raises(gb.ArgumentError, match="argnums"):
        gb.jacobian(gb.exp, 1)(x)


@pytest.mark.parametrize(
    ("pullback", "slope"), [(lambda dy: 3 * dy.numpy(), 3), (gb.sign, 1)], ids=["host", "nonlinear"]
)
def test_a_tall_jacobian_follows_any_custom_pullback(pullback, slope):
    custom = gb.custom_grad(lambda x: (x, pullback))
    found = gb.jacobian(lambda x: gb.stack([custom(x), x]))(gb.ones(2))
    np.testing.assert_array_equal(found.numpy(), [slope * np.eye(2), np.eye(2)])


@pytest.mark.parametrize("transform", [gb.grad, gb.jacobian])
def test_argnums_may_be_any_integers(transform):
    assert transform(gb.mul, np.int64(1))(2.0, 3.0).item() == 2
    assert [x.item() for x in transform(gb.mul, np.array([1, 0]))(2.0, 3.0)] == [2, 3]
    for bad in (None, "x", [0.5]):
        with pytest.raises(gb.ArgumentError, match="argnums must be an integer"):
            transform(gb.mul, bad)


@pytest.mark.parametrize("run", [lambda f: f, gb.jit], ids=["eager", "jit"])
def test_jvp_refuses_a_pullback_that_it_cannot_transpose(run):
    def slope(pullback):
        f = gb.custom_grad(lambda x: (2 * x, pullback))
        return run(lambda x: gb.jvp(f, (x,), (x,))[1])(np.float32([1, 2])).tolist()

    assert slope(lambda dy: 2 * dy) == [2, 4]
    for opaque in (lambda dy: 2 * dy.numpy(), lambda dy: gb.relu(2 * dy), gb.sign):
        with pytest.raises((gb.GradientError, gb.CaptureError), match=r"linear in dy|read tensors"):
            slope(opaque)


def test_a_jacobian_takes_no_pass_for_each_element():
    def passes(size):
        return passes_of(gb.jacobian(lambda x: gb.cumsum(gb.sin(x))), gb.ones(size))

    assert passes(200) <= 2 * passes(10) < 30


def test_jvp_takes_a_linear_pullback_where_the_derivative_is_zero(rng):
    double, x = gb.custom_grad(lambda x: (2 * x, lambda dy: 2 * dy)), rng.normal(size=50)
    assert abs(gb.jvp(lambda x: gb.softmax(double(x)).sum(), (x,), (x,))[1].item()) < 1e-5


@pytest.mark.parametrize("pullback", [lambda dy: 2 * dy.numpy(), gb.relu], ids=["host", "relu"])
@pytest.mark.parametrize(
    "around",
    [
        lambda f: f,
        lambda f: lambda x: -f(x),
        lambda f: lambda x: 1e-8 * f(x),
        lambda f: lambda x: 1e5 * x + f(x),
        lambda f: lambda x: gb.stack([f(x), gb.sqrt(x - 1)]),
    ],
    ids=["alone", "negated", "small", "beside a large slope", "beside an infinite one"],
)
def test_nothing_hides_an_opaque_pullback_from_jvp(pullback, around):
    with pytest.raises(gb.GradientError, match="linear in dy"):
        gb.jvp(around(gb.custom_grad(lambda x: (2 * x, pullback))), (1.0,), (1.0,))


def test_jvp_ignores_an_opaque_pullback_that_no_result_depends_on():
    opaque = gb.custom_grad(lambda x: (x, gb.sign))
    _, slope, _ = gb.jvp(lambda x: (3 * x, opaque(x)), (1.0,), (1.0,), has_aux=True)
    assert slope.item() == 3


def test_jvp_takes_a_pullback_of_your_own_in_and_beside_a_while_loop():
    double = gb.custom_grad(lambda x: (2 * x, lambda dy: 2 * dy))

    def f(x, step=double):
        return double(gb.while_loop(lambda v: v < 5, step, x))

    assert gb.jvp(f, (1.0,), (1.0,))[1].item() == 16
    with pytest.raises(gb.GradientError, match="linear in dy"):
        gb.jvp(lambda x: f(x, gb.custom_grad(lambda v: (2 * v, gb.sign))), (1.0,), (1.0,))[1].item()


def test_vjp_returns_aux_third():
    value, pullback, aux = gb.vjp(lambda x: (3 * x, "note"), 2.0, has_aux=True)
    assert (value.item(), pullback(1.0)[0].item(), aux) == (6, 3, "note")
