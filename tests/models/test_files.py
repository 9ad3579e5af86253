"""Reading and writing model files: the forms that real ones take, and bad ones."""

import contextlib
import json
import os
import pickle
import random

import numpy as np
import pytest
from control_flow import CONTROL_FLOW
from graphs import Graph, classifier, shape

import glbackend as gb
from glbackend.models import document, saving, shards

X = np.random.default_rng(0).random((2, 6, 6, 3), np.float32)


@pytest.fixture
def folder(tmp_path):
    return classifier().write(tmp_path / "model")


@contextlib.contextmanager
def editing(folder):
    content = json.loads((folder / "model.json").read_text())
    yield content
    (folder / "model.json").write_text(json.dumps(content))


def refused(path, message):
    with pytest.raises(gb.ModelError, match=message):
        gb.load_model(path)


def test_a_model_is_found_under_any_name(folder):
    (folder / "model.json").rename(folder / "net.json")
    (folder / "metadata.json").write_text('{"labels": []}')
    assert gb.load_model(folder).outputs == gb.load_model(str(folder / "net.json")).outputs
    (folder / "other.json").write_text((folder / "net.json").read_text())
    refused(folder, r"2 models \(net.json, other.json\)")
    refused(folder / "metadata.json", "no modelTopology")
    refused(folder / "absent", "no such file")
    refused(folder / "weights.bin", "not valid JSON")


def test_quantised_unaligned_weights_across_shards(tmp_path):
    def quantized(dtype, **affine):
        return {"quantization": {"dtype": dtype, **affine}}

    stored = {
        "flag": ("bool", {}, np.array([True]), [True]),
        "scalar": ("float32", {}, np.float32(1.5), 1.5),
        "empty": ("float32", {}, np.zeros((0, 2), "f4"), []),
        "bytes": (
            "float32",
            quantized("uint8", scale=0.5, min=-1),
            np.uint8([0, 255]),
            [-1, 126.5],
        ),
        "words": ("float32", quantized("uint16", scale=2, min=1), np.uint16([65535]), [131071]),
        "halves": ("float32", quantized("float16"), np.float16([-2.5, np.inf]), [-2.5, np.inf]),
        "whole": ("int32", quantized("uint8", scale=0.6, min=-2), np.uint8([0, 1, 6]), [-2, -1, 2]),
        "large": ("int32", {}, np.int32([2**24 + 1]), [2**24 + 1]),
    }
    graph = Graph()
    for name in stored:
        graph.add("Const", name=name)
    entries = [
        {"name": name, "shape": data.shape, "dtype": dtype, **extra}
        for name, (dtype, extra, data, _) in stored.items()
    ]
    graph.write(tmp_path, weightsManifest=[{"paths": ["a", "sub\\b"], "weights": entries}])
    data = b"".join(item[2].tobytes() for item in stored.values())
    (tmp_path / "sub").mkdir()
    (tmp_path / "a").write_bytes(data[:3])
    (tmp_path / "sub/b").write_bytes(data[3:])
    model = gb.load_model(tmp_path)
    for copy in (model, gb.load_model(model.save(tmp_path / "copy"))):
        found = {name: (value.dtype, value.tolist()) for name, value in copy.predict({}).items()}
        assert found == {name: (item[0], item[3]) for name, item in stored.items()}


@pytest.mark.parametrize("place", ["top", "metadata"])
def test_signatures_aliases_and_loose_nodes(tmp_path, place):
    graph = Graph()
    x = graph.add("Placeholder", name="x", dtype="DT_UINT8", shape=shape(-1, 2))
    graph.nodes[0]["attr"]["shape"]["shape"]["dim"][0]["size"] = None
    gain = graph.PlaceholderWithDefault(graph.constant(3, f"^{x}"), name="gain", dtype="DT_INT64")
    graph.Unpack(graph.Mul(x, gain, name="product"), axis=1, name="columns")
    del graph.nodes[1]["attr"], graph.nodes[3]["attr"]
    signature = {
        "inputs": {"pixels": {"name": "x:0"}, "unknown:0": {"name": "unknown:0"}},
        "outputs": {"right": {"name": "columns:1"}, "left": {"name": "columns:0"}},
    }
    extra = {"signature": signature}
    graph.write(tmp_path, **extra if place == "top" else {"userDefinedMetadata": extra})
    model, pixels = gb.load_model(tmp_path), np.uint8([[1, 200]])
    assert (model.inputs, model.outputs) == ([("x", (None, 2), "int32")], ["columns:1", "columns"])
    for name in ("x", "x:0", "pixels"):
        assert model.predict({name: pixels})["columns:1"].tolist() == [600]
    assert model.predict({"x": pixels, "gain": 2}, ["left"])["left"].tolist() == [2]
    assert model.predict(pixels, "product").tolist() == [[3, 600]]


