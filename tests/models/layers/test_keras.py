"""Layers and options that Keras has and TF.js lacks or gets wrong, against NumPy."""

import numpy as np
import pytest
from layer_files import assert_close, called, functional, layer, load, sequential, source

import glbackend as gb

rng = np.random.default_rng(2)
X = rng.normal(size=(2, 5, 4))
PICTURES = rng.normal(size=(2, 4, 6, 3))


def run(folder, x, kind, weights=None, **config):
    model = sequential(source(x.shape[1:]), layer(kind, "it", **config))
    return load(folder, model, {f"it/{role}": w for role, w in (weights or {}).items()}).predict(x)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("kind", "config", "expected"),
    [
        ("ZeroPadding1D", {"padding": [1, 2]}, np.pad(X, [(0, 0), (1, 2), (0, 0)])),
        ("Cropping1D", {"cropping": 1}, X[:, 1:-1]),
        ("UpSampling1D", {"size": 3}, X.repeat(3, 1)),
        ("GlobalMaxPooling1D", {"keepdims": True}, X.max(1, keepdims=True)),
        ("GlobalAveragePooling1D", {"data_format": "channels_first"}, X.mean(2)),
        ("ELU", {"alpha": 0.5}, np.where(X > 0, X, 0.5 * np.expm1(X))),
        ("Rescaling", {"scale": [1, 2, 3, 4], "offset": 1}, X * [1, 2, 3, 4] + 1),
        ("Activation", {"activation": "hard_silu"}, X * np.clip(X / 6 + 0.5, 0, 1)),
        (
            "ReLU",
            {"max_value": 1, "negative_slope": 0.1, "threshold": 0.2},
            np.where(X > 0.2, np.minimum(X, 1), 0.1 * (X - 0.2)),
        ),
    ],
)
def test_layers_without_weights(tmp_path, kind, config, expected):
    assert_close(run(tmp_path, X, kind, **config), expected)


