"""Ops against ONNX Runtime, where the standard's own node tests do not reach.

Those run in CI, and cover the newest form of each op. These cover older opsets and rarer mixes.
"""

import numpy as np
import pytest
from onnx_graphs import agrees, assert_same, build, floats, load, reference

import glbackend as gb

IMAGES, SEQUENCE = floats(2, 4, 7, 6), floats(2, 4, 9)
INT64_MAX = 2**63 - 1


def ints(*values):
    return np.array(values, np.int64)


def case(body, x=IMAGES, outputs="y", opset=21, **weights):
    return pytest.param(body, x, outputs, opset, weights, id=f"{body[:70]} @{opset}")


OLD_OPSETS = [
    case("y = Softmax<axis=1>(x)", opset=11),
    case("y = LogSoftmax(x)", opset=11),
    case("y = Hardmax<axis=2>(x)", opset=11),
    case("y = Clip<min=-0.5>(x)", opset=7),
    case("y = Slice<starts=[1, -3], ends=[99, -1], axes=[1, 3]>(x)", opset=9),
    case("y = Pad<pads=[0, 0, 1, 2, 0, 0, 2, -1], value=3.0>(x)", opset=7),
    case("a = Unsqueeze<axes=[0, 5]>(x) y = Squeeze<axes=[5]>(a)", opset=11),
    case("y, z = Split<axis=2, split=[3, 4]>(x)", outputs="y z", opset=11),
    case("y = ReduceSum<axes=[1, -1], keepdims=0>(x)", opset=11),
    case("y, z = TopK<k=2, axis=1>(x)", outputs="y z", opset=9),
    case("y = Dropout<ratio=0.5>(x)", opset=7),
    case('y = Upsample<mode="linear", scales=[1.0, 1.0, 2.0, 1.5]>(x)', opset=7),
    case("y = Upsample(x, s)", opset=9, s=np.float32([1, 1, 2, 3])),
    case("y = Resize(x, s)", opset=10, s=np.float32([1, 1, 0.6, 0.6])),
    case("y = Resize(x, s)", opset=10, s=np.float32([1, 1, 0.6, 1.7])),
    case('y = Resize<mode="linear">(x, s)', opset=10, s=np.float32([1, 1, 0.6, 2])),
    case(
        "y = BatchNormalization<spatial=0>(x, a, a, a, v)",
        SEQUENCE,
        opset=7,
        a=floats(4, 9),
        v=floats(4, 9) ** 2,
    ),
]
WINDOWS = [
    case("y = Conv<group=2, strides=[2], dilations=[2]>(x, w)", SEQUENCE, w=floats(6, 2, 3)),
    case('y = Conv<group=4, auto_pad="SAME_LOWER">(x, w, b)', w=floats(8, 1, 2, 4), b=floats(8)),
    case("y = Conv<pads=[0, 1, 0, 1, 0, 2]>(x, w)", floats(1, 2, 3, 4, 5), w=floats(3, 2, 2, 2, 3)),
    case(
        "y = ConvTranspose<group=2, strides=[3], pads=[2, 1], output_padding=[2]>(x, w, b)",
        SEQUENCE,
        w=floats(4, 3, 4),
        b=floats(6),
    ),
    case('y = ConvTranspose<strides=[2, 2], auto_pad="SAME_LOWER">(x, w)', w=floats(4, 2, 3, 3)),
    case("y = MaxPool<kernel_shape=[2, 3], strides=[2, 2], dilations=[2, 1], ceil_mode=1>(x)"),
    case(
        "y, z = MaxPool<kernel_shape=[3, 2], pads=[1, 1, 1, 0], strides=[2, 1]>(x)", outputs="y z"
    ),
    case(
        "y = AveragePool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1,"
        " count_include_pad=1>(x)"
    ),
    case(
        "y = AveragePool<kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, count_include_pad=1>(x)"
    ),
    case("y = LpPool<kernel_shape=[3], p=3, pads=[1, 2]>(x)", SEQUENCE),
    case("y = InstanceNormalization(x, a, b)", SEQUENCE, a=floats(4), b=floats(4, seed=1)),
]
RESIZES = [
    case(
        f'y = Resize<mode="{mode}", coordinate_transformation_mode="{transform}">(x, , , s)',
        s=ints(2, 4, 12, 4),
    )
    for mode in ("nearest", "linear", "cubic")
    for transform in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
] + [
    case('y = Resize<mode="linear">(x, , s)', s=np.float32([1, 2, 1.3, 1])),
    case('y = Resize<mode="linear">(x, , s)', s=np.float32([1, 1, 1.5, 0.7])),
    *(
        case(f'y = Resize<nearest_mode="round_prefer_{tie}">(x, , , s)', floats(old), s=ints(new))
        for tie, old, new in [("ceil", 20, 6), ("floor", 14, 9)]
    ),
]
MOVES = [
    case("y = Slice(x, s, e, a, t)", s=ints(-1), e=ints(-INT64_MAX), a=ints(3), t=ints(-2)),
    case("y = Slice(x, s, e)", s=ints(1, 2), e=ints(INT64_MAX, INT64_MAX)),
    case('y = Pad<mode="edge">(x, p)', p=ints(0, 0, 9, 0, 0, 1, 0, 2)),
    case("y = Gather<axis=2>(x, i)", i=ints([-1, 0], [3, -7])),
    case("y = GatherElements<axis=1>(x, i)", SEQUENCE, i=ints([[-1, 0], [3, 2]])),
    case(
        'y = ScatterND<reduction="max">(x, i, u)',
        SEQUENCE,
        i=ints([0, 1], [1, -1], [0, 1], [0, 1], [1, 3]),
        u=floats(5, 9),
    ),
    case(
        "y, z = Loop(n, , x) <body = b (int64 i, bool c, float[3] v)"
        " => (bool d, float[3] w, float[3] u) { d = Identity(c) w = Neg(v) u = Abs(v) }>",
        floats(3),
        "y z",
        n=np.int64(0),
    ),
    case("s = SplitToSequence<axis=2>(x) y = ConcatFromSequence<axis=0, new_axis=1>(s)"),
    case(
        "s = SequenceConstruct(x, w) t = SequenceInsert(s, w, i) u = SequenceErase(t)"
        " y = SequenceAt(u, i) z = SequenceLength(t)",
        outputs="y z",
        w=floats(3),
        i=np.int64(-2),
    ),
]
INTEGERS = [
    case("y = Div(x, w)", np.int32([-7, 7, -8, -(2**31)]), w=np.int32([2, -2, 4, 3])),
    case("y = Mod<fmod=1>(x, w)", np.int32([-7, 7, -8, -(2**31)]), w=np.int32([2, -2, 4, 3])),
    case("y = ReduceMean<keepdims=0>(x, a)", np.int32([[-3, -4], [3, 4], [-3, 4]]), a=ints(1)),
    case("y = Pow(x, w)", ints(3, -7, 2, 49, 7), w=np.float32([19, 11, -1, 0.5, 0.5])),
    case("y = Mul(x, x)", np.int8([-128, 11, 12, 127])),
    case("y = Sub(x, w)", np.uint8([0, 1, 255]), w=np.uint8(2)),
    case("y = Cast<to=3>(x)", np.int32([127, 128, -129, 1000])),
    case("h = Cast<to=10>(x) y = Cast<to=1>(h)", np.float32([2049, 2051, 7e4, -3e38, 65519])),
]


