"""How much of the GPU a model's weights take: at half precision, and over many input shapes."""

import pickle

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx_graphs import build, floats
from support import bytes_in_use

import glbackend as gb

WIDTH = 256
KERNELS = {f"w{i}": floats(WIDTH, WIDTH, seed=i) / 16 for i in range(2)}
KERNEL_BYTES = sum(kernel.nbytes for kernel in KERNELS.values())
X = floats(8, WIDTH)


def onnx_model(folder):
    body = "h = Gemm<transB=1>(x, w0) y = MatMul(h, w1)"
    onnx.save(build(body, {"x": X}, weights=KERNELS), folder / "model.onnx")


def graph_model(folder):
    graph = Graph()
    hidden = graph.MatMul(graph.input("x", -1, WIDTH), KERNELS["w0"], transpose_b=True)
    graph.MatMul(hidden, KERNELS["w1"])
    graph.write(folder)


def layers_model(folder):
    configs = [{"name": name, "units": WIDTH, "use_bias": False} for name in KERNELS]
    configs[0]["batch_input_shape"] = [None, WIDTH]
    layers = [{"class_name": "Dense", "config": config} for config in configs]
    topology = {"class_name": "Sequential", "config": {"name": "net", "layers": layers}}
    files = Graph(weights={"w0/kernel": KERNELS["w0"].T, "w1/kernel": KERNELS["w1"]})
    files.write(folder, modelTopology=topology)


@pytest.mark.parametrize("write", [onnx_model, graph_model, layers_model])
def test_half_precision_halves_the_memory_and_survives_pickling(write, tmp_path):
    write(tmp_path)
    exact, held = X @ KERNELS["w0"].T @ KERNELS["w1"], {}
    for precision, tolerance in (("float32", 1e-5), ("float16", 5e-3)):
        before = bytes_in_use()
        model = pickle.loads(pickle.dumps(gb.load_model(tmp_path, precision=precision)))
        np.testing.assert_allclose(model.predict(X), exact, atol=tolerance)
        held[model.precision] = bytes_in_use() - before
        del model
    assert held["float32"] < 1.25 * KERNEL_BYTES
    assert held["float16"] < 0.6 * held["float32"]


def test_captures_for_other_shapes_share_the_prepared_weights(tmp_path):
    onnx_model(tmp_path)
    before, model = bytes_in_use(), gb.load_model(tmp_path)
    model.predict(X)
    first = bytes_in_use() - before
    for length in range(9, 39):
        model.predict(floats(length, WIDTH))
    assert bytes_in_use() - before < 1.1 * first


def test_an_unknown_precision_is_refused(tmp_path):
    with pytest.raises(gb.ArgumentError, match="precision must be one of float32, float16"):
        gb.load_model(tmp_path, precision="int8")


@pytest.mark.parametrize("write", [onnx_model, graph_model, layers_model])
def test_changing_the_precision_leaves_one_copy(write, tmp_path):
    write(tmp_path)
    before, model = bytes_in_use(), gb.load_model(tmp_path)
    name = list(model.weights)[-1]
    model.weights[name] *= 2
    doubled = model.predict(X).numpy()
    model.precision = "float16"
    np.testing.assert_allclose(model.predict(X), doubled, atol=1e-2)
    assert bytes_in_use() - before < 0.65 * KERNEL_BYTES
