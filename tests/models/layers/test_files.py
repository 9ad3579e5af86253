"""Layers models as other writers spell them, large ones, and malformed ones."""

import contextlib
import copy
import random

import numpy as np
import pytest
from layer_files import assert_close, called, damage, functional, layer, load, sequential, source
from support import bytes_in_use

import glbackend as gb
from glbackend.models.layers.schema import MAX_DEPTH

X = np.random.default_rng(1).normal(size=(2, 3, 2)).astype(np.float32)
POLICY = {"module": "keras", "class_name": "DTypePolicy", "config": {"name": "float32"}}


def dense(name, units=2, **config):
    return layer("Dense", name, units=units, use_bias=False, **config)


def keras_tensor(name, call=0, output=0):
    config = {"shape": [None, 3, 2], "dtype": "float32", "keras_history": [name, call, output]}
    return {"class_name": "__keras_tensor__", "config": config}


def keras3(entry, *calls, module="keras.layers", **options):
    nodes = [{"args": list(arguments), "kwargs": options} for arguments in calls]
    entry["config"].setdefault("dtype", copy.deepcopy(POLICY))  # some tests damage it
    return {**called(entry, *nodes), "module": module, "registered_name": None}


def keras3_model():
    """An embedding with its mask spelled out, a nested model called twice, and `a + b`."""
    inner = functional(
        [
            keras3(layer("InputLayer", "h", batch_shape=[None, 3, 2], dtype="float32")),
            keras3(dense("scale", kernel_regularizer=layer("L2", "", l2=0.1)), [keras_tensor("h")]),
            keras3(layer("LeakyReLU", "leak", negative_slope=0.5), [keras_tensor("scale")]),
        ],
        ["h", 0, 0],
        ["leak", 0, 0],
        name="inner",
    )
    embedding = layer("Embedding", "embed", input_dim=4, output_dim=2, mask_zero=True)
    rnn = layer("SimpleRNN", "rnn", units=2, activation="linear", use_bias=False)
    layers = [
        keras3(layer("InputLayer", "ids", batch_shape=[None, 3], dtype="int32")),
        keras3(embedding, [keras_tensor("ids")]),
        keras3(layer("NotEqual", "test"), [keras_tensor("ids"), 0], module="keras.src.ops.numpy"),
        keras3(rnn, [keras_tensor("embed")], mask=keras_tensor("test"), training=False),
        keras3(inner, [keras_tensor("embed")], [keras_tensor("inner", 0)]),
        keras3(
            layer("Add", "sum"),
            [keras_tensor("inner", 0), keras_tensor("inner", 1)],
            module="keras.src.ops.numpy",
        ),
    ]
    return functional(layers, [["ids", 0, 0]], [["rnn", 0, 0], ["sum", 0, 0], ["inner", 2, 0]])


TABLE = np.array([[9, 9], [1, -2], [3, 4], [-5, 6]])
KERAS3_WEIGHTS = {
    "rnn/simple_rnn_cell/recurrent_kernel": np.eye(2),
    "model/inner/scale/kernel": 2 * np.eye(2),
    "rnn/simple_rnn_cell/kernel": np.eye(2),
    "embed/embeddings": TABLE,
}
IDS = np.array([[1, 0, 3], [2, 2, 0]], np.int32)


def test_keras3_runs_and_is_saved_in_a_form_that_tfjs_loads(tmp_path, tfjs):
    model = load(tmp_path, keras3_model(), KERAS3_WEIGHTS, "3.5.0")
    once = np.maximum(2 * TABLE[IDS], TABLE[IDS])
    twice = np.maximum(2 * once, once)
    expected = [(TABLE[IDS] * (IDS > 0)[..., None]).sum(1), once + twice, twice]
    model.save(tmp_path / "saved")
    script = "return disk.predict(input.folder, input.ids)"
    for outputs in (
        model.predict(IDS).values(),
        gb.load_model(tmp_path / "saved").predict(IDS).values(),
        tfjs(script, {"folder": tmp_path / "saved", "ids": IDS}),
    ):
        for actual, wanted in zip(outputs, expected, strict=True):
            assert_close(actual, wanted)


