"""ONNX files as they come, what is refused in them, and saving."""

import contextlib
import os
import pickle
import random
import subprocess
import sys
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
from google.protobuf.message import Message
from onnx_graphs import assert_same, build, floats, load, reference
from onnx_samples import SAMPLES, classifier

import glbackend as gb
from glbackend.models.onnx import files, parser

X = {"x": floats(2, 3, 6, 6)}


def with_external_data(folder):
    path = folder / "model.onnx"
    folder.mkdir(exist_ok=True)
    onnx.save(classifier(), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    return path


def point_data_at(path, **entries):
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())


def test_a_file_a_folder_and_an_archive_all_load(tmp_path):
    path, expected = with_external_data(tmp_path / "net"), reference(classifier(), X)
    (path.parent / "config.json").write_text("{}")
    with zipfile.ZipFile(tmp_path / "net.zip", "w") as archive:
        for file in path.parent.iterdir():
            archive.write(file, f"net/{file.name}")
    (tmp_path / "download").write_bytes(classifier().SerializeToString())
    for place in (path, path.parent, tmp_path / "net.zip", tmp_path / "download"):
        assert_same(gb.load_model(place).predict(X), expected)


@pytest.mark.parametrize("size", [3, 2001])
@pytest.mark.parametrize("offset", [0, 3])
@pytest.mark.parametrize(
    "dtype", ["f4", "f2", "f8", "i1", "i8", "?", ml_dtypes.bfloat16, ml_dtypes.int4]
)
def test_external_data_of_any_type_at_any_offset(tmp_path, dtype, offset, size):
    values = (np.arange(size) % 7).astype(dtype)
    weight = onnx.numpy_helper.from_array(values, "w")
    (tmp_path / "w.bin").write_bytes(bytes(offset) + weight.raw_data)
    onnx.external_data_helper.set_external_data(weight, "w.bin", offset)
    weight.ClearField("raw_data")
    x, y = (onnx.helper.make_tensor_value_info(name, 1, [size]) for name in "xy")
    nodes = [
        onnx.helper.make_node("Cast", ["w"], ["floats"], to=1),
        onnx.helper.make_node("Add", ["x", "floats"], ["y"]),
    ]
    graph = onnx.helper.make_graph(nodes, "g", [x], [y], [weight])
    proto = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)])
    (tmp_path / "model.onnx").write_bytes(proto.SerializeToString())

    model = gb.load_model(tmp_path / "model.onnx")
    (tmp_path / "w.bin").write_bytes(b"")
    model.save(tmp_path / "saved")
    for each in (model, gb.load_model(tmp_path / "saved"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.predict(np.ones(size)), values.astype("f4") + 1)


@pytest.mark.parametrize(
    "entries, message",
    [
        ({"location": "../out.bin"}, "leaves the model's folder"),
        ({"location": "link"}, "leaves the model's folder"),
        ({"location": "{}"}, "leaves the model's folder"),
        ({"location": "gone.bin"}, "gone.bin is missing"),
        ({"offset": "-4"}, "too short"),
        ({"length": str(2**60)}, "too short"),
        ({"length": "many"}, "external data of 'filter'"),
        ({"length": "4"}, "the tensor 'filter'"),
    ],
)
def test_bad_external_data_is_refused(tmp_path, entries, message):
    path, outside = with_external_data(tmp_path / "net"), tmp_path / "out.bin"
    outside.write_bytes((path.parent / "w.bin").read_bytes())
    (path.parent / "link").symlink_to(outside)
    point_data_at(path, **{key: value.format(outside) for key, value in entries.items()})
    with pytest.raises(gb.ModelError, match=message):
        gb.load_model(path)


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "no graph"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (classifier().SerializeToString()[:500], "cut short"),
    ],
    ids=["empty", "pointer", "truncated"],
)
def test_a_wrong_file_is_named(tmp_path, content, message):
    (tmp_path / "a.onnx").write_bytes(content)
    with pytest.raises(gb.ModelError, match=message):
        gb.load_model(tmp_path / "a.onnx")


