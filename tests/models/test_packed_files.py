"""Each kind of quantised file gives its answers in about as many texture bytes as it has."""

import gc
import json
import pickle

import layer_files
import ml_dtypes
import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx_graphs import assert_same, build, floats, reference
from passes import forced_profile
from texture_memory import peak_memory

import glbackend as gb

K, N = 384, 510
ACTIVATIONS = 40_000  # bytes; no case here needs more for its inputs, results and intermediates
ROW, IDS = {"x": floats(1, K)}, {"ids": np.array([[3, 0, -1]])}


def codes(dtype, *shape):
    info = ml_dtypes.iinfo(dtype)
    return np.random.default_rng(shape).integers(info.min, info.max + 1, shape).astype(dtype)


def scales(*shape):
    return np.abs(floats(*shape)) / 100 + np.float32(0.001)


def n_bits(bits, block, zeros=False, x=ROW):
    blocks = K // block
    weights = {"w": codes(np.uint8, N, blocks, block * bits // 8), "s": scales(N * blocks)}
    if zeros:
        weights["z"] = codes(np.uint8, N, -(-blocks * bits // 8))
    attrs = f"K={K}, N={N}, bits={bits}, block_size={block}"
    return build(
        f"y = com.microsoft.MatMulNBits<{attrs}>(x, {', '.join(weights)})", x, weights=weights
    ), x


def sorted_by_activation():
    """GPTQ's files name each weight's block. The last block is not full."""
    groups = np.random.default_rng(0).permutation(np.arange(K - 5, dtype=np.int32) // 32)
    weights = {"w": codes(np.uint8, N, K // 32, 16), "s": scales(N, K // 32), "g": groups}
    body = f"y = com.microsoft.MatMulNBits<K={K - 5}, N={N}, block_size=32>(x, w, s, , g)"
    return build(body, x := {"x": floats(1, K - 5)}, weights=weights), x


def tied_embedding():
    weights = {"w": codes(np.uint8, N, K // 32, 16), "s": scales(N, K // 32)}
    body = f"""table = Reshape(w, flat)
        x = com.microsoft.GatherBlockQuantized<block_size=32>(table, ids, s)
        y = com.microsoft.MatMulNBits<K={K}, N={N}, bits=4, block_size=32>(x, w, s)"""
    return build(body, IDS, weights=weights | {"flat": np.array([N, -1])}), IDS


def int4_table():
    blocks = (N, K // 32)
    weights = {"w": codes(ml_dtypes.int4, N, K), "s": scales(*blocks)}
    weights["z"] = codes(ml_dtypes.int4, *blocks)
    body = "y = com.microsoft.GatherBlockQuantized<block_size=32>(w, ids, s, z)"
    return build(body, IDS, weights=weights), IDS


def qdq(use, inputs, dtype, shape, by, attrs):
    weights = {"w": codes(dtype, *shape), "s": scales(*by), "z": codes(dtype, *by)}
    return build(f"f = DequantizeLinear<{attrs}>(w, s, z) {use}", inputs, weights=weights), inputs


def dynamic(op, inputs, *shape):
    weights = {"w": codes(np.uint8, *shape), "z": np.uint8(120), "s": np.float32(0.01)}
    body = f"""q, xs, xz = DynamicQuantizeLinear(x) sums = {op}(q, w, xz, z)
        f = Cast<to=1>(sums) both = Mul(xs, s) y = Mul(f, both)"""
    return build(body, inputs, weights=weights), inputs


def narrow_floats(dtype, use, inputs, *shape):
    weights = {"w": (floats(*shape) / 8).astype(dtype)}
    return build(f"f = Cast<to=1>(w) {use}", inputs, weights=weights), inputs


def recurrent():
    weights = {name: codes(np.uint8, 1, 192, 768) for name in "wr"}
    weights |= {"s": np.float32([0.001]), "z": np.uint8([128])}
    body = "y = com.microsoft.DynamicQuantizeLSTM<hidden_size=192>(x, w, r, , , , , , s, z, s, z)"
    return build(body, {"x": floats(1, 1, 1)}, weights=weights), {"x": floats(2, 1, 192)}


def looped():
    weights = {"w": codes(np.int8, K, K), "s": np.float32(0.0005), "n": np.array(40)}
    body = """f = DequantizeLinear(w, s)
        y = Loop<body = step (int64 i, bool c, float[1, 384] h) => (bool d, float[1, 384] g) {
            d = Identity(c) p = MatMul(h, f) g = Tanh(p)
        }>(n, , x)"""
    return build(body, ROW, weights=weights), ROW


MATMUL, CONV, PICTURE = "y = MatMul(x, f)", "y = Conv(x, f)", {"x": floats(1, 126, 5, 5)}
HALVES = "a, b = Split<num_outputs=2>(f) p = MatMul(x, a) q = MatMul(x, b) y = Mul(p, q)"
FILTERS = (170, 126, 3, 3)
ONNX_FILES = {
    "4 bits": lambda: n_bits(4, 32),
    "4 bits, several rows": lambda: n_bits(4, 128, zeros=True, x={"x": floats(3, K)}),
    "2 bits": lambda: n_bits(2, 32, zeros=True),
    "8 bits": lambda: n_bits(8, 16),
    "named blocks": sorted_by_activation,
    "tied embedding": tied_embedding,
    "int4 table": int4_table,
    "QDQ product": lambda: qdq(MATMUL, ROW, np.int8, (K, N), (N,), "axis=1"),
    "QDQ blocks": lambda: qdq(
        MATMUL, ROW, ml_dtypes.uint4, (K, N), (8, N), "axis=0, block_size=50"
    ),
    "QDQ filters": lambda: qdq(CONV, PICTURE, np.int8, FILTERS, (170,), "axis=0"),
    "QDQ table": lambda: qdq("y = Gather(f, ids)", IDS, np.int16, (N, K), (), "axis=0"),
    "dynamic product": lambda: dynamic("MatMulInteger", ROW, K, N),
    "dynamic filters": lambda: dynamic("ConvInteger", PICTURE, *FILTERS),
    "dynamic LSTM": recurrent,
    "in a loop": looped,
    "half product": lambda: narrow_floats(np.float16, MATMUL, ROW, K, N),
    "half, in two parts": lambda: narrow_floats(np.float16, HALVES, ROW, 2 * K, N),
    "half filters": lambda: narrow_floats(np.float16, CONV, PICTURE, *FILTERS),
    "bfloat16": lambda: narrow_floats(ml_dtypes.bfloat16, MATMUL, ROW, K, N),
}


def bytes_in(folder, pattern="*"):
    return sum(path.stat().st_size for path in folder.glob(pattern))


def predict_packed(path, inputs, file_bytes, activations=ACTIVATIONS):
    """The model's answers, once it has given them twice within the limit on memory."""
    with peak_memory() as peak:
        model = gb.load_model(path)
        model.predict(inputs)
        results = model.predict(inputs)
    assert peak.bytes <= 1.5 * file_bytes + activations
    return model, results


@pytest.mark.parametrize("kind", ONNX_FILES)
def test_onnx_files_stay_packed(kind, tmp_path):
    message, inputs = ONNX_FILES[kind]()
    onnx.save(message, path := tmp_path / "given.onnx")
    model, results = predict_packed(path, inputs, bytes_in(tmp_path))
    assert_same(results, reference(message, inputs), 2e-4)
    saved = onnx.load(model.save(tmp_path / "saved"))
    assert saved.graph.initializer == message.graph.initializer


@pytest.mark.parametrize("kind", ["tied embedding", "QDQ filters", "half product"])
def test_they_stay_packed_on_the_fragment_path(kind, tmp_path):
    # A wider device splits these few sums further, and `ACTIVATIONS` has no room for their parts.
    with forced_profile(gb.backend().device_profile, "fragment", busy_invocations=64):
        test_onnx_files_stay_packed(kind, tmp_path)


@pytest.mark.parametrize("kind", ["4 bits", "QDQ product", "half product"])
def test_webgl_exports_download_the_packed_bits(kind, tmp_path):
    message, inputs = ONNX_FILES[kind]()
    onnx.save(message, path := tmp_path / "given.onnx")
    gb.export_webgl(gb.load_model(path), inputs, tmp_path / "web")
    assert 0.9 < bytes_in(tmp_path / "web", "*.bin") / path.stat().st_size < 1.05


@pytest.mark.parametrize("kind", ["4 bits", "half product"])
def test_they_stay_packed_at_half_precision(kind, tmp_path):
    message, inputs = ONNX_FILES[kind]()
    onnx.save(message, path := tmp_path / "given.onnx")
    with peak_memory() as peak:
        results = gb.load_model(path, "float16").predict(inputs)
    assert peak.bytes <= 1.5 * path.stat().st_size + ACTIVATIONS
    assert_same(results, reference(message, inputs), 0.01)


def test_new_input_sizes_share_the_weights(tmp_path):
    onnx.save(n_bits(4, 32)[0], path := tmp_path / "given.onnx")
    with peak_memory() as peak:
        model = gb.load_model(path)
        for rows in range(1, 5):
            model.predict(floats(rows, K))
    assert peak.bytes <= 1.5 * path.stat().st_size + ACTIVATIONS


def test_layers_that_read_their_weights_often_share_one_expanded_copy(tmp_path):
    layers, x = range(20), {"x": floats(256, 128)}
    weights = {f"w{i}": codes(np.int8, 128, 128) for i in layers} | {"s": np.float32(0.001)}
    steps = (f"f{i} = DequantizeLinear(w{i}, s) x{i + 1} = MatMul(x{i}, f{i})" for i in layers)
    message = build(f"x0 = Identity(x) {' '.join(steps)}", x, "x20", weights=weights)
    onnx.save(message, path := tmp_path / "given.onnx")
    _, results = predict_packed(path, x, path.stat().st_size, 5 * x["x"].nbytes)
    assert_same(results, reference(message, x))


def test_packed_weights_can_be_read_replaced_and_differentiated_through(tmp_path):
    message, inputs = n_bits(4, 32, zeros=True)
    onnx.save(message, path := tmp_path / "given.onnx")
    model, given = gb.load_model(path), onnx.numpy_helper.to_array(message.graph.initializer[0])
    with peak_memory() as peak:
        np.testing.assert_array_equal(model.weights["w"].numpy(), given)
    assert not peak.bytes
    direction = floats(N)
    slopes = gb.grad(lambda x: gb.sum(model.apply({}, x) * direction))(inputs["x"])
    matrix = reference(message, {"x": np.eye(K, dtype=np.float32)})["y"]
    np.testing.assert_allclose(slopes.numpy()[0], matrix @ direction, atol=1e-4)

    model.weights["w"] = ~given
    message.graph.initializer[0].raw_data = (~given).tobytes()
    assert_same(model.predict(inputs), reference(message, inputs))


def quantise_shards(folder, dtype):
    """Rewrite a TF.js folder of float32 weights as its converter would, and return their values."""
    document = json.loads((folder / "model.json").read_text())
    data, values, parts = np.fromfile(folder / "weights.bin", np.float32), {}, []
    for entry in document["weightsManifest"][0]["weights"]:
        w, data = np.split(data, [np.prod(entry["shape"])])
        entry["quantization"] = {"dtype": dtype}
        if dtype == "float16":
            stored = found = w.astype(dtype)
        else:
            low, step = float(w.min()), float(np.ptp(w)) / np.iinfo(dtype).max
            entry["quantization"] |= {"scale": step, "min": low}
            stored = np.round((w - low) / step).astype(dtype)
            found = stored * step + low
        values[entry["name"]] = found.astype(np.float32).reshape(entry["shape"])
        parts.append(stored.tobytes())
    (folder / "weights.bin").write_bytes(b"".join(parts))
    (folder / "model.json").write_text(json.dumps(document))
    return values


def graph_model(folder):
    graph = Graph()
    x = graph.input("x", 1, K)
    y = graph.MatMul(x, graph.constant(floats(K, N), name="dense/kernel"))
    graph.BiasAdd(y, graph.constant(floats(N), name="dense/bias"))
    graph.write(folder)


def layers_model(folder):
    dense = layer_files.layer("Dense", "dense", units=N)
    weights = {"dense/kernel": floats(K, N), "dense/bias": floats(N)}
    layer_files.load(folder, layer_files.sequential(layer_files.source([K]), dense), weights)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16"])
@pytest.mark.parametrize("write", [graph_model, layers_model])
def test_tfjs_shards_stay_quantised(write, dtype, tmp_path):
    write(tmp_path)
    values, size = quantise_shards(tmp_path, dtype), bytes_in(tmp_path, "*.bin")
    model, y = predict_packed(tmp_path, ROW["x"], size)
    want = ROW["x"] @ values["dense/kernel"] + values["dense/bias"]
    np.testing.assert_allclose(y.numpy(), want, atol=1e-4)

    saved = model.save(tmp_path / "saved")
    assert bytes_in(saved.parent, "*.bin") == size
    for copy in (gb.load_model(saved), pickle.loads(pickle.dumps(model))):
        for name, value in copy.weights.items():
            np.testing.assert_array_equal(value.numpy(), values[name])


def test_a_replaced_tfjs_weight_is_saved_in_full(tmp_path):
    graph_model(tmp_path)
    quantise_shards(tmp_path, "uint8")
    model, new = gb.load_model(tmp_path), floats(K, N, seed=1)
    model.weights["dense/kernel"] = new
    copy = gb.load_model(model.save(tmp_path / "saved"))
    np.testing.assert_array_equal(copy.weights["dense/kernel"].numpy(), new)


@pytest.mark.parametrize("kind", ["QDQ product", "half product", "int4 table"])
@pytest.mark.parametrize(
    "use",
    [
        lambda model, inputs: model.apply({}, inputs),
        lambda model, inputs: model.weights["w"] * 2,
        lambda model, inputs: gb.jit(lambda w: w * 2)(model.weights["w"]),
    ],
    ids=["apply", "op", "argument"],
)
def test_the_model_keeps_no_unpacked_copy(kind, use, tmp_path):
    message, inputs = ONNX_FILES[kind]()
    onnx.save(message, path := tmp_path / "given.onnx")
    gc.collect()
    before = gb.memory().bytes_in_use
    model = gb.load_model(path)
    model.weights = model.weights
    for _ in range(2):
        use(model, inputs)
        assert_same(model.predict(inputs), reference(message, inputs), 2e-4)
    assert gb.memory().bytes_in_use - before <= 1.5 * path.stat().st_size + ACTIVATIONS