@pytest.mark.parametrize(("version", "slope"), [("2.15.0", 0.2), ("3.5.0", 1 / 6)])
def test_hard_sigmoid_is_that_of_the_keras_that_wrote_it(tmp_path, version, slope):
    model = sequential(source([3, 2]), layer("Activation", "a", activation="hard_sigmoid"))
    assert_close(load(tmp_path, model, version=version).predict(X), np.clip(slope * X + 0.5, 0, 1))


@pytest.mark.parametrize(
    "pattern",
    [
        "both/{way}_rnn/{role}",
        "both/{way}_rnn/simple_rnn_cell_7/{role}:0",
        "model/both/{way}_renamed_3/simple_rnn_cell/{role}",
        "layers/both/{way}_layer/cell/vars/{number}",
    ],
)
def test_weights_are_found_by_any_style_of_name(tmp_path, pattern):
    rnn = layer("SimpleRNN", "rnn", units=2, activation="linear", use_bias=False)
    weights = {
        pattern.format(way=way, role=role, number=number): np.eye(2) * (factor if number else 1)
        for way, factor in [("backward", 3), ("forward", 2)]
        for number, role in [(1, "recurrent_kernel"), (0, "kernel")]
    }
    model = load(
        tmp_path, sequential(source([3, 2]), layer("Bidirectional", "both", layer=rnn)), weights
    )
    expected = np.concatenate([[4, 2, 1] @ X, [1, 3, 9] @ X], -1)
    assert_close(model.predict(X), expected)


def test_nested_layers_may_share_a_name_or_have_slashes_in_it(tmp_path):
    model = sequential(
        source([3, 2]),
        sequential(dense("d"), name="first"),
        sequential(dense("d"), name="second"),
        dense("d"),
        dense("d/e"),
    )
    names = {"d/e/kernel": 7, "model/d/kernel": 5, "d/kernel": 3, "first/d/kernel": 2, "iter": 1}
    model = load(tmp_path, model, {name: n * np.eye(2) for name, n in names.items()})
    results = model.predict(X, ["x", "first/d", "second", "d", "d/e"])
    for result, factor in zip(results.values(), [1, 2, 6, 30, 210], strict=True):
        assert_close(result, factor * X)
    assert "iter" not in model.weights


def test_inner_layers_are_found_by_name(tmp_path):
    inner = sequential(dense("hidden"), layer("ReLU", "relu"), name="base")
    model = load(tmp_path, sequential(source([3, 2]), inner), {"hidden/kernel": -np.eye(2)})
    assert model.layers == ["x", "base/hidden_input", "base/hidden", "base/relu", "base"]
    assert_close(model.predict(X, "hidden"), -X)
    with pytest.raises(gb.ArgumentError, match="no layer 'base/hiden'; try 'base/hidden'"):
        model.predict(X, "base/hiden")


def test_padding_costs_a_convolution_no_pass(tmp_path):
    conv = layer("Conv2D", "conv", filters=1, kernel_size=3, use_bias=False)
    model = sequential(source([3, 2, 1]), layer("ZeroPadding2D", "pad"), conv)
    model = load(tmp_path, model, {"conv/kernel": np.ones((3, 3, 1, 1))})
    with gb.profile() as profile:
        assert model.apply({}, X[..., None]).shape == (2, 3, 2, 1)
    assert "Conv2D" in str(profile)
    assert "Pad" not in str(profile)


def test_ten_thousand_layers_in_any_order(tmp_path):
    count = 10_000
    steps = [called(layer("Dropout", f"n{n}"), [[f"n{n - 1}", 0, 0]]) for n in range(count, 0, -1)]
    model = functional([*steps, called(source([3, 2], "n0"))], ["n0", 0, 0], [f"n{count}", 0, 0])
    assert_close(load(tmp_path, model).predict(X), X)