@pytest.mark.parametrize("name", ["load_model", "InferenceSession"])
def test_a_missing_extra_is_named(tmp_path, name):
    script = (
        f"import sys; sys.modules['onnx'] = None; import glbackend; glbackend.{name}(sys.argv[1])"
    )
    command = [sys.executable, "-c", script, with_external_data(tmp_path)]
    assert "glbackend[onnx]" in subprocess.run(command, capture_output=True, text=True).stderr


def test_declarations_that_do_not_matter_may_be_wrong():
    model = classifier()
    model.graph.node.reverse()
    model.opset_import.add(domain="com.example.unused", version=99)
    model.graph.node.append(onnx.helper.make_node("Unknown", ["x"], ["dead"]))
    model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 7, [9, 9, 9]))
    model.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info("x", 1, [-1, 3, "?", "?"]))
    loaded, wide = load(model), {"x": floats(1, 3, 4, 9)}
    assert loaded.inputs == [("x", (None, 3, None, None), "float32")]
    assert_same(loaded.predict(wide), reference(classifier(), wide))
    with pytest.raises(gb.ModelError, match="unsupported ops: Unknown"):
        loaded.predict(wide, "dead")


def test_all_that_is_unsupported_is_listed_at_once():
    body = """a = Svd(x) b = local.Thing(a) c = Resize<mode="lanczos">(b, , b) d = Relu<leak=1>(c)
        y = If(x) <then_branch = t () => (e) { e = Qr(d) }, else_branch = f () => (d) {}>"""
    listed = "Qr, Relu with the attribute leak, Resize with mode='lanczos', Svd, local.Thing"
    with pytest.raises(gb.ModelError, match=f"unsupported ops: {listed}$"):
        load(build(body, X))


def chain_of_functions(count, calls):
    """Each function calls the next `calls` times."""
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    bodies = [
        " ".join(f"v{k + 1} = local.f{i + 1}(v{k})" for k in range(calls)) for i in range(count)
    ]
    texts = [f"{header} f{i} (v0) => (v{calls}) {{ {body} }}" for i, body in enumerate(bodies)]
    return " ".join([*texts, f"{header} f{count} (a) => (b) {{ b = Neg(a) }}"])


