"""The com.microsoft ops, and quantised and sampling ops, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx_graphs import agrees, build, floats, load

import glbackend as gb

X = floats(2, 3, 8)
ROW = {name: floats(8, seed=seed) for seed, name in enumerate("gbc")}
MASK = np.int32([[1, 1, 1], [1, 1, 0]])


def steps(*shape, dtype=np.uint8, seed=0):
    info = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(info.min, info.max, shape, dtype, True)


def case(body, x=X, outputs="y", **weights):
    text = body.replace("ms.", "com.microsoft.")
    return pytest.param(text, x, outputs, weights, id=body[:70])


FUSED = [
    case("y = ms.Gelu(x) z = ms.QuickGelu(x)", outputs="y z"),
    case("y = ms.BiasGelu(x, b) z = ms.FastGelu(x, b)", outputs="y z", b=floats(8)),
    case("y = ms.FusedMatMul<transB=1, alpha=0.5>(x, x)"),
    case("y = ms.FusedMatMul<transA=1, transBatchA=1, transBatchB=1>(x, x)"),
    case('y = ms.FusedGemm<activation="LeakyRelu", activation_alpha=0.3, transB=1>(x, x)', X[0]),
    case(
        'y = ms.FusedConv<activation="Clip", activation_params=[0.0, 1.0],'
        " pads=[1, 1]>(x, w, b, x)",
        w=floats(3, 3, 3),
        b=floats(3),
    ),
    case("y, , , z = ms.SkipLayerNormalization(x, x, g, b, c)", outputs="y z", **ROW),
    case("y, , , z = ms.SkipSimplifiedLayerNormalization(x, x, g, b)", outputs="y z", **ROW),
    case("y = SimplifiedLayerNormalization<epsilon=0.1>(x, g)", g=floats(8)),
    case(
        "y, z = ms.EmbedLayerNormalization(x, m, w, p, s, g, b, m)",
        np.int32([[4, 0, 2], [1, 1, 3]]),
        "y z",
        **{"m": MASK, "w": floats(5, 8), "p": floats(6, 8), "s": floats(2, 8), **ROW},
    ),
]
QKV = {"w": floats(8, 24) / 2, "b": floats(24)}
PAST = {"pk": floats(2, 2, 2, 4), "pv": floats(2, 2, 2, 4, seed=1)}
TABLES = {"c": floats(9, 2), "s": floats(9, 2, seed=1)}
ATTENTION = [
    *(
        case("y = ms.Attention<num_heads=2>(x, w, b, m)", m=mask, **QKV)
        for mask in (MASK, np.int32([3, 1]), np.int32([3, 2, 1, 0]), np.int32(X[..., :3] > -1))
    ),
    case(
        "y, z = ms.Attention<num_heads=2, unidirectional=1, scale=0.2>(x, w, b, , p)",
        outputs="y z",
        **{"p": floats(2, 2, 2, 2, 4), **QKV},
    ),
    case("y = ms.Attention<num_heads=2>(x, w, b, , , a)", a=floats(1, 2, 3, 3), **QKV),
    case("y = ms.Attention<num_heads=2, qkv_hidden_sizes=[6, 6, 12]>(x, w, b)", **QKV),
    case(
        "y = ms.QAttention<num_heads=2>(x, w, b, s, s, m, z, z)",
        steps(2, 3, 8),
        **{"w": steps(8, 24), "b": floats(24), "m": MASK},
        **{"s": np.float32(0.01), "z": np.uint8(128)},
    ),
    case(
        "y = ms.MultiHeadAttention<num_heads=2>(x, k, k, b, m)",
        **{"k": floats(2, 3, 8, seed=1), "b": floats(24), "m": MASK},
    ),
    case("y = ms.MultiHeadAttention<num_heads=2>(x, pk, pv, b)", b=floats(24), **PAST),
    case("y = ms.MultiHeadAttention<num_heads=2, unidirectional=1>(x, pk, pv)", **PAST),
    case(
        "y, k, v = ms.MultiHeadAttention<num_heads=2, unidirectional=1>(x, x, x, , , , pk, pv)",
        outputs="y k v",
        **PAST,
    ),
    case("y = ms.RotaryEmbedding(x, p, c, s)", p=np.array([4]), **TABLES),
    case("y = ms.RotaryEmbedding<interleaved=1>(x, p, c, s)", p=MASK * np.int64(5), **TABLES),
]


def grouped(attrs, *, time, past, ends, positions=None):
    shape = (len(ends), 2, past, 16)
    extra = {} if positions is None else {"p": np.int64(positions)}
    return case(
        f"y, pk, pv = ms.GroupQueryAttention<num_heads=4, kv_num_heads=2, {attrs}>"
        f"(x, , , k, v, n, t, c, s{', p' if extra else ''})",
        floats(len(ends), time, 8 * 16),
        "y pk pv",
        **{"k": floats(*shape), "v": floats(*shape, seed=1), "c": floats(9, 8), "s": floats(9, 8)},
        **{"n": np.int32(ends) - 1, "t": np.int32(max(ends)), **extra},
    )


GROUPED = [
    grouped("do_rotary=1", time=3, past=0, ends=[3, 3]),
    grouped("do_rotary=1, rotary_interleaved=1", time=1, past=4, ends=[5, 3]),
    grouped("local_window_size=2", time=3, past=2, ends=[5]),
    grouped("softcap=1.5, scale=0.5", time=1, past=6, ends=[7]),
    grouped("do_rotary=1", time=3, past=0, ends=[3, 3], positions=[[4, 1, 7], [2, 8, 3]]),
    grouped("do_rotary=1", time=3, past=2, ends=[5], positions=[[4, 1, 7]]),
]
BLOCKS = {"w": steps(3, 2, 8), "s": floats(3, 2)}
PACKED = [
    case("y = ms.MatMulNBits<K=24, N=3, block_size=16, bits=4>(x, w, s)", floats(2, 24), **BLOCKS),
    case(
        "y = ms.MatMulNBits<K=32, N=3, block_size=16, bits=4>(x, w, s, z, , b)",
        floats(2, 32),
        **{"z": steps(3, 1), "b": floats(3), **BLOCKS},
    ),
    case(
        "y = ms.GatherBlockQuantized<block_size=16, bits=4>(w, x, s, z)",
        np.array([[2, 0, -1]]),
        **{"w": steps(3, 16), "s": floats(3, 2), "z": steps(3, 1)},
    ),
    case(
        "y = ms.GatherBlockQuantized<block_size=16>(w, x, s)",
        np.array([2, 0]),
        **{"w": (steps(3, 32) // 16 - np.int16(8)).astype(ml_dtypes.int4), "s": floats(3, 2)},
    ),
]
SCALES = {"s": np.float32(0.021), "t": np.float32(0.057), "z": np.uint8(120), "u": np.uint8(99)}
BYTES = steps(1, 4, 5, 5)
FILTERS = {"w": steps(6, 2, 3, 3, dtype=np.int8) // 2, "wz": np.zeros(6, np.int8)}
QUANTIZED = [
    *(
        case(f"y = ms.QLinear{op}(x, s, z, t, u)", BYTES, **SCALES)
        for op in (
            "Sigmoid",
            "LeakyRelu<alpha=0.3>",
            "GlobalAveragePool<channels_last=1>",
            "AveragePool<kernel_shape=[2, 2], strides=[2, 2]>",
        )
    ),
    case("y = ms.QLinearAdd(x, s, z, w, t, u, t, z)", BYTES, w=steps(5), **SCALES),
    case("y = ms.QLinearMul(x, s, z, w, s, u, t, z)", BYTES, w=steps(5), **SCALES),
    case("y = ms.QLinearConcat<axis=1>(t, u, x, s, z, x, t, z)", BYTES, **SCALES),
    case(
        "y = ms.QLinearSoftmax<axis=1, opset=13>(x, s, z, t, u)",
        BYTES,
        **SCALES | {"t": np.float32(1 / 256), "u": np.uint8(0)},
    ),
    case(
        "y = ms.QGemm<transB=1>(x, s, z, w, s, u, b, t, z) f = ms.QGemm(x, s, z, x, s, u)",
        steps(4, 4),
        "y f",
        **{"w": steps(3, 4), "b": np.int32([900, -50, 0]), **SCALES},
    ),
    case("y = ms.DynamicQuantizeMatMul(x, w, c, , b)", w=steps(8, 8), **ROW),
    case("y = ms.MatMulIntegerToFloat(x, w, s, c, z, u)", BYTES, w=steps(5, 8), **ROW, **SCALES),
    case(
        "y = QLinearConv<group=2, pads=[1, 1, 1, 1]>(x, s, z, w, ws, wz, t, u, b)",
        BYTES,
        **{"ws": abs(floats(6)) / 99, "b": np.arange(6, dtype=np.int32) * 999, **FILTERS, **SCALES},
    ),
    case(
        "y = ConvInteger(x, w) i = ConvInteger(x, w, z, u) f = Cast<to=1>(i)",
        steps(1, 300, 3, 3) | 128,
        "y f",
        **{"w": steps(2, 300, 3, 3) | 129, **SCALES},
    ),
    case("y = ms.QLinearWhere(m, x, s, z, x, t, u, t, z)", BYTES, m=floats(5) > 0, **SCALES),
    case(
        "y, n = ms.QEmbedLayerNormalization(x, m, w, w, w, g, g, m, s, t, s, t, s, z, u, z, u, z)",
        np.int32([[4, 0, 2], [1, 1, 3]]),
        "y n",
        **{"m": MASK, "w": steps(5, 8), "g": steps(8), **SCALES},
    ),
    case(
        'y = ms.DynamicQuantizeLSTM<hidden_size=2, direction="bidirectional">'
        "(x, w, r, , , , , , s, z, s, z)",
        **{"w": steps(2, 8, 8), "r": steps(2, 2, 8)},
        **{"s": np.float32([0.002, 0.004]), "z": np.uint8([120, 130])},
    ),
    case("y = MatMulInteger(x, w)", steps(2, 999) | 128, w=steps(999, 2) | 129),
]
IMAGES = floats(2, 3, 9, 8)
REGIONS = np.float32([[0, 0, 7, 8], [-3, 1.5, 4.2, 12], [2, 2, 2, 2], [1, 0.3, 6.6, 7.9]])
SAMPLING = [
    *(
        case(f"y = RoiAlign<{attrs}>(x, r, i)", IMAGES, r=REGIONS, i=np.array([1, 0, 0, 1]))
        for attrs in (
            "output_height=2, output_width=3",
            'output_height=2, sampling_ratio=2, spatial_scale=0.7, mode="max"',
        )
    ),
    case(
        "y = MaxRoiPool<pooled_shape=[2, 3]>(x, r)",
        IMAGES,
        r=np.float32(np.c_[[1, 0, 0, 1], REGIONS]),
    ),
    case(
        "y = NonMaxSuppression(b, x, n, t)",
        floats(2, 2, 30),
        **{"b": floats(2, 30, 4), "n": np.array([2**63 - 1]), "t": np.float32([0.1])},
    ),
    case("y = Det(x)", floats(3, 5, 5)),
]


@pytest.mark.parametrize(
    "body, x, outputs, weights", [*FUSED, *ATTENTION, *GROUPED, *PACKED, *QUANTIZED, *SAMPLING]
)
def test_op(body, x, outputs, weights):
    agrees(body, {"x": x}, outputs, weights=weights)


@pytest.mark.parametrize("softcap", [0.0, 5.0])
def test_a_padded_query_that_sees_no_key_gives_zeros(softcap):
    attrs = f"num_heads=1, kv_num_heads=1, local_window_size=1, softcap={softcap}"
    body = f"y, k, v = com.microsoft.GroupQueryAttention<{attrs}>(x, x, x, , , n, t)"
    model = load(build(body, {"x": X}, weights={"n": np.int32([2, 0]), "t": np.int32(3)}))
    is_real = np.float32([[1, 1, 1], [1, 0, 0]])[..., None]
    np.testing.assert_allclose(model.predict(X), X * is_real, rtol=1e-5)  # each sees only itself


def test_unsupported_inputs_and_settings_are_named():
    body = "y = com.microsoft.Attention<num_heads=2, do_rotary=1>(x, x, x, x, x, x, x)"
    with pytest.raises(gb.ModelError, match=r"Attention with 7 inputs, .* with do_rotary=1"):
        load(build(body, {"x": X}))


def test_the_phases_of_a_constant_signal_are_finite():
    body = "s = STFT(x, hop, , n) a, b = Split<axis=3, num_outputs=2>(s) r = Div(b, a) y = Atan(r)"
    x, weights = np.ones((1, 16, 1), np.float32), {"hop": np.int64(4), "n": np.int64(8)}
    assert np.isfinite(load(build(body, {"x": x}, weights=weights)).predict(x)).all()


def test_the_phase_of_a_negative_mean_is_pi():
    body = """s = STFT(x, hop, , n) a, b = Split<axis=3, num_outputs=2>(s) r = Div(b, a) t = Atan(r)
        above = Greater(b, zero) more = Add(t, pi) less = Sub(t, pi) y = Where(above, more, less)"""
    x = floats(1, 20, 1) - 9
    weights = {
        "hop": np.int64(5),
        "n": np.int64(20),
        "zero": np.float32(0),
        "pi": np.float32(np.pi),
    }
    phases = load(build(body, {"x": x}, weights=weights)).predict(x)
    assert phases[0, 0, 0].item() == pytest.approx(np.pi)


def test_prelu_before_opset_7_has_a_slope_for_each_channel():
    x, slope = floats(1, 3, 3, 3), floats(3)
    model = load(build("y = PRelu(x, slope)", {"x": x}, opset=6, weights={"slope": slope}))
    np.testing.assert_allclose(model.predict(x), np.where(x < 0, x * slope[:, None, None], x))


def test_an_array_must_fit_a_narrow_input():
    model = load(build("y = Identity(x)", {"x": np.uint8([0])}))
    assert model.predict(np.array([0, 255])).tolist() == [0, 255]
    with pytest.raises(gb.ArgumentError, match=r"'x' is uint8.*from 0 to 300"):
        model.predict(np.array([0, 300]))
