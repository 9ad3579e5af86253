import numpy as np
import pytest
from passes import forced_profile, passes_of

import glbackend as gb


def chain(x):
    return gb.sum(gb.square(gb.expm1(gb.exp(-x * 0.5) - 1.5)))


def test_a_chain_and_its_gradient_fuse(rng, dispatch):
    x = gb.tensor(rng.uniform(-1, 1, (70, 101)))
    eager = gb.value_and_grad(chain)
    captured = gb.jit(eager)
    for got, want in zip(captured(x), eager(x), strict=True):
        np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-6)
    assert passes_of(gb.jit(gb.grad(chain)), x) == 1
    with forced_profile(gb.backend().device_profile, dispatch, shortest_chunk=512):
        assert passes_of(captured, x) == 3  # two steps of the sum, and the gradient


def test_bias_and_activation_join_the_product_and_constants_fold(rng):
    x, w, b = (gb.tensor(rng.normal(size=shape)) for shape in [(5, 8), (6, 8), (6,)])

    def layer(x):
        return gb.exp(gb.matmul(x, w * 0.1, transpose_b=True) + gb.square(b))

    np.testing.assert_array_equal(gb.jit(layer)(x).numpy(), layer(x).numpy())
    assert passes_of(gb.jit(layer), x) == 2  # the product, and cutting its rows to 6 columns


def test_results_are_fresh_and_python_runs_once_per_signature():
    calls = []

    @gb.jit
    def scale(tree, factor):
        calls.append(factor)
        return {"y": tree["x"] * factor, "same": tree["x"], "note": "text"}

    results = [scale({"x": np.full(3, float(i))}, 2) for i in range(3)]
    assert [r["y"].tolist() for r in results] == [[0] * 3, [2] * 3, [4] * 3]
    assert results[1]["same"].tolist() == [1] * 3 and results[2]["note"] == "text"
    assert scale({"x": np.ones(3)}, 3)["y"].tolist() == [3] * 3
    assert scale({"x": np.ones(2, int)}, 3)["y"].dtype == "int32"
    assert calls == [2, 3, 3]


def test_scalar_tensors_are_inputs_not_constants():
    add = gb.jit(lambda a, b: a + b)
    assert [add(np.float32(1), gb.tensor(float(i))).item() for i in range(3)] == [1, 2, 3]


def test_a_result_fed_back_is_not_captured_again():
    calls = []
    double = gb.jit(lambda x: calls.append(1) or x + x)
    assert double(double(double(gb.tensor(1.0)))).item() == 8 and len(calls) == 1


def test_the_cache_is_bounded():
    ranks = []
    double = gb.jit(lambda x: ranks.append(x.ndim) or x + x, max_captures=2)
    for rank in (1, 2, 1, 3, 1, 2):
        double(np.ones([2] * rank))
    assert ranks == [1, 2, 3, 2]


def test_a_readback_is_an_error_that_leaves_jit_usable():
    with pytest.raises(gb.CaptureError, match="read tensors back"):
        gb.jit(lambda x: x * (x + 1).item())(np.ones(1))
    assert (gb.tensor([1.0]) + 1).item() == 2


def test_a_leaked_tensor_is_an_error():
    leaked = []
    gb.jit(lambda x: leaked.append(x + 1))(np.ones(2))
    assert "being captured" in repr(leaked[0])
    for use in (lambda: leaked[0] * 2, lambda: gb.jit(lambda x: x + leaked[0])(np.ones(2))):
        with pytest.raises(gb.CaptureError):
            use()


def test_grad_and_jit_nest_either_way():
    cube = gb.jit(lambda x: x * x * x)
    assert gb.grad(cube)(2.0).item() == 12
    assert gb.jit(gb.grad(gb.grad(cube)))(np.float32(2)).item() == 12


def test_fusion_does_not_rewrite_arithmetic():
    x = np.array([1e-9, np.inf, np.nan], np.float32)
    absorbed, cancelled = gb.jit(lambda x, one: ((x + one) - one, x - x))(x, np.ones(3))
    np.testing.assert_array_equal(absorbed.numpy(), [0, np.inf, np.nan])
    np.testing.assert_array_equal(cancelled.numpy(), [0, np.nan, np.nan])


def test_more_operands_than_texture_units():
    arrays = [np.full(5, float(i)) for i in range(40)]
    assert gb.jit(sum)(arrays).tolist() == [780] * 5


def test_intermediates_share_textures():
    def pools(x):
        for _ in range(20):
            x = gb.max_pool(x, 3, 1, "same") + 1
        return x

    x = gb.tensor(np.zeros((1, 128, 128, 4), np.float32))
    gb.backend().device.trim()
    result = gb.jit(pools)(x)
    assert result.numpy().min() == 20
    assert gb.memory().bytes_pooled < 3 * 4 * x.size
