"""Nothing in a file is dropped: settings, arguments and masks are obeyed or refused by name."""

import numpy as np
import pytest
from layer_files import assert_close, called, functional, layer, load, sequential, source

import glbackend as gb

X = np.array([[[1.0], [2.0], [9.0]]], np.float32)
SUMMER = layer("SimpleRNN", "it", units=1, activation="linear", use_bias=False)
SUMMER_WEIGHTS = {"it/kernel": [[1]], "it/recurrent_kernel": [[1]]}


def marked(name):
    config = {"shape": [None, 3, 1], "dtype": "float32", "keras_history": [name, 0, 0]}
    return {"class_name": "__keras_tensor__", "config": config}


def keras3_call(*args, **kwargs):
    return {"args": list(args), "kwargs": kwargs}


def graph(*layers):
    return functional([called(source([3, 1])), *layers], ["x", 0, 0], ["it", 0, 0])


def tf_op(function, **kwargs):
    return called(layer("TFOpLambda", "it", function=function), ["x", 0, 0, kwargs])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (called(layer("ReLU", "it", bend=2), [["x", 0, 0]]), r"setting bend=2 \(in it\)"),
        (called(layer("ReLU", "it", bend=False), [["x", 0, 0]]), "setting bend=False"),
        (called(layer("ReLU", "it"), [["x", 0, 0, {"bend": 2}]]), "'it'.*argument bend"),
        (called(layer("ReLU", "it"), [["x", 0, 0, {"mask": ["x", 0, 0]}]]), "argument mask"),
        (called(layer("ReLU", "it"), keras3_call(marked("x"), 2)), "takes 1 arguments, got 2"),
        (called(layer("Add", "it", trainable=True), keras3_call([marked("x"), 3])), "constant 3"),
        (called(layer("Max", "it", initial=5), keras3_call(marked("x"))), "setting initial=5"),
        (called(layer("Sum", "it", dtype="int32"), keras3_call(marked("x"))), "dtype must be"),
        (called(layer("Exp", "it"), keras3_call(marked("x"), 2)), "too many positional"),
        (called(SUMMER, [["x", 0, 0, {"constants": ["x", 0, 0]}]]), "argument constants"),
        (tf_op("linalg.matmul", b=[[1]], adjoint_b=True), "argument adjoint_b"),
        (tf_op("io.read_file"), "the function tf.io.read_file"),
        (
            called(
                layer("TimeDistributed", "it", layer=layer("ReLU", "in", bend=1)), [["x", 0, 0]]
            ),
            r"setting bend=1 \(in in\)",
        ),
        (
            called(
                layer("ReLU", "it", dtype=layer("DTypePolicy", "int8_from_float32")), [["x", 0, 0]]
            ),
            "the dtype policy int8_from_float32",
        ),
    ],
)
def test_what_is_not_understood_is_refused_by_name(tmp_path, entry, message):
    with pytest.raises(gb.ModelError, match=message):
        load(tmp_path, graph(entry), SUMMER_WEIGHTS)


def test_an_option_that_is_unset_is_no_obstacle(tmp_path):
    entry = called(layer("ReLU", "it", bend=None), [["x", 0, 0, {"twist": None}]])
    assert_close(load(tmp_path, graph(entry)).predict(X), X)


@pytest.mark.parametrize(("mask_zero", "hidden", "total"), [(True, 2, 1), (False, 0, 3)])
def test_a_mask_that_only_looks_like_an_embeddings_is_kept(tmp_path, mask_zero, hidden, total):
    embedding = layer("Embedding", "e", input_dim=3, output_dim=1, mask_zero=mask_zero)
    layers = [
        called(source([3])),
        called(embedding, keras3_call(marked("x"))),
        called(layer("NotEqual", "live"), keras3_call(marked("x"), hidden)),
        called(SUMMER, keras3_call(marked("e"), mask=marked("live"))),
    ]
    weights = {**SUMMER_WEIGHTS, "e/embeddings": [[0 if mask_zero else 50], [1], [2]]}
    model = load(tmp_path, functional(layers, ["x", 0, 0], ["it", 0, 0]), weights, "3.8.0")
    assert_close(model.predict([[1, 2, 0]]), [[total]])


@pytest.mark.parametrize(("version", "mean"), [("2.15.0", 1.5), ("tfjs-layers 4.22.0", 1)])
def test_a_masked_average_is_that_of_the_writer(tmp_path, version, mean):
    layers = [layer("Masking", "m", mask_value=9), layer("GlobalAveragePooling1D", "mean")]
    model = load(tmp_path, sequential(source([3, 1]), *layers), version=version)
    assert_close(model.predict(X), [[mean]])


def test_tensorflows_mean_of_integers_is_an_integer(tmp_path):
    layers = [called(source([2], dtype="int32")), tf_op("math.reduce_mean", axis=1)]
    model = load(tmp_path, functional(layers, ["x", 0, 0], ["it", 0, 0]))
    assert model.predict([[3, 4], [-3, -4]]).tolist() == [3, -3]


@pytest.mark.parametrize("indices", [[-1], [1, 9]])
def test_a_split_takes_numpys_indices(tmp_path, indices):
    split = called(
        layer("Split", "it", indices_or_sections=indices, axis=1), keras3_call(marked("x"))
    )
    outputs = [["it", 0, number] for number in range(len(indices) + 1)]
    model = load(tmp_path, functional([called(source([3, 1])), split], ["x", 0, 0], outputs))
    for part, wanted in zip(model.predict(X).values(), np.split(X, indices, 1), strict=True):
        assert_close(part, wanted)


def test_an_output_is_chosen_by_name_and_not_by_number(tmp_path):
    model = load(tmp_path, sequential(source([3, 1]), layer("ReLU", "it")))
    with pytest.raises(gb.DTypeError, match="outputs must be names, got 1"):
        model.predict(X, outputs=1)