def test_resizing_uses_pixel_centres(tmp_path):
    halved = PICTURES.reshape(2, 2, 2, 3, 2, 3).mean((2, 4))
    assert_close(run(tmp_path, PICTURES, "Resizing", height=2, width=3), halved)
    cropped = run(tmp_path, PICTURES, "Resizing", height=4, width=4, crop_to_aspect_ratio=True)
    assert_close(cropped, PICTURES[:, :, 1:5])


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_causal_grouped_convolution(tmp_path, groups):
    kernel = rng.normal(size=(2, 4 // groups, 8))
    config = {"kernel_size": 2, "dilation_rate": 2, "padding": "causal", "use_bias": False}
    actual = run(tmp_path, X, "Conv1D", {"kernel": kernel}, filters=8, groups=groups, **config)
    earlier = np.pad(X, [(0, 0), (2, 0), (0, 0)])[:, :5]
    parts = (np.split(array, groups, -1) for array in (earlier, X, kernel))
    expected = [a @ k[0] + b @ k[1] for a, b, k in zip(*parts, strict=True)]
    assert_close(actual, np.concatenate(expected, -1))


def test_a_depthwise_layer_ignores_groups_and_takes_either_name(tmp_path):
    kernel = rng.normal(size=(1, 1, 3, 1))
    config = {"kernel_size": 1, "groups": 1, "use_bias": False}
    actual = run(tmp_path, PICTURES, "DepthwiseConv2D", {"kernel": kernel}, **config)
    assert_close(actual, PICTURES * kernel.ravel())


@pytest.mark.parametrize(("stride", "gap", "more"), [(2, 1, 1), (1, 2, None)])
def test_transposed_convolution_options(tmp_path, stride, gap, more):
    kernel = rng.normal(size=(3, 2, 4))
    config = {"strides": stride, "dilation_rate": gap, "output_padding": more, "use_bias": False}
    actual = run(
        tmp_path, X, "Conv1DTranspose", {"kernel": kernel}, filters=2, kernel_size=3, **config
    )
    expected = np.zeros((2, 4 * stride + 2 * gap + 1 + (more or 0), 2))
    for step, tap in np.ndindex(5, 3):
        expected[:, step * stride + tap * gap] += X[:, step] @ kernel[tap].T
    assert_close(actual, expected)


def test_batch_normalization_along_an_inner_axis(tmp_path):
    roles = ("gamma", "beta", "moving_mean", "moving_variance")
    values = rng.uniform(0.5, 1.5, (4, 5))
    actual = run(tmp_path, X, "BatchNormalization", dict(zip(roles, values, strict=True)), axis=[1])
    gamma, beta, mean, variance = values[..., None]
    assert_close(actual, (X - mean) / np.sqrt(variance + 1e-3) * gamma + beta)


def test_gru_that_resets_after_the_product(tmp_path):
    kernel, recurrent, bias = (rng.normal(size=(rows, 9)) for rows in (4, 3, 2))
    weights = {"kernel": kernel, "recurrent_kernel": recurrent, "bias": bias}
    config = {"units": 3, "reset_after": True, "recurrent_activation": "sigmoid"}
    state = np.zeros((2, 3))
    for x in X.swapaxes(0, 1):
        new, old = np.split(x @ kernel + bias[0], 3, 1), np.split(state @ recurrent + bias[1], 3, 1)
        update, reset = sigmoid(new[0] + old[0]), sigmoid(new[1] + old[1])
        state = update * state + (1 - update) * np.tanh(new[2] + reset * old[2])
    assert_close(run(tmp_path, X, "GRU", weights, **config), state)


def test_conv_lstm_gives_the_same_in_either_format(tmp_path):
    movie = rng.normal(size=(1, 2, 3, 4, 2))
    shapes = {"kernel": (2, 2, 2, 4), "recurrent_kernel": (2, 2, 1, 4), "bias": 4}
    weights = {role: rng.normal(size=shape) for role, shape in shapes.items()}
    config = {"filters": 1, "kernel_size": 2, "return_sequences": True}
    last = run(tmp_path, movie, "ConvLSTM2D", weights, **config).numpy()
    first = run(
        tmp_path,
        np.moveaxis(movie, -1, 2),
        "ConvLSTM2D",
        weights,
        data_format="channels_first",
        **config,
    )
    assert_close(first, np.moveaxis(last, -1, 2))


SUMMER = layer("SimpleRNN", "sum", units=4, activation="linear", use_bias=False)
SUMMER_WEIGHTS = {"sum/kernel": np.eye(4), "sum/recurrent_kernel": np.eye(4)}


def test_a_mask_and_a_state_given_by_keyword(tmp_path):
    options = {"mask": ["live", 0, 0], "initial_state": [["start", 0, 0]]}
    inputs = [source([5, 4]), source([5], "live", dtype="bool"), source([4], "start")]
    layers = [*map(called, inputs), called(SUMMER, [["x", 0, 0, options]])]
    model = functional(layers, {n: [n, 0, 0] for n in ("x", "live", "start")}, ["sum", 0, 0])
    given = {"x": X, "live": X[..., 0] > 0, "start": X[:, 0]}
    actual = load(tmp_path, model, SUMMER_WEIGHTS).predict(given)["sum"]
    assert_close(actual, X[:, 0] + (X * given["live"][..., None]).sum(1))


def test_masks_pass_through_merges(tmp_path):
    layers = [
        called(source([5, 4])),
        called(layer("Masking", "mask", mask_value=7), [["x", 0, 0]]),
        called(layer("Subtract", "minus"), [["x", 0, 0], ["mask", 0, 0]]),  # 7 where masked, else 0
        called(layer("Concatenate", "join", axis=1), [["minus", 0, 0], ["x", 0, 0]]),
        called(SUMMER, [["join", 0, 0]]),
    ]
    x = np.where(X[..., :1] > 0, 7, X)
    model = load(tmp_path, functional(layers, ["x", 0, 0], ["sum", 0, 0]), SUMMER_WEIGHTS)
    assert_close(model.predict(x), x.sum(1))


def test_a_long_masked_sequence_and_its_gradient(tmp_path):
    x, start = rng.normal(size=(2, 301, 4)), rng.normal(size=(2, 4))
    live = rng.random((2, 301)) < 0.7
    live[:, :2] = [False, True]
    options = {"mask": ["live", 0, 0], "initial_state": [["start", 0, 0]]}
    summer = {**SUMMER, "config": SUMMER["config"] | {"return_sequences": True}}
    inputs = [source([None, 4]), source([None], "live", dtype="bool"), source([4], "start")]
    layers = [*map(called, inputs), called(summer, [["x", 0, 0, options]])]
    links = [[name, 0, 0] for name in ("x", "live", "start")]
    model = load(tmp_path, functional(layers, links, ["sum", 0, 0]), SUMMER_WEIGHTS)
    expected = start[:, None] + (x * live[..., None]).cumsum(1)
    expected[:, 0] = 0  # a masked step repeats the output before it, which starts at zero
    assert_close(model.predict([x, live, start]), expected)
    gradient = gb.grad(lambda x: model.apply({}, [x, live, start])[..., 0].sum())(x)
    assert_close(gradient[..., 0], live * np.arange(301, 0, -1))
