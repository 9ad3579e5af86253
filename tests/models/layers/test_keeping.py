"""What a layers model keeps when it is saved, pickled or shared among threads."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from layer_files import assert_close, layer, load, sequential, source

import glbackend as gb

X = np.ones((1, 2, 1), np.float32)
SUMMER = layer("SimpleRNN", "sum", units=1, activation="linear", use_bias=False, stateful=True)


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_states_survive_pickling_and_threads(tmp_path, is_wrapped):
    wrapped = layer("TimeDistributed", "each", layer=sequential(source([2, 1]), SUMMER, name="in"))
    x = X[None] if is_wrapped else X
    weights = {"sum/kernel": [[1]], "sum/recurrent_kernel": [[1]]}
    model = load(
        tmp_path, sequential(source(x.shape[1:]), wrapped if is_wrapped else SUMMER), weights
    )
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda _: model.predict(x).item(), range(40))
    assert sorted(totals) == list(range(2, 82, 2))
    assert pickle.loads(pickle.dumps(model)).predict(x).item() == 82
    assert model.apply({}, x).item() == 2


@pytest.mark.parametrize(
    "names",
    [("d/kernel", "Adam/d/kernel/m"), ("layers/dense/vars/0", "layers/dropout/seeds/vars/0")],
)
def test_weights_that_no_layer_needs_are_saved_too(tmp_path, tfjs, names):
    layers = sequential(source([2, 1]), layer("Dense", "d", units=1, use_bias=False))
    model = load(tmp_path, layers, dict(zip(names, [[[3]], [7, 8]], strict=True)))
    for _ in range(2):
        file = pickle.loads(pickle.dumps(model)).save(tmp_path)
        model = gb.load_model(file)
    (group,) = json.loads(file.read_text())["weightsManifest"]
    assert [entry["name"] for entry in group["weights"]] == ["d/kernel", names[1]]
    assert np.fromfile(tmp_path / group["paths"][0], "<f4").tolist() == [3, 7, 8]
    assert list(model.weights) == ["d/kernel"]
    (shipped,) = tfjs("return disk.predict(input.folder, input.x)", {"folder": tmp_path, "x": X})
    assert_close(shipped, 3 * X)


@pytest.mark.parametrize("name", ["hard_sigmoid", "relu6_sigmoid"])
def test_keras_3s_hard_sigmoid_is_saved_under_a_name_that_tfjs_has(tmp_path, tfjs, name):
    layers = sequential(source([2, 1]), layer("Activation", "a", activation=name))
    saved = load(tmp_path, layers, version="3.5.0").save(tmp_path)
    assert_close(gb.load_model(saved).predict(X), X / 6 + 0.5)
    (shipped,) = tfjs("return disk.predict(input.folder, input.x)", {"folder": tmp_path, "x": X})
    assert_close(shipped, X / 5 + 0.5)