def test_settings_may_be_in_camel_case(tmp_path):
    first = layer("InputLayer", "x", batchInputShape=[None, 3, 1])
    model = load(tmp_path, sequential(first, layer("ReLU", "it", maxValue=2)))
    assert model.inputs[0].shape == (None, 3, 1)
    assert_close(model.predict(X), np.minimum(X, 2))


def test_a_dropout_that_was_called_in_training_mode_drops_in_prediction(tmp_path):
    dropout = called(layer("Dropout", "it", rate=0.5), [["x", 0, 0, {"training": True}]])
    model = load(tmp_path, graph(dropout))
    first, second = (model.predict(np.ones((100, 3, 1))).numpy() for _ in range(2))
    assert set(first.ravel()) == {0, 2}
    assert not np.array_equal(first, second)


def test_jit_refuses_a_stateful_model_and_leaves_it_whole(tmp_path):
    summer = layer("SimpleRNN", "it", **{k: v for k, v in SUMMER["config"].items() if k != "name"})
    summer["config"]["stateful"] = True
    model, one = load(tmp_path, sequential(source([1, 1]), summer), SUMMER_WEIGHTS), X[:, :1]
    assert model.predict(one).item() == 1
    with pytest.raises(gb.CaptureError, match="stateful layer it"):
        gb.jit(model.predict)(one)
    assert [model.predict(one).item() for _ in range(2)] == [2, 3]


@gb.register_layer("Ramp", weights=["inner/kernel", "shift"], keeps_mask=True)
def ramp(x, *, power, weights, training):
    return x**power @ weights["inner/kernel"] + (0 if training else weights["shift"])


RAMP_WEIGHTS = {"r/shift": [1], "r/inner/kernel": [[2]]}


def test_a_users_layer_has_settings_weights_a_mask_and_a_mode(tmp_path):
    layers = [
        layer("Masking", "m", mask_value=9),
        layer("Custom>Ramp", "r", power=2),
        layer("GlobalAveragePooling1D", "mean"),
    ]
    model = load(tmp_path, sequential(source([3, 1]), *layers), RAMP_WEIGHTS)
    assert_close(model.predict(X), [[6]])
    assert_close(model.apply({}, X, training=True), [[5]])
    assert list(model.trainable_weights) == ["r/shift", "r/inner/kernel"]


def test_a_users_layer_may_be_wrapped(tmp_path):
    wrapper = layer("TimeDistributed", "r", layer=layer("Ramp", "in", power=2))
    model = load(tmp_path, sequential(source([3, 1]), wrapper), RAMP_WEIGHTS)
    assert_close(model.predict(X), 2 * X**2 + 1)


@pytest.mark.parametrize(
    ("settings", "message"), [({"power": 2, "bend": 1}, "setting bend=1"), ({}, "'power'")]
)
def test_a_users_layer_must_take_the_settings_of_the_file(tmp_path, settings, message):
    with pytest.raises(gb.ModelError, match=message):
        load(tmp_path, sequential(source([3, 1]), layer("Ramp", "r", **settings)), RAMP_WEIGHTS)


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_users_layer_may_read_back_and_draw(tmp_path, wrapped):
    gb.register_layer("Wild")(lambda x: x.numpy() + gb.random_uniform(x.shape))
    wild = layer("Wild", "it")
    wild = layer("TimeDistributed", "outer", layer=wild) if wrapped else wild
    model = load(tmp_path, sequential(source([3, 1]), wild))
    noise = np.array([model.predict(X).numpy() - X for _ in range(3)])
    assert len(np.unique(noise)) == 9 and 0 <= noise.min() <= noise.max() <= 1


def test_a_users_layer_is_captured_if_it_asks(tmp_path):
    calls = []
    gb.register_layer("Tame", jit=True)(lambda x: calls.append(1) or -x)
    model = load(tmp_path, sequential(source([3, 1]), layer("Tame", "it")))
    for scale in (1, 2, 3):
        assert_close(model.predict(X * scale), -X * scale)
    assert len(calls) == 1


def test_an_op_layer_may_take_a_size_from_data(tmp_path):
    count = called(
        layer("TFOpLambda", "it", function="math.top_k"), ["x", 0, 0, {"k": ["k", 0, 0]}]
    )
    size = layer("InputLayer", "k", batch_input_shape=[], dtype="int32")
    layers = [called(source([3])), called(size), count]
    model = load(tmp_path, functional(layers, [["x", 0, 0], ["k", 0, 0]], ["it", 0, 0]))
    for k in (1, 2, 2):
        assert_close(model.predict([X[..., 0], np.int32(k)]), [[9, 2][:k]])


def test_a_bad_registration_is_refused_at_once():
    for weights in ("slope", None, iter(["slope"])):
        with pytest.raises(gb.DTypeError, match="list of names"):
            gb.register_layer("Unused", weights=weights)
    with pytest.raises(gb.DTypeError, match="must be a function"):
        gb.register_layer("Unused")(3)


def test_a_mistake_in_a_layers_code_is_not_blamed_on_the_file(tmp_path):
    gb.register_layer("Broken")(lambda x: x.no_such_attribute)
    model = load(tmp_path, sequential(source([3, 1]), layer("Broken", "it")))
    with pytest.raises(AttributeError, match="no_such_attribute"):
        model.predict(X)


def test_a_fault_of_ours_after_parsing_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("glbackend.models.layers.model.match_weights", lambda *_: {}["typo"])
    with pytest.raises(KeyError, match="typo"):
        load(tmp_path, sequential(source([3, 1]), SUMMER), SUMMER_WEIGHTS)
