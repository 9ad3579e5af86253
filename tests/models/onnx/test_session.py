"""InferenceSession, beside ONNX Runtime's own class."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx_graphs import floats
from support import run_python

import glbackend as gb

HEADER = '<ir_version: 10, opset_import: ["": 21], producer_name: "p", doc_string: "d">'
NEGATION = "g (float[N] x) => (float[N] y) { y = Neg(x) }"
EVERYTHING = """g (
    float[batch, ?, 3] x, float[2] w = {1, 2}, seq(int64[K]) q, optional(float[2]) o,
    string[2] t, float16[2] h, uint8[2] u, double[] d, int64[2] big
) => (
    float[] flat, float[M] v, seq(int64[]) r, bool has, optional(float[2]) same, string[2] text,
    float16[2] half, uint8[2] wrapped, double[] root, int64[2] next, int64[3] shape, int64[] best
) <int64[2] sizes = {-1, 3}, int64 one = {1}> {
    flat = Reshape(x, sizes) v = Neg(w) r = SequenceInsert(q, big) has = OptionalHasElement(o)
    same = Identity(o) text = Identity(t) half = Add(h, h) wrapped = Add(u, u) root = Sqrt(d)
    next = Add(big, one) shape = Shape(x) best = ArgMax(x)
}"""
FEEDS = {
    "x": floats(2, 1, 3),
    "q": [np.int64([1, 2]), np.int64([3])],
    "t": np.array(["é", "b"]),
    "h": np.float16([0.1, 6e4]),
    "u": np.uint8([200, 3]),
    "d": np.array(4.0),
    "big": np.int64([5, -6]),
}


def serialized(text):
    model = onnx.parser.parse_model(f"{HEADER} {text}")
    onnx.helper.set_model_props(model, {"character": "a\nb"})
    return model.SerializeToString()


@pytest.fixture(scope="module")
def sessions():
    return [kind(serialized(EVERYTHING)) for kind in (gb.InferenceSession, ort.InferenceSession)]


def assert_identical(got, want):
    assert type(got) is type(want)
    if isinstance(want, list):
        for pair in zip(got, want, strict=True):
            assert_identical(*pair)
    elif want is not None:
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("method", ["get_inputs", "get_outputs", "get_overridable_initializers"])
def test_names_types_and_shapes(sessions, method):
    ours, theirs = ([(v.name, v.type, v.shape) for v in getattr(s, method)()] for s in sessions)
    assert ours == theirs


def test_metadata(sessions):
    ours, theirs = (session.get_modelmeta() for session in sessions)
    assert vars(ours) == {name: getattr(theirs, name) for name in dir(theirs) if name[0] != "_"}


@pytest.mark.parametrize(
    "names, changes",
    [
        (None, {}),
        ([], {"o": floats(2), "w": floats(2), "q": []}),
        (["next", "r", "next"], {"big": np.int64([2**40, -(2**62)])}),
        (["flat", "v"], {"x": [[[1, 2, 3]]], "w": ort.OrtValue.ortvalue_from_numpy(floats(2))}),
    ],
)
def test_results_have_the_declared_types(sessions, names, changes):
    assert_identical(*(session.run(names, FEEDS | changes) for session in sessions))


def test_a_result_may_be_changed(sessions):
    for _ in range(3):
        v, shape = sessions[0].run(["v", "shape"], FEEDS)
        assert (v.tolist(), shape.tolist()) == ([-1, -2], [2, 1, 3])
        v[:], shape[:] = 0, 0


def test_options_and_providers_are_accepted(tmp_path):
    (path := tmp_path / "model.bin").write_bytes(serialized(NEGATION))
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 3, False
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    session = gb.InferenceSession(path, sess_options=options, providers=providers)
    session.set_providers(["CPUExecutionProvider"])
    assert session.get_providers() == ["GLBackendExecutionProvider", "CPUExecutionProvider"]
    assert session.run(None, input_feed={"x": [1]}, run_options=ort.RunOptions())[0] == -1


def test_external_data_is_found_by_path_or_by_option(tmp_path):
    model = onnx.parser.parse_model(f"{HEADER} g (float[N] x) => (y) {{ y = Add(x, w) }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(w := floats(300), "w"))
    onnx.save(model, path := tmp_path / "model.onnx", save_as_external_data=True)
    options = ort.SessionOptions()
    with pytest.raises(gb.ModelError, match="give the model by its path"):
        gb.InferenceSession(path.read_bytes(), options)
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    for session in (gb.InferenceSession(path), gb.InferenceSession(path.read_bytes(), options)):
        assert_identical(session.run(None, {"x": w}), [w + w])


def with_attribute(options, name, value):
    setattr(options, name, value)
    return options


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda s: s.io_binding(), "has no io_binding"),
        (lambda s: s.run_with_ort_values(None, {}), "has no run_with_ort_values"),
        (lambda s: s.run(None, {}), "'x' .* is missing"),
        (lambda s: s.run(None, {"x": [1], "z": [1]}), "got the inputs"),
        (lambda s: s.run(["yy"], {"x": [1]}), "no output 'yy'"),
        (lambda s: s.run(None, {"x": floats(1, 1)}), r"got shape \(1, 1\)"),
        (lambda s: s.run(None, {"x": [[1], []]}), "the model takes 'x'"),
        (lambda s: s.run({"x": [1]}, None), "a list of output names"),
        (lambda s: s.run(None, {}, with_attribute(ort.RunOptions(), "terminate", True)), "termin"),
        (lambda s: type(s)(b"\x14\0\0\0ORTM"), r"\.ort format"),
        (lambda s: type(s)(None), "a path or bytes"),
        (
            lambda s: type(s)(
                "a.onnx", with_attribute(ort.SessionOptions(), "optimized_model_filepath", "b")
            ),
            "optimized_model_filepath",
        ),
    ],
)
def test_refusals_name_their_cause(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call(gb.InferenceSession(serialized(NEGATION)))


def test_a_result_past_int32_is_an_error():
    session = gb.InferenceSession(serialized("g (int64[N] x) => (int64[N] y) { y = Mul(x, x) }"))
    with pytest.raises(gb.LimitError, match="does not fit in int32"):
        session.run(None, {"x": np.int64([100_000])})


def test_onnx_is_imported_late_and_onnx_runtime_never():
    script = f"""import sys, glbackend