def nested(depth):
    model = layer("ReLU", "relu")
    for level in range(depth):
        model = sequential(model, name=f"level{level}")
    return model


def test_nesting_has_a_limit(tmp_path):
    assert_close(load(tmp_path, nested(MAX_DEPTH)).predict(X), np.maximum(X, 0))
    with pytest.raises(gb.ModelError, match=f"may nest {MAX_DEPTH} deep"):
        load(tmp_path, nested(MAX_DEPTH + 1))


def test_a_small_file_cannot_ask_for_endless_calls(tmp_path):
    model = layer("ReLU", "m")
    for _ in range(10):
        first = int(model["class_name"] == "Functional")
        calls = [[["x", 0, 0]], *([["m", first + n, 0]] for n in range(29))]
        layers = [called(source([2])), called(model, *calls)]
        model = functional(layers, ["x", 0, 0], ["m", first + 29, 0], name="m")
    with pytest.raises(gb.ModelError, match="calls layers more than 200000 times"):
        load(tmp_path, model)


def test_everything_unsupported_is_listed_at_once(tmp_path):
    wrapped = layer("TimeDistributed", "each", layer=layer("PixelShuffle", "shuffle"))
    inner = sequential(layer("Lambda", "f", function="print(1)"), name="inner")
    model = sequential(source([2]), wrapped, inner, dense("d", activation="snake"))
    with pytest.raises(gb.ModelError) as raised:
        load(tmp_path, model)
    for part in (
        "layer PixelShuffle (in shuffle)",
        "layer Lambda (in f)",
        "activation snake (in d)",
    ):
        assert part in str(raised.value)


def connected(*layers, output="d"):
    return functional([called(source([2])), *layers], ["x", 0, 0], [output, 0, 0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sequential(source([2]), dense("other")), "weights are missing: other/kernel"),
        (sequential(source([2]), dense("d", 3)), r"d/kernel must have shape \(None, 3\)"),
        (sequential(source([2]), dense("d", -1)), "layer 'd'.*units must be at least 1"),
        (sequential(source([2]), layer("Dense", "d")), "layer 'd'.*units is missing"),
        (sequential(), "no layers"),
        (dense("d"), "a lone Dense layer"),
        (connected(called(dense("d"), [["d", 0, 0]])), "'d' depends on itself"),
        (connected(called(dense("d"), [["y", 0, 0]])), "no layer is named 'y'"),
        (connected(called(dense("d"), [["x", 0, 1]])), "nothing gives output 1 of call 0"),
        (connected(called(dense("x"))), "two layers are named 'x'"),
        (
            connected(
                keras3(layer("Kron", "d"), [keras_tensor("x"), 2], module="keras.src.ops.numpy")
            ),
            "the layer keras.ops.Kron",
        ),
    ],
)
def test_faults_are_named_at_load(tmp_path, model, message):
    with pytest.raises(gb.ModelError, match=message):
        load(tmp_path, model, {"d/kernel": np.eye(2)})


def test_a_layer_that_cannot_take_its_input_is_named(tmp_path):
    model = load(tmp_path, sequential(source([None]), dense("d")), {"d/kernel": np.eye(2)})
    with pytest.raises(gb.ArgumentError, match=r"layer 'd' \(Dense\).*\(2, 2\).*\(1, 5\)"):
        model.predict(np.ones((1, 5)))


PICTURES = sequential(
    source([3, 2, 1]),
    layer("ZeroPadding2D", "pad", padding=[[1, 0], [1, 1]], data_format="channels_last"),
    layer(
        "Conv2D", "conv", filters=2, kernel_size=[1, 1], strides=[1, 1], groups=1, use_bias=False
    ),
    layer("LayerNormalization", "norm", axis=[3], scale=False, center=False),
    layer("MaxPooling2D", "pool", pool_size=[2, 2], padding="same"),
    layer("Reshape", "flat", target_shape=[-1, 2]),
    layer("TimeDistributed", "each", layer=layer("Softmax", "soft", axis=-1)),
    layer("Permute", "turn", dims=[2, 1]),
)