def recurrent(op, gates, attrs):
    return case(
        f'y, h = {op}<hidden_size=3, direction="bidirectional", {attrs}>(x, w, r, b, n, s)',
        floats(4, 3, 5),
        "y h",
        w=floats(2, 3 * gates, 5),
        r=floats(2, 3 * gates, 3) / 2,
        b=floats(2, 6 * gates),
        n=np.int32([4, 1, 2]),
        s=floats(2, 3, 3),
    )


RECURRENT = [
    recurrent("RNN", 1, 'activations=["LeakyRelu", "Softsign"], activation_alpha=[0.3]'),
    recurrent("GRU", 3, "linear_before_reset=0"),
    recurrent("GRU", 3, "linear_before_reset=1, clip=1.5"),
    recurrent("LSTM", 4, "clip=1.5"),
    recurrent("LSTM", 4, "input_forget=1"),
]
ODD_FLOATS = np.float32([1, np.nan, 3, np.inf, 2, -np.inf, np.nan])
CORNERS = [
    case("y, z = TopK<largest=0>(x, k)", ODD_FLOATS, "y z", k=ints(6)),
    case("y, z = TopK<largest=0>(x, k)", np.int32([2, -(2**31), 2, 0]), "y z", k=ints(3)),
    case("y = Sign(x)", ODD_FLOATS),
    case("y, z = SimplifiedLayerNormalization(x, g)", SEQUENCE, "y z", g=floats(9)),
    case("y = Pad(x, p)", floats(5), p=ints(3, -6)),
    case('y = Pad<mode="wrap">(x, p)', floats(5), p=ints(-2, 2)),
]
CASES = [*CORNERS, *OLD_OPSETS, *WINDOWS, *RESIZES, *MOVES, *INTEGERS, *RECURRENT]


