"""What every kind of model offers: its dict of weights, its metadata and training mode."""

import copy
import pickle

import numpy as np
import onnx
import pytest
from graphs import classifier
from onnx_graphs import build

import glbackend as gb

X = np.ones((1, 6, 6, 3), np.float32)


@pytest.fixture
def model(tmp_path):
    return gb.load_model(classifier().write(tmp_path))


@pytest.mark.parametrize("how", ["__setitem__", "update", "__ior__"])
def test_setting_a_weight_copies_and_checks_at_once(model, how):
    def assign(name, value):
        getattr(model.weights, how)(*((name, value) if how == "__setitem__" else [{name: value}]))

    model.predict(X)
    assign("dense", array := np.zeros((8, 3), np.float32))
    array[:, 0] = 9
    with pytest.raises(gb.ArgumentError, match="the weight 'dense'"):
        assign("dense", np.ones(3))
    with pytest.raises(gb.ArgumentError, match="no weight 'dens'"):
        assign("dens", array)
    np.testing.assert_allclose(model.predict(X), [[1 / 3] * 3], rtol=1e-6)
    assert isinstance(model.weights["dense"], gb.Tensor) and "dens" not in model.weights


def test_other_dicts_of_weights_leave_the_model_alone(model):
    earlier = model.weights
    model.weights = {"bias": np.ones(8)}
    shown = model.weights
    for other in (earlier, shown.copy(), copy.copy(shown), pickle.loads(pickle.dumps(shown))):
        other["bias"] = np.zeros(8)
    del shown["bias"]
    assert model.weights["bias"].tolist() == [1] * 8


def test_metadata_is_text_and_is_saved(tmp_path):
    notes = {"author": "me", "labels": ["a", "b"]}
    graph = gb.load_model(classifier().write(tmp_path / "graph", userDefinedMetadata=notes))
    message = build("y = Relu(x)", {"x": X})
    onnx.helper.set_model_props(message, {"author": "me", "labels": '["a", "b"]'})
    onnx.save(message, tmp_path / "relu.onnx")
    for model in (graph, gb.load_model(tmp_path / "relu.onnx")):
        saved = gb.load_model(model.save(tmp_path / model.format))
        assert saved.metadata == {"author": "me", "labels": '["a", "b"]'}


def test_a_graph_without_dropout_trains_as_it_predicts(model):
    y, statistics = model.apply_training({}, X)
    np.testing.assert_allclose(y, model.predict(X), rtol=1e-5)
    assert statistics == {} and model.metadata == {}