def test_all_unsupported_ops_are_listed_at_once(tmp_path):
    graph = Graph()
    body = graph.define("body", ["a"], lambda g, a: [g.Svd(a)])
    x = graph._FusedMatMul(graph.Cholesky(graph.input("x")), 1.0, fused_ops=["Gelu"])
    graph.While(graph.Qr(x), cond=body, body=body)
    refused(graph.write(tmp_path), "unsupported ops: Cholesky, Qr, Svd, _FusedMatMul with Gelu")


@pytest.mark.parametrize(
    "change, message",
    [
        ({"input": ["nowhere"]}, "no node 'nowhere'"),
        ({"input": ["classes"]}, "cycle"),
        ({"input": ["logits", "logits"]}, "Softmax node classes: its 2 inputs"),
        ({"name": "logits"}, "two nodes are named logits"),
        ({"op": "Const", "input": []}, "constant classes is not among the weights"),
    ],
)
def test_a_broken_graph_is_refused_at_load(folder, change, message):
    with editing(folder) as content:
        content["modelTopology"]["node"][-1].update(change)
        content["signature"] = {"outputs": {"y": {"name": "classes"}}}
    refused(folder, message)


@pytest.mark.parametrize("short", ["one", "two", "three"])
def test_a_short_or_missing_shard_is_named(folder, short):
    data = (folder / "weights.bin").read_bytes()
    with editing(folder) as content:
        content["weightsManifest"][0]["paths"] = names = ["one", "two", "three"]
    for number, name in enumerate(names):
        (folder / name).write_bytes(data[number * 400 :][:400][: -1 if name == short else None])
    refused(folder, rf"the shard {short} \(\d+ bytes\) is too short")
    (folder / short).unlink()
    refused(folder, f"the shard {short} is missing")


@pytest.mark.parametrize("path", ["../out.bin", "a/../../out.bin", "..\\out.bin", "{}", "link"])
def test_a_shard_outside_the_folder_is_refused(folder, path):
    outside = (folder / "weights.bin").rename(folder.parent / "out.bin")
    (folder / "link").symlink_to(outside)
    with editing(folder) as content:
        content["weightsManifest"][0]["paths"] = [path.format(outside)]
    refused(folder, "leaves the model's folder")


def test_a_folder_of_links_into_one_store_loads(folder, tmp_path):
    (snapshot := tmp_path / "snapshot").mkdir()
    for file in folder.iterdir():
        (snapshot / file.name).symlink_to(file)
    assert gb.load_model(snapshot).outputs == ["classes"]


@pytest.mark.parametrize("shared", [["weights.bin"], ["model.json"], ["model.json", "weights.bin"]])
def test_a_hub_cache_with_chained_links_loads(folder, tmp_path, shared):
    snapshot, store = tmp_path / "hub/model/snapshots/main", tmp_path / "hub/model/blobs"
    snapshot.mkdir(parents=True)
    store.mkdir()
    for number, name in enumerate(["model.json", "weights.bin"]):
        (snapshot / name).symlink_to(f"../../blobs/{number}")
        if name in shared:
            (tmp_path / f"hub/blobs/3{number}").mkdir(parents=True)
            (store / str(number)).symlink_to(f"../../blobs/3{number}/{number}")
        (store / str(number)).write_bytes((folder / name).read_bytes())
    assert gb.load_model(snapshot).outputs == ["classes"]
    (store / "1").unlink()
    (store / "1").symlink_to(folder / "weights.bin")
    refused(snapshot, "leaves the model's folder")


def test_sizes_are_checked_before_anything_is_read(folder, monkeypatch):
    monkeypatch.setattr(shards, "MAX_WEIGHT_BYTES", 100)
    refused(folder, "past the limit of 100")
    with editing(folder) as content:
        content["weightsManifest"][0]["weights"][0]["shape"] = [10**9, 10**9]
    refused(folder, "declare 4000000000000000")
    with editing(folder) as content:
        content["weightsManifest"][0]["paths"] *= 2
    refused(folder, "listed twice")
    os.truncate(folder / "model.json", document.MAX_DOCUMENT_BYTES + 1)
    refused(folder, "past the limit")


@pytest.mark.parametrize("depth", [document.MAX_NESTING, 100_000])
def test_deep_json_is_refused(tmp_path, depth):
    (tmp_path / "model.json").write_text('{"modelTopology": ' + "[" * depth + "]" * depth + "}")
    refused(tmp_path, "nested more than 200 deep")


@pytest.mark.parametrize(
    "inputs, error",
    [
        (X[0], ValueError),
        (X[:, 1:], ValueError),
        ({"image": X}, ValueError),
        ({"x": X, "y": X}, ValueError),
        ([X, X], ValueError),
        ([[1], [2, 3]], ValueError),
        (X.astype(complex), TypeError),
        (None, TypeError),
    ],
)
def test_a_wrong_input_names_what_is_expected(folder, inputs, error):
    with pytest.raises(error, match=r"'x' of shape \(None, 6, 6, 3\) and dtype float32") as caught:
        gb.load_model(folder).predict(inputs)
    assert isinstance(caught.value, gb.GLBackendError)