@pytest.mark.parametrize(
    "body, functions, message",
    [
        ("y = Neg(nowhere)", "", "nothing gives the value 'nowhere'"),
        ("a = Neg(y) y = Neg(a)", "", "cycle"),
        ("y = Neg(x) y = Abs(x)", "", "two values are named 'y'"),
        ("y = Add(x)", "", "Add node y: its 1 inputs"),
        ("y = Add(, x)", "", "its input a is missing"),
        ("y = Softmax<axis=1.5>(x)", "", "attribute axis is of the wrong kind"),
        ("y = local.f0(x)", chain_of_functions(40, 1), "nested more than 32 deep"),
        ("y = local.f0(x)", chain_of_functions(30, 2), "more than 500000 nodes"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_graph_is_refused_at_load(body, functions, message):
    with pytest.raises(gb.ModelError, match=message):
        load(build(body, X, functions=functions))


def test_functions_are_counted_before_any_is_inlined(monkeypatch):
    monkeypatch.delattr(parser.Parser, "_inline")
    with pytest.raises(gb.ModelError, match="more than 500000 nodes"):
        load(build("y = local.f0(x)", X, functions=chain_of_functions(28, 2)))


def test_an_opset_from_the_future_is_refused():
    with pytest.raises(gb.ModelError, match="needs opset 999"):
        load(build("y = Neg(x)", X, opset=999))


@pytest.mark.parametrize("largest_embedded", [1 << 30, 0])
def test_onnx_runtime_reads_what_save_writes(tmp_path, monkeypatch, largest_embedded):
    monkeypatch.setattr(files, "_LARGEST_EMBEDDED", largest_embedded)
    model = load(classifier())
    for seed in (1, 2):
        model.weights = {k: floats(*v.shape, seed=seed) for k, v in model.trainable_weights.items()}
        path = model.save(tmp_path)
    assert path == tmp_path / "model.onnx"
    assert len(list(tmp_path.iterdir())) == (1 if largest_embedded else 2)
    expected = reference(path, X)
    assert not np.allclose(expected["y"], reference(classifier(), X)["y"])
    for copy in (model, gb.load_model(path), pickle.loads(pickle.dumps(model))):
        assert_same(copy.predict(X), expected)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float64", "int4", "uint8", "bool"])
def test_weights_keep_their_type_through_a_save(tmp_path, name):
    stored = np.array([1, 0, 3], getattr(ml_dtypes, name, name))
    message = build("y = Cast<to=1>(w)", {}, weights={"w": stored})
    model = load(message)
    assert model.predict({})["y"].tolist() == stored.astype(float).tolist()
    assert onnx.load(model.save(tmp_path)).graph.initializer == message.graph.initializer


@pytest.mark.parametrize("dtype, value", [(np.uint8, 256), (np.float16, 1e5)])
def test_a_weight_that_its_type_cannot_hold_is_not_saved(tmp_path, dtype, value):
    model = load(build("y = Identity(w)", {}, weights={"w": np.ones(1, dtype)}))
    before = model.save(tmp_path).read_bytes()
    model.weights = {"w": [value]}
    with pytest.raises(gb.ModelError, match="'w' has values that do not fit"):
        model.save(tmp_path)
    assert (tmp_path / "model.onnx").read_bytes() == before


JUNK = {
    int: [-1, 0, 1, 2, 3, 5, 7, 9, 11, 13, -4, 2**31 - 1],
    float: [0.0, -1.0, 1e30, float("nan")],
    str: ["", "x", "y", "\0", "If", "Loop", "Add", "Reshape", "Concat", "Constant"],
    bytes: [b"", b"\xff", b"SAME_UPPER", b"linear", bytes(8), b"\xff" * 8],
}


def fields_of(message):
    """Every place in a message that holds a value, as a container and a key."""
    for field, value in message.ListFields():
        is_list = not isinstance(value, (*JUNK, Message))
        for place, item in enumerate(value) if is_list else [(field.name, value)]:
            yield (value if is_list else message), place, item
            if not isinstance(item, tuple(JUNK)):
                yield from fields_of(item)


def mutate(model, chance):
    places = list(fields_of(model))
    owner, key, item = chance.choice(places)
    if type(item) not in JUNK or chance.random() < 0.15:
        owner.__delitem__(key) if isinstance(key, int) else owner.ClearField(key)
        return
    alike = [other for _, _, other in places if type(other) is type(item)]
    new = chance.choice(chance.choice([JUNK[type(item)], alike]))
    with contextlib.suppress(ValueError):  # protobuf refuses a number that an enum lacks
        owner.__setitem__(key, new) if isinstance(key, int) else setattr(owner, key, new)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_a_result_or_our_own_error(name, monkeypatch):
    monkeypatch.setattr("glbackend.models.runtime.flow.MAX_ITERATIONS", 12)
    chance, outcomes = random.Random(0), []
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 100))):
        message, inputs = SAMPLES[name]()
        for _ in range(chance.randint(1, 2)):
            mutate(message, chance)
        outcomes.append("refused")
        with contextlib.suppress(gb.GLBackendError):
            model = load(message)
            model.summary(list_weights=True)
            model.apply(model.trainable_weights, inputs)
            outcomes[-1] = "ran"
    assert min(map(outcomes.count, ("ran", "refused"))) >= 5


def test_damaged_bytes_give_a_model_or_our_own_error(tmp_path):
    chance, path, loaded = random.Random(0), tmp_path / "model.onnx", 0
    data = SAMPLES["loops"]()[0].SerializeToString()
    for _ in range(5 * int(os.environ.get("FUZZ_ROUNDS", 100))):
        place = chance.randrange(len(data))
        path.write_bytes(data[:place] + chance.randbytes(chance.randint(0, 2)) + data[place + 1 :])
        with contextlib.suppress(gb.ModelError):
            loaded += bool(gb.load_model(path).summary(list_weights=True))
    assert loaded >= 5
