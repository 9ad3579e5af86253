"""Layers models in training mode, and fine-tuning for the browser."""

import numpy as np
import pytest
from layer_files import assert_close, called, functional, layer, load, sequential, source

import glbackend as gb

X = np.random.default_rng(3).normal(1, 2, size=(16, 3)).astype(np.float32)
NORM = {
    "bn/gamma": [2] * 3,
    "bn/beta": [1] * 3,
    "bn/moving_mean": [0] * 3,
    "bn/moving_variance": [1] * 3,
}


def test_fine_tuning_matches_tfjs_and_ships_to_it(tfjs, tmp_path):
    targets = np.sin(X[:, :2])
    script = """
        const { chain, randomize } = require('./build.js');
        const L = tf.layers;
        const model = chain([3], L.dense({units: 4, trainable: false}),
          L.batchNormalization({momentum: 0.8}), L.reLU(), L.dense({units: 2}));
        randomize(model);
        await disk.save(model, input.folder);
        model.compile({optimizer: tf.train.momentum(0.05, 0.9), loss: 'meanSquaredError'});
        for (let n = 0; n < 5; n++) await model.trainOnBatch(input.x, input.y);
        return model.predict(input.x);
    """
    expected = tfjs(script, {"folder": tmp_path, "x": X, "y": targets})
    model, optimizer = gb.load_model(tmp_path), gb.optimizers.sgd(0.05, 0.9)

    def loss(params, statistics):
        y, statistics = model.apply_training(params | statistics, X)
        return gb.squared_difference(y, targets).mean(), statistics

    @gb.jit
    def step(params, statistics, state):
        grads, statistics = gb.grad(loss, has_aux=True)(params, statistics)
        return *optimizer.update(params, grads, state), statistics

    untrained, params, statistics = model.predict(X), model.trainable_weights, {}
    state = optimizer.init(params)
    for _ in range(5):
        params, state, statistics = step(params, statistics, state)
    assert_close(model.predict(X), untrained.numpy())
    model.weights = params | statistics
    assert_close(model.predict(X), expected)
    model.save(tmp_path)
    (shipped,) = tfjs("return disk.predict(input.folder, input.x)", {"folder": tmp_path, "x": X})
    assert_close(shipped, expected)


def test_a_shared_batch_normalization_moves_at_each_call(tmp_path):
    norm = called(layer("BatchNormalization", "bn", momentum=0.5), [["x", 0, 0]], [["bn", 0, 0]])
    model = load(tmp_path, functional([called(source([3])), norm], ["x", 0, 0], ["bn", 1, 0]), NORM)
    _, statistics = model.apply_training({}, X)
    assert_close(statistics["bn/moving_mean"], X.mean(0) / 4 + 1 / 2)


@pytest.mark.parametrize(("trainable", "options"), [(False, {}), (True, {"training": False})])
def test_a_frozen_base_keeps_its_statistics(tmp_path, trainable, options):
    base = sequential(layer("BatchNormalization", "bn"), name="base", trainable=trainable)
    layers = [called(source([3])), called(base, [["x", 0, 0, options]])]
    model = load(tmp_path, functional(layers, ["x", 0, 0], ["base", 0, 0]), NORM)
    y, statistics = model.apply_training({}, X)
    assert_close(y, model.predict(X).numpy())
    assert statistics == {}
    assert list(model.trainable_weights) == (["bn/gamma", "bn/beta"] if trainable else [])


def test_saliency(tmp_path):
    model = sequential(source([3]), layer("Dense", "d", units=1, use_bias=False, activation="relu"))
    model = load(tmp_path, model, {"d/kernel": [[1], [-2], [3]]})
    saliency = gb.grad(lambda x: model.predict(x).sum())(X)
    assert_close(saliency, np.outer(X @ [1, -2, 3] > 0, [1, -2, 3]))


@pytest.mark.parametrize(
    ("kind", "config", "variance"),
    [
        ("Dropout", {"rate": 0.2}, 1.25),
        ("SpatialDropout1D", {"rate": 0.5}, 2),
        ("AlphaDropout", {"rate": 0.3}, 1),
        ("GaussianDropout", {"rate": 0.2}, 1.25),
        ("GaussianNoise", {"stddev": 0.5}, 1.25),
    ],
)
def test_noise_has_its_spread_and_follows_the_seed(tmp_path, rng, kind, config, variance):
    model = load(tmp_path, sequential(source([2, 100]), layer(kind, "noise", **config)))
    x = rng.normal(size=(200, 2, 100))
    noisy = gb.jit(lambda seed: model.apply({}, x, training=True, seed=seed))
    first, again, other = (noisy(np.int32(seed)).numpy() for seed in (1, 1, 2))
    assert (first.mean(), first.var()) == pytest.approx((0, variance), abs=0.05)
    assert np.array_equal(first, again)
    assert np.mean(first != other) > 0.2
    if kind == "SpatialDropout1D":
        assert np.array_equal(first[:, 0] == 0, first[:, 1] == 0)