def test_inputs_in_every_form(folder):
    model = gb.load_model(folder)
    expected = model.predict({"x": X})["classes"].numpy()
    for form in (X, [X], list(X), X.tolist(), gb.tensor(X), X.astype(">f8")):
        np.testing.assert_array_equal(model.predict(form).numpy(), expected)
    with pytest.raises(gb.ArgumentError, match="no node 'logit'; try 'logits'"):
        model.predict(X, ["logit"])


def test_assigned_weights_take_effect(folder):
    model = gb.load_model(folder)
    before, original = model.predict(X).numpy(), dict(model.weights)
    model.weights = {"dense": np.zeros((8, 3))}
    np.testing.assert_allclose(model.predict(X).numpy(), 1 / 3, rtol=1e-6)
    model.weights["dense"] = original["dense"]
    np.testing.assert_allclose(model.predict(X).numpy(), before, rtol=1e-5)
    with pytest.raises(gb.ArgumentError, match=r"'dense' must have shape \(8, 3\)"):
        model.weights = {"bias": np.zeros(8), "dense": np.zeros(3)}
    with pytest.raises(gb.ArgumentError, match="no weight 'dens'; try 'dense'"):
        model.weights = {"dens": 1}
    np.testing.assert_allclose(model.predict(X).numpy(), before, rtol=1e-5)


def test_saliency_matches_differences(folder, rng):
    model, direction = gb.load_model(folder), rng.normal(size=X.shape) * 1e-3

    def score(x):
        return model.predict(x, "logits").sum()

    change = (score(X + direction) - score(X - direction)).item() / 2
    assert (gb.grad(score)(X).numpy() * direction).sum() == pytest.approx(change, rel=0.03)


def test_a_fine_tuned_model_runs_in_tfjs_and_pickles(folder, tmp_path, tfjs, monkeypatch):
    model = gb.load_model(folder)
    weights = model.trainable_weights
    assert list(weights) == ["filter", "bias", "dense"]
    slopes = gb.jit(gb.grad(lambda w: -gb.log(model.apply(w, X)[:, 0]).mean()))
    for _ in range(30):
        weights = {name: weights[name] - 0.3 * slope for name, slope in slopes(weights).items()}
    assert model.predict(X).numpy()[:, 0].max() < 0.9
    model.weights = weights
    expected = model.predict(X).numpy()
    assert expected[:, 0].min() > 0.9
    monkeypatch.setattr(saving, "SHARD_BYTES", 301)
    model.save(tmp_path / "tuned")
    (result,) = tfjs("return disk.predict(...input)", [tmp_path / "tuned", X])
    for copy in (gb.load_model(tmp_path / "tuned"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict(X).numpy(), expected, rtol=1e-4)
    np.testing.assert_allclose(result, expected, rtol=1e-4)


JUNK = [None, True, -1, 0, 3, 2**40, 1e99, float("nan"), "", "x", "^x", "x:9", "\0", [], {}, [[]]]


def mutate(content, chance):
    places, pending = [], [content]
    while pending:
        item = pending.pop()
        for key in item if isinstance(item, dict) else range(len(item)):
            places.append((item, key))
            pending += [item[key]] if isinstance(item[key], (dict, list)) else []
    (item, key), (other, other_key) = chance.choice(places), chance.choice(places)
    if chance.random() < 0.25:
        del item[key]
    else:
        alike = [c[k] for c, k in places if k == key]
        choices = [chance.choice(JUNK), other[other_key], chance.choice(alike)]
        item[key] = json.loads(json.dumps(chance.choice(choices)))


@pytest.mark.filterwarnings("ignore:the weights declare")
@pytest.mark.parametrize("build", [lambda: (classifier(), ["classes"]), *CONTROL_FLOW])
def test_a_damaged_file_gives_a_result_or_our_own_error(build, tmp_path, monkeypatch):
    monkeypatch.setattr("glbackend.models.runtime.flow.MAX_ITERATIONS", 12)
    graph, outputs = build()
    chance, loaded = random.Random(0), 0
    graph.write(tmp_path)
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 150))):
        content = graph.document(outputs)
        for _ in range(chance.randint(1, 2)):
            mutate(content, chance)
        (tmp_path / "model.json").write_text(json.dumps(content))
        with contextlib.suppress(gb.GLBackendError):
            model = gb.load_model(tmp_path)
            loaded += bool(model.summary(True))
            model.apply(model.trainable_weights, X if "filter" in graph.weights else [1.0, 2.0])
    assert loaded > 10
