"""What a graph's file may hold beside what its outputs need, and what is refused by name."""

import numpy as np
import pytest
from graphs import Graph

import glbackend as gb
from glbackend.models.graph.operations.registry import OPERATIONS, TensorFlowOp


def test_dead_nodes_may_be_unsupported(tmp_path):
    graph = Graph()
    x = graph.input("x", 2)
    graph.Neg(x, name="y")
    graph.Cholesky(x, name="dead")
    body = graph.define("body", ["a"], lambda g, a: [g.Svd(a)])
    graph.While(x, cond=body, body=body)
    graph.Add(x, graph.input("labels", 2), name="loss")
    signature = {"inputs": {"x": {"name": "x"}}, "outputs": {"y": {"name": "y"}}}
    model = gb.load_model(graph.write(tmp_path, signature=signature))
    assert model.predict([1.0, 2]).tolist() == [-1, -2]
    assert model.predict({"x": [1.0, 2], "labels": [3.0, 4]}, "loss")["loss"].tolist() == [4, 6]
    with pytest.raises(gb.ModelError, match="unsupported ops: Cholesky"):
        model.predict([1.0, 2], "dead")


@pytest.mark.parametrize("names", [["first", "second"], ["Identity_1", "Identity"]])
def test_structured_output_keys_name_the_outputs(tmp_path, names):
    graph = Graph()
    x = graph.input("x", 1)
    for factor, name in enumerate(sorted(names), 2):
        graph.Mul(x, float(factor), name=name)
    metadata = {"structuredOutputKeys": ["boxes", "scores"]}
    model = gb.load_model(graph.write(tmp_path, names, userDefinedMetadata=metadata))
    results = model.predict([1.0], ["scores", "boxes"])
    assert {name: value.item() for name, value in results.items()} == {"boxes": 2, "scores": 3}


@pytest.mark.parametrize(
    "attrs, message",
    [
        ({"antialias": True}, "Conv2D with the attr antialias"),
        ({"filter_format": "OIHW"}, "Conv2D with the attr filter_format"),
        ({"padding": 3}, "the attr padding must be of kind 's'"),
    ],
)
def test_an_attr_that_could_change_the_answer_is_refused(tmp_path, attrs, message):
    def load(**more):
        graph = Graph()
        hints = {"T": "DT_FLOAT", "use_cudnn_on_gpu": True, "_class": "x", "filter_format": "HWIO"}
        given = {"strides": [1] * 4, "padding": "SAME", **hints, **more}
        graph.Conv2D(graph.input("x", 1, 1, 1, 1), np.full((1, 1, 1, 1), 2.0), **given)
        return gb.load_model(graph.write(tmp_path))

    assert load().predict(np.ones((1, 1, 1, 1))).item() == 2
    with pytest.raises(gb.ModelError, match=message):
        load(**attrs)


def test_batch_norm_in_training_mode_ignores_its_stored_statistics(tmp_path):
    graph = Graph()
    x = graph.input("x", 2, 1, 1, 1)
    graph.FusedBatchNormV3(x, [1.0], [0.0], [50.0], [9.0], is_training=True, epsilon=0.0)
    result = gb.load_model(graph.write(tmp_path)).predict(np.reshape([1.0, 3], (2, 1, 1, 1)))
    assert result.numpy().ravel().tolist() == pytest.approx([-1, 1])


def test_a_fault_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "Neg", TensorFlowOp(lambda x: x.misspelt))
    graph = Graph()
    graph.Neg(graph.input("x", 1), name="y")
    with pytest.raises(AttributeError, match="while running Neg node y"):
        gb.load_model(graph.write(tmp_path)).predict([1.0])
