"""What TensorFlow means by integer types, bad indices and training, where TF.js drops it."""

import numpy as np
import pytest
from graphs import Graph, shape

import glbackend as gb


def run(folder, op, x, *others, feed=True, **attrs):
    graph, x = Graph(), np.asarray(x)
    dtype = "DT_FLOAT" if x.dtype.kind == "f" else "DT_INT32"
    first = graph.input("x", *x.shape, dtype=dtype) if feed else x
    graph.add(op, first, *others, name="y", **attrs)
    return gb.load_model(graph.write(folder, ["y"])).predict([x] if feed else []).tolist()


@pytest.mark.parametrize("feed", [True, False])
@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "expected"),
    [
        ("Cast", [[300.5, 7.9]], {"DstT": "DT_UINT8"}, [44, 7]),
        ("Cast", [[-1, 65536]], {"DstT": {"type": 17}}, [65535, 0]),
        ("Cast", [[200, -129]], {"DstT": "DT_INT8"}, [-56, 127]),
        ("Cast", [[2.5, -1e9]], {"DstT": "DT_INT64"}, [2, -(10**9)]),
        ("Sub", [[3, 9], 5], {"T": "DT_UINT8"}, [254, 4]),
        ("Sum", [[200, 100], 0], {"T": "DT_UINT8"}, 44),
        ("Mul", [[40000], 40000], {"T": "DT_INT64"}, [16 * 10**8]),
    ],
)
def test_integers_keep_to_their_type(tmp_path, op, inputs, attrs, expected, feed):
    assert run(tmp_path, op, *inputs, feed=feed, **attrs) == expected


@pytest.mark.parametrize("feed", [True, False])
def test_a_wide_integer_never_wraps(tmp_path, feed):
    with pytest.raises(gb.LimitError, match="int64 result of Mul node y does not fit"):
        run(tmp_path, "Mul", [100000], 100000, feed=feed, T="DT_INT64")


@pytest.mark.parametrize("index", [-1, 3])
@pytest.mark.parametrize("op", ["GatherV2", "GatherNd", "ScatterNd", "TensorScatterUpdate"])
def test_an_index_out_of_range_is_an_error(tmp_path, op, index):
    graph, table = Graph(), np.float32([1, 2, 3])
    indices = graph.input("indices", 1, 1, dtype="DT_INT32")
    inputs = {
        "GatherV2": (table, indices, 0),
        "GatherNd": (table, indices),
        "ScatterNd": (indices, [3.0], [3]),
        "TensorScatterUpdate": (table, indices, [3.0]),
    }
    graph.add(op, *inputs[op], name="y")
    model = gb.load_model(graph.write(tmp_path))
    assert model.predict([[2]]).numpy().ravel()[-1] == 3
    with pytest.raises(gb.ArgumentError, match=f"index {index} of y is out of range"):
        model.predict([[index]]).numpy()


def test_training_sets_the_graphs_own_switch(tmp_path):
    graph = Graph()
    mode = graph.PlaceholderWithDefault(False, name="is_training", dtype="DT_BOOL", shape=shape())
    kept = graph.GreaterEqual(graph.RandomUniform([400], name="dropout/uniform"), 0.5)
    x = graph.input("x", 400)
    graph.SelectV2(mode, graph.SelectV2(kept, graph.Mul(x, 2.0), 0.0), x, name="y")
    model, ones = gb.load_model(graph.write(tmp_path, ["y"])), np.ones(400)
    assert set(model.apply({}, ones, seed=0).tolist()) == {1}
    assert set(model.apply({}, ones, training=True, seed=0).tolist()) == {0, 2}


@pytest.mark.parametrize("frozen", ["model/dropout/Identity", "norm", "keep_prob"])
def test_a_graph_that_was_frozen_for_prediction_refuses_to_train(tmp_path, frozen):
    graph = Graph()
    x = graph.input("x", 1, 1, 1, 1)
    if frozen == "norm":
        graph.FusedBatchNormV3(x, [1.0], [0.0], [0.0], [1.0], name=frozen, is_training=False)
    elif frozen == "keep_prob":
        graph.Mul(x, graph.PlaceholderWithDefault(1.0, name=frozen, shape=shape()))
    else:
        graph.Identity(x, name=frozen)
    model = gb.load_model(graph.write(tmp_path))
    with pytest.raises(gb.ModelError, match=f"training mode.*{frozen}"):
        model.apply({}, np.ones((1, 1, 1, 1)), training=True)
