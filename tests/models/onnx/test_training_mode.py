"""`training=True` for ONNX files with Dropout and BatchNormalization."""

import numpy as np
import pytest
from onnx_graphs import build, floats, load

import glbackend as gb

X = floats(6, 3, 5)
LAYER = {"scale": floats(3), "bias": floats(3, seed=1), "mean": floats(3, seed=2)}
LAYER["variance"] = floats(3, seed=3) ** 2


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        ("y = Dropout<ratio=0.25>(x)", 7),
        ("rate = Constant<value=float{0.25}>() y = Dropout(x, rate)", 21),
    ],
)
def test_dropout_drops_only_in_training(body, opset):
    x = np.ones(4000, np.float32)
    model = load(build(body, {"x": x}, opset=opset))
    first, again, other = (model.apply({}, x, True, seed).numpy() for seed in (1, 1, 2))
    assert np.array_equal(model.apply({}, x, seed=1), x)
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3], rtol=1e-6)
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.03)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_batch_normalization_uses_the_batch_and_moves_its_statistics():
    body = "y = BatchNormalization<momentum=0.75>(x, scale, bias, mean, variance)"
    model = load(build(body, {"x": X}, weights=LAYER))
    y, statistics = gb.jit(model.apply_training)({}, X)
    mean, variance = X.mean((0, 2)), X.var((0, 2))
    normal = (X - mean[:, None]) / np.sqrt(variance[:, None] + 1e-5)
    expected = normal * LAYER["scale"][:, None] + LAYER["bias"][:, None]
    np.testing.assert_allclose(y, expected, atol=1e-5)
    assert list(statistics) == ["mean", "variance"]
    for name, new in (("mean", mean), ("variance", variance)):
        np.testing.assert_allclose(statistics[name], 0.75 * LAYER[name] + 0.25 * new, atol=1e-6)


def test_statistics_that_are_not_weights_cannot_be_trained():
    body = "m = Neg(mean) y = BatchNormalization(x, scale, bias, m, variance)"
    with pytest.raises(gb.ModelError, match="running statistics are not weights"):
        load(build(body, {"x": X}, weights=LAYER)).apply({}, X, training=True)
