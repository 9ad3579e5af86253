import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from passes import forced_profile

import glbackend as gb
from glbackend.device.families import SOFTWARE

sides = st.integers(0, 13)


@given(
    mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=2),
    sides,
    sides,
    sides,
    st.booleans(),
    st.booleans(),
)
def test_any_shapes(batches, rows, depth, columns, transpose_a, transpose_b):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(*batches.input_shapes[0], rows, depth))
    b = rng.normal(size=(*batches.input_shapes[1], depth, columns))
    result = gb.matmul(
        a.mT if transpose_a else a, b.mT if transpose_b else b, transpose_a, transpose_b
    )
    np.testing.assert_allclose(result.numpy(), a @ b, atol=1e-5)


def test_an_inner_batch_axis_broadcasts():
    result = gb.matmul(np.arange(6.0).reshape(2, 3, 1, 1), np.array([1.0, 10]).reshape(2, 1, 1, 1))
    assert result.numpy().ravel().tolist() == [0, 1, 2, 30, 40, 50]


def test_the_gradient_under_broadcasting():
    da, db = gb.grad(lambda a, b: gb.sum(a @ b), (0, 1))(
        np.array([[[1.0]], [[2]]]), np.array([[[3.0]]])
    )
    assert da.tolist() == [[[3]], [[3]]] and db.tolist() == [[[3]]]


def test_padding_does_not_spread_infinities():
    a = np.ones((3, 5))
    a[1, 0] = np.inf
    assert gb.matmul(a, np.ones((5, 3))).tolist() == [[5] * 3, [np.inf] * 3, [5] * 3]


@pytest.mark.parametrize(
    ("mode", "rows", "depth", "program"),
    [("auto", 512, 800, "BlockProductProgram"), ("compute", 1000, 70, "TiledProductProgram")],
)
def test_very_large_products_take_the_compute_path(
    rng, monkeypatch, dispatch, mode, rows, depth, program
):
    backend, plans = gb.backend(), []
    monkeypatch.setattr(backend, "on_new_plan", plans.append)
    a, b = rng.normal(size=(rows, depth)), rng.normal(size=(depth, 1020))
    with forced_profile(SOFTWARE, mode if dispatch == "compute" else dispatch):
        np.testing.assert_allclose(gb.matmul(gb.neg(a), b).numpy(), -a @ b, atol=3e-4)
    (product,) = [plan for plan in plans if "Product" in plan.description.name]
    assert product.stage == dispatch
    assert product.description.name == (program if dispatch == "compute" else "BlockProductProgram")