def test_a_damaged_model_gives_a_result_or_our_error(tmp_path):
    chance, ran = random.Random(0), 0
    weights = {**KERAS3_WEIGHTS, "conv/kernel": np.ones((1, 1, 1, 2))}
    for _ in range(150):
        for model, x in [(copy.deepcopy(PICTURES), X[..., None]), (keras3_model(), IDS)]:
            damage(model, chance)
            with contextlib.suppress(gb.GLBackendError):
                loaded = load(tmp_path, model, weights)
                results = loaded.apply({}, {spec.name: x for spec in loaded.inputs})
                assert list(results) == loaded.outputs
                ran += 1
    assert ran > 10


def test_a_dropped_model_frees_its_textures(tmp_path):
    before = bytes_in_use()
    wide = sequential(source([3]), layer("Dense", "d", units=200, use_bias=False))
    model = load(tmp_path, wide, {"d/kernel": np.ones((3, 200))})
    model.predict(np.ones((1, 3)))
    assert gb.memory().bytes_in_use > before
    del model
    assert gb.memory().bytes_in_use <= before


@pytest.mark.parametrize("is_chain", [False, True])
@pytest.mark.parametrize(("padding", "length"), [("valid", 7), ("valid", 8), ("same", 5)])
def test_an_output_padding_that_keras_left_out_is_found(tmp_path, is_chain, padding, length):
    settings = {"kernel_size": [3], "strides": [2], "dilation_rate": [1], "padding": padding}
    up = layer("Conv1DTranspose", "up", filters=1, use_bias=False, **settings)
    relu, result = layer("ReLU", "relu"), keras_tensor("up")
    result["config"]["shape"] = [None, length, 1]
    if is_chain:
        up["build_config"] = {"input_shape": [None, 3, 2]}
        relu["build_config"] = {"input_shape": [None, length, 1]}
        layers = sequential(source([3, 2]), up, relu)
    else:
        calls = [keras3(source([3, 2])), keras3(up, [keras_tensor("x")]), keras3(relu, [result])]
        layers = functional(calls, ["x", 0, 0], ["relu", 0, 0])
    model = load(tmp_path, layers, {"up/kernel": np.ones((3, 1, 2))}, "3.8.0")
    whole = [2, 2, 4, 2, 4, 2, 2, 0]
    for loaded in (model, gb.load_model(model.save(tmp_path))):
        result = loaded.predict(np.ones((1, 3, 2))).numpy().ravel()
        assert result.tolist() == whole[padding == "same" :][:length]


@pytest.mark.parametrize(("version", "length"), [("2.15.0", 0.005), ("3.8.0", 1)])
def test_unit_normalization_has_the_epsilon_of_its_keras(tmp_path, version, length):
    model = load(tmp_path, sequential(source([2]), layer("UnitNormalization", "u")), {}, version)
    assert_close(model.predict([[3e-9, 4e-9]]), [[0.6 * length, 0.8 * length]])


@pytest.mark.parametrize("token", [-1, 4])
def test_a_token_out_of_range_is_an_error(tmp_path, token):
    model = load(tmp_path, keras3_model(), KERAS3_WEIGHTS, "3.5.0")
    with pytest.raises(gb.ArgumentError, match=f"index {token} of layer 'embed'.*size of 4"):
        model.predict([[1, token, 2]], "embed").numpy()


def test_a_null_class_name_is_named(tmp_path):
    nameless = layer(None, "it")
    calls = [keras3(source([2])), keras3(nameless, [keras_tensor("x")], module="keras.src.ops")]
    for model in (sequential(source([2]), nameless), functional(calls, ["x", 0, 0], ["it", 0, 0])):
        with pytest.raises(gb.ModelError, match="class_name must be text, got None"):
            load(tmp_path, model)