assert "onnx" not in sys.modules
glbackend.InferenceSession({serialized(NEGATION)!r}).run(None, {{"x": [1]}})
assert "onnxruntime" not in sys.modules"""
    done = run_python("-c", script)
    assert done.returncode == 0, done.stderr


def test_a_negative_number_is_no_unsigned_input():
    session = gb.InferenceSession(serialized("g (uint64[N] x) => (y) { y = Identity(x) }"))
    with pytest.raises(gb.ArgumentError, match="got values from -5"):
        session.run(None, {"x": np.int64([-5, 1])})


SHIFT = "g (float[5] x, float[5] w = {1, 2, 3, 4, 5}) => (y) { y = Add(x, w) }"


@pytest.mark.parametrize("external", [False, True])
def test_weights_in_the_options_are_refused(external):
    options, _unrelated = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(floats(7))
    gb.InferenceSession(serialized(SHIFT), options)
    value = ort.OrtValue.ortvalue_from_numpy(floats(5))
    if external:
        options.add_external_initializers(["w"], [value])
    else:
        options.add_initializer("w", value)
    with pytest.raises(gb.ArgumentError, match="add_initializer"):
        gb.InferenceSession(serialized(SHIFT), options)


def test_an_adapter_is_refused():
    session, options, x = gb.InferenceSession(serialized(SHIFT)), ort.RunOptions(), floats(5)
    with pytest.raises(gb.ArgumentError, match=r"add_active_adapter .* 'w'"):
        session.run(None, {"x": x}, options)
    assert_identical(session.run(None, {"x": x, "w": x}, options), [x + x])