def test_each_dropout_draws_for_itself(tmp_path):
    layers = [layer("Dropout", name, rate=0.5) for name in "abc"]
    model = load(tmp_path, sequential(source([4000]), *layers))
    y = model.apply({}, np.ones((1, 4000)), training=True, seed=2**31 - 1).numpy()
    assert np.mean(y > 0) == pytest.approx(1 / 8, abs=0.02)


@pytest.mark.parametrize(("key", "totals"), [("dropout", {0, 6}), ("recurrent_dropout", {1, 7})])
def test_recurrent_dropout_holds_for_the_whole_sequence(tmp_path, key, totals):
    rnn = layer("SimpleRNN", "r", units=1, activation="linear", use_bias=False, **{key: 0.5})
    model = load(
        tmp_path, sequential(source([3, 1]), rnn), {"r/kernel": [[1]], "r/recurrent_kernel": [[1]]}
    )
    assert (
        set(model.apply({}, np.ones((64, 3, 1)), training=True, seed=0).numpy().ravel()) == totals
    )


PICTURE = np.arange(25, dtype=np.float32).reshape(1, 5, 5, 1)


def augmented(folder, x, kind, **config):
    model = load(folder, sequential(source(x.shape[1:]), layer(kind, "it", **config)))
    return model.apply({}, x, training=True, seed=0).numpy()


@pytest.mark.parametrize(
    ("kind", "config", "expected"),
    [
        ("RandomRotation", {"factor": [0.25, 0.25]}, np.rot90(PICTURE, 1, (1, 2))),
        (
            "RandomTranslation",
            {"height_factor": [0.2, 0.2], "width_factor": [-0.4, -0.4], "fill_mode": "wrap"},
            np.roll(PICTURE, (1, -2), (1, 2)),
        ),
        ("RandomZoom", {"height_factor": [-0.5, -0.5]}, PICTURE / 2 + 6),
        (
            "RandomBrightness",
            {"factor": [0.1, 0.1], "value_range": [0, 20]},
            (PICTURE + 2).clip(0, 20),
        ),
    ],
)
def test_augmentations_with_one_possible_outcome(tmp_path, kind, config, expected):
    assert_close(augmented(tmp_path, PICTURE, kind, **config), expected)


def test_each_picture_is_augmented_by_itself(tmp_path):
    batch = PICTURE.repeat(64, 0) + 100
    flipped = augmented(tmp_path, batch, "RandomFlip", mode="horizontal")
    assert {y.tobytes() for y in flipped} == {batch[0].tobytes(), batch[0, :, ::-1].tobytes()}
    contrasts = augmented(tmp_path, batch, "RandomContrast", factor=[0.1, 0.5]).std((1, 2, 3))
    assert (contrasts.min(), contrasts.max()) == pytest.approx(
        (0.9 * PICTURE.std(), 1.5 * PICTURE.std()), rel=0.05
    )


def test_an_augmentation_that_is_missing_says_so_in_training(tmp_path):
    with pytest.raises(gb.ModelError, match=r"RandomHue.*not in training"):
        augmented(tmp_path, PICTURE, "RandomHue", factor=0.1)


def test_random_sizes_are_drawn_in_training_but_not_under_jit(tmp_path):
    assert augmented(tmp_path, PICTURE, "RandomHeight", factor=[1, 1]).shape == (1, 10, 5, 1)
    model = load(tmp_path, sequential(source([5, 5, 1]), layer("RandomWidth", "it", factor=0.5)))
    widths = {model.apply({}, PICTURE, training=True, seed=seed).shape[2] for seed in range(8)}
    assert len(widths) > 1 and widths <= set(range(2, 8))
    assert_close(model.predict(PICTURE), PICTURE)
    with pytest.raises(gb.CaptureError, match=r"RandomWidth.*random shape"):
        gb.jit(lambda seed: model.apply({}, PICTURE, training=True, seed=seed))(np.int32(0))