@pytest.mark.parametrize("body, x, outputs, opset, weights", CASES)
def test_op(body, x, outputs, opset, weights):
    agrees(body, {"x": x}, outputs, opset=opset, weights=weights)


@pytest.mark.parametrize("body, x, outputs, opset, weights", [*MOVES, *INTEGERS])
def test_op_on_constants(body, x, outputs, opset, weights):
    message = build(body, {}, outputs, opset=opset, weights={"x": x, **weights})
    assert_same(load(message).predict({}), reference(message, {}))


def test_a_variance_does_not_cancel():
    x = np.float32([[[[40000, 40001, 40002, 40003]]]])
    model = load(build("y = MeanVarianceNormalization(x)", {"x": x}))
    np.testing.assert_allclose(model.predict(x), (x - 40001.5) / 1.25**0.5, rtol=1e-5)


@pytest.mark.parametrize(
    "mode, pads, expected", [("reflect", (-3, 3), [3, 2, 1, 0]), ("edge", (2, -5), [0])]
)
def test_padding_reads_what_a_crop_takes_away(mode, pads, expected):
    x = np.float32([0, 1, 2, 3])
    model = load(build(f'y = Pad<mode="{mode}">(x, p)', {"x": x}, weights={"p": ints(*pads)}))
    assert model.predict(x).tolist() == expected


GATES = {"w": floats(1, 6, 2), "r": floats(1, 6, 2)}


@pytest.mark.parametrize(
    "body, weights, message",
    [
        ("y = ReverseSequence(x, n)", {"n": ints(4, 1)}, "from 0 to 3, got 4"),
        ("y = GRU(x, w, r, , n)", {"n": np.int32([3, -1]), **GATES}, "from 0 to 3, got -1"),
        ("y, z = Split(x, n)", {"n": ints(1, 1, 1)}, "3 sizes, and there are 2 outputs"),
        ("y = Slice(x, n, n, a)", {"n": ints(0, 1), "a": ints(2, -1)}, "an axis twice"),
        (
            "y = com.microsoft.MultiHeadAttention<num_heads=1>(x, x, x, , , , k)",
            {"k": floats(3, 1, 1, 2)},
            "given together",
        ),
        ("a = Unsqueeze(x, n) y = DepthToSpace<blocksize=2>(a)", {"n": ints(0)}, "3 channels"),
        ("a = Unsqueeze(x, n) y = SpaceToDepth<blocksize=3>(a)", {"n": ints(0)}, "2 by 2 pixels"),
        ("y = Cast<to=8>(x)", {}, "unsupported ops: Cast of float32 to string"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(body, weights, message):
    inputs = {"x": floats(3, 2, 2)}
    with pytest.raises(gb.GLBackendError, match=message):
        load(build(body, inputs, weights=weights)).predict(inputs)
