"""Builds small ONNX models from the text syntax, and compares answers with ONNX Runtime's."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import glbackend as gb


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def build(body, inputs, outputs="y", *, opset=21, weights=None, functions=""):
    """A model of the nodes in `body`. `inputs` has an example of each input, by name."""
    imports = f'"": {opset}, "com.microsoft": 1, "ai.onnx.ml": 3, "local": 1'
    header = f"<ir_version: 10, opset_import: [{imports}]>"
    model = onnx.parser.parse_model(f"{header} main () => () {{ {body} }} {functions}")
    for name, example in inputs.items():
        code = helper.np_dtype_to_tensor_dtype(example.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, code, [None] * example.ndim))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split())
    for name, value in (weights or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def load(model):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        path.write_bytes(model.SerializeToString())
        return gb.load_model(path)


def reference(model, inputs):
    """ONNX Runtime's outputs by name, for a model's message or its path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def assert_same(results, expected, tolerance=1e-4):
    assert list(results) == list(expected)
    for name, want in expected.items():
        got = results[name].numpy()
        assert (got.shape, got.dtype.kind == "f") == (want.shape, want.dtype.kind == "f"), name
        if got.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(got, want, err_msg=name)


def agrees(body, inputs, outputs="y", *, tolerance=1e-4, **options):
    """Assert that a model gives ONNX Runtime's answers, and return the loaded model."""
    message = build(body, inputs, outputs, **options)
    model = load(message)
    assert_same(model.predict(inputs), reference(message, inputs), tolerance)
    return model
