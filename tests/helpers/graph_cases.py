"""One-node graphs. Arrays wrapped in `Fed` are inputs, and other values constants."""

from typing import NamedTuple

import numpy as np
from graphs import TYPES, Graph, narrow, shape

RANDOM = np.random.default_rng(0)


class Fed(NamedTuple):
    value: object


class Case:
    """Without `want`, the answer is real TF.js's. With it, TensorFlow's, where TF.js errs."""

    def __init__(self, op, *inputs, outputs=1, want=None, **attrs):
        self.op, self.inputs, self.outputs, self.want, self.attrs = op, inputs, outputs, want, attrs

    def build(self, feed=True):
        """With `feed="all"`, the settings are inputs of the model too."""
        graph, feeds = Graph(), {}

        def add(item):
            if isinstance(item, Case):
                return graph.add(item.op, *map(add, item.inputs), **item.attrs)
            if feed == "all" and not isinstance(item, Fed):
                item = Fed(item)
            if not isinstance(item, Fed) or not feed:
                return graph.constant(item.value if isinstance(item, Fed) else item)
            array = feeds[name := f"x{len(feeds)}"] = narrow(item.value)
            return graph.input(name, *array.shape, dtype=TYPES[array.dtype.kind])

        name = add(self)
        outputs = [graph.Identity(f"{name}:{port}") for port in range(self.outputs)]
        return graph, feeds, outputs


def normal(*size):
    return RANDOM.normal(size=size)


def x(*size):
    return Fed(normal(*size))


UNIT = Fed(RANDOM.uniform(0.1, 0.9, (2, 3)))
A, B = x(2, 3), x(3)
INTS, DIVISORS = Fed([[7, -7, 4], [0, 9, -1]]), Fed([2, 3, -4])
FLAGS, OTHER_FLAGS = Fed([[True, False, True], [False, False, True]]), Fed([True, False, False])
IMAGE, VOLUME, CUBE = x(2, 5, 6, 4), x(1, 4, 3, 5, 2), x(2, 3, 4)
FILTER, DEPTHWISE, BIAS = normal(3, 2, 4, 4), normal(3, 3, 4, 1), normal(4)
STATISTICS = (normal(4), normal(4), normal(4), RANDOM.uniform(1, 2, 4))
SAME = {"strides": [1, 2, 1, 1], "padding": "SAME", "dilations": [1, 1, 1, 1]}
POOL = {"ksize": [1, 2, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
POOL3D = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 1, 1, 2, 1], "padding": "VALID"}
BOXES = Fed([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 2, 1, 3], [0, 2.1, 1, 3.1], [5, 5, 6, 6.0]])
SCORES = Fed([0.9, 0.75, 0.6, 0.95, 0.2])
COMPLEX = Case("Complex", x(2, 8), x(2, 8))
SIGNAL = normal(2, 6)
ROWS = np.arange(6.0).reshape(3, 2)
FLOAT = {"element_dtype": "DT_FLOAT"}
LIST = Case("TensorListFromTensor", Fed(ROWS), [2], **FLOAT)
RESERVED = Case("TensorListReserve", [2], 3, **FLOAT)
NCHW = normal(1, 2, 2, 4)


def stacked(items, **attrs):
    return Case("TensorListStack", items, [2], **FLOAT, **attrs)


def fused(op, *inputs, ops, **attrs):
    return Case(op, *inputs, fused_ops=ops, num_args=len(inputs) - 2, **attrs)


def quantized(low, high, want, **attrs):
    values = Fed([-3, 0.1, 0.3, 1.4, 70])
    return Case("FakeQuantWithMinMaxVars", values, low, high, want=[want], **attrs)


def each(names, *inputs, **attrs):
    return [Case(name, *inputs, **attrs) for name in names.split()]


CASES = [
    *each("Abs Asinh Atan Ceil Cos Cosh Elu Erf Exp Expm1 Floor Neg Relu Relu6 Round Selu", A),
    *each("Sigmoid Sign Sin Sinh Softplus Square Tan Tanh OnesLike ZerosLike", A),
    *each("Acos Asin Atanh Log Log1p Reciprocal Rsqrt Sqrt", UNIT),
    *each("IsNan IsInf IsFinite", Fed([1.0, np.nan, -np.inf])),
    *each("Identity Snapshot StopGradient Shape Size Rank Softmax LogSoftmax", A),
    *each("Add AddV2 Sub Mul Div RealDiv Maximum Minimum SquaredDifference Atan2 Prelu", A, B),
    *each("Equal NotEqual Less LessEqual Greater GreaterEqual FloorDiv FloorMod", INTS, DIVISORS),
    *each("LogicalAnd LogicalOr", FLAGS, OTHER_FLAGS),
    Case("IdentityN", A, B, outputs=2),
    Case("ShapeN", A, B, outputs=2, want=[[2, 3], [3]]),
    *each("Select SelectV2", FLAGS, A, UNIT),
    Case("Select", Fed([True, False]), Fed(ROWS[:2]), Fed(-ROWS[:2]), want=[[[0.0, 1], [-2, -3]]]),
    Case("Acosh", Fed([1.5, 20.0])),
    Case("Pow", UNIT, B),
    Case("Mod", INTS, DIVISORS, want=[[[1, -1, 0], [0, 0, -1]]]),
    Case("Div", INTS, DIVISORS, want=[[[3, -2, -1], [0, 3, 0]]]),
    Case("DivNoNan", A, Fed([1.0, 0, 2])),
    Case("AddN", A, UNIT, A),
    Case("BiasAdd", A, B),
    Case("BiasAdd", Fed(NCHW), [1.0, 2], data_format="NCHW", want=[NCHW + [[[1]], [[2]]]]),  # noqa: RUF005
    Case("BitwiseAnd", Fed([6, 3]), Fed([5, 9]), want=[[4, 1]]),
    Case("LogicalNot", FLAGS),
    Case("LeakyRelu", A, alpha=0.3),
    Case("ClipByValue", A, -0.5, 0.25),
    quantized(-0.1, 63.65, want=[0, 0, 0.25, 1.5, 63.75]),
    quantized(-0.125, 63.625, want=[-0.25, 0, 0.25, 1.5, 63.5]),
    quantized(-0.1, 63.4, narrow_range=True, want=[0, 0, 0.25, 1.5, 63.5]),
    quantized(0.5, 2.0, num_bits=2, want=[0, 0, 0.5, 1.5, 1.5]),
    quantized(0.0, 0.0, want=[0.0] * 5),
    Case("Print", A, B, message="b is "),
    Case("Cast", Fed([1.7, -1.7]), SrcT="DT_FLOAT", DstT="DT_INT64"),
    Case("Cast", INTS, SrcT="DT_UINT8", DstT="DT_DOUBLE"),
    Case("Cast", INTS, DstT="DT_BOOL"),
    # Reductions and searches.
    *each("Max Min Mean Sum Prod EuclideanNorm", CUBE, [0, -1], keep_dims=True),
    *each("All Any", FLAGS, 0),
    *each("ArgMax ArgMin", CUBE, 1),
    *each("Cumsum Cumprod", A, 1, exclusive=True, reverse=True),
    Case("Sum", Fed(ROWS), np.zeros(0, int), want=[ROWS]),
    Case("Mean", INTS, 1, want=[[1, 2]]),
    Case("Bincount", Fed([1, 3, 1]), 5, Fed([0.5, 1, 2])),
    Case("DenseBincount", Fed([[1, 3, 1], [0, 0, 2]]), 4, np.zeros(0, int), binary_output=True),
    Case("TopKV2", CUBE, 2, sorted=True, outputs=2),
    *each("LowerBound UpperBound", Fed([[1.0, 2, 2, 5]]), Fed([[2.0, 6, 0]])),
    Case("Unique", Fed([3, 1, 3, 2]), outputs=2),
    Case("UniqueV2", Fed([[1, 2], [0, 1], [1, 2]]), 0, outputs=2),
    Case("Where", FLAGS),
    Case("ListDiff", Fed([1, 2, 3, 4]), Fed([3, 1]), outputs=2),
    # Shapes and slices.
    Case("Reshape", CUBE, [-1, 6]),
    Case("EnsureShape", Fed(ROWS), shape=shape(-1, 2), want=[ROWS]),
    Case("ExpandDims", A, -1),
    Case("Squeeze", x(1, 2, 1), squeeze_dims=[2]),
    Case("Squeeze", x(1, 2, 1), squeeze_dims=[]),
    Case("Transpose", CUBE, [2, 0, 1]),
    Case("BroadcastTo", B, [2, 3]),
    Case("BroadcastArgs", Fed([2, 1]), Fed([3])),
    Case("Tile", A, [2, 2]),
    Case("ConcatV2", A, UNIT, 1, N=2),
    Case("Concat", 0, A, UNIT, N=2),
    Case("Pack", A, UNIT, axis=1),
    Case("Unpack", A, axis=1, num=3, outputs=3),
    Case("Split", 2, CUBE, num_split=2, outputs=2),
    Case("SplitV", CUBE, [1, 2], 1, outputs=2),
    Case("SplitV", CUBE, [1, -1], 2, outputs=2),
    Case("Slice", CUBE, [1, 0, 1], [1, -1, 2]),
    Case(
        "StridedSlice",
        CUBE,
        [1, 0, 3],
        [2, 0, 0],
        [1, 1, -2],
        end_mask=2,
        shrink_axis_mask=1,
        want=[CUBE.value[1, :, 3:0:-2]],
    ),
    Case("StridedSlice", CUBE, [0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsis_mask=2, new_axis_mask=1),
    Case("StridedSlice", B, [-1], [0], [1], shrink_axis_mask=1),
    Case("Reverse", A, [False, True]),
    Case("ReverseV2", CUBE, [0, 2]),
    Case("Gather", CUBE, Fed([1, 1, 0])),
    Case("GatherV2", CUBE, Fed([[2, 0], [1, 1]]), 1),
    Case("GatherV2", CUBE, Fed([[2, 0], [1, 1]]), 1, batch_dims=1),
    Case("GatherNd", CUBE, Fed([[1, 2], [0, 0]])),
    Case("ScatterNd", Fed([[2], [0]]), A, [4, 3]),
    Case("TensorScatterUpdate", A, Fed([[1, 2]]), Fed([9.0])),
    Case("Pad", A, [[1, 0], [0, 2]]),
    Case("PadV2", A, [[1, 0], [0, 2]], 7.0),
    Case("MirrorPad", A, [[1, 0], [1, 2]], mode="REFLECT"),
    Case("SpaceToBatchND", IMAGE, [2, 2], [[1, 0], [0, 0]]),
    Case("BatchToSpaceND", x(4, 2, 2, 1), [2, 2], [[1, 0], [0, 0]]),
    Case("DepthToSpace", IMAGE, block_size=2, data_format="NHWC"),
    # Creation.
    Case("Fill", Fed([2, 3]), 1.5, T="DT_FLOAT"),
    Case("Fill", [20, 30], Fed(2), T="DT_INT32"),
    *each("Ones Zeros", Fed([2, 3]), T="DT_INT32"),
    Case("LinSpace", Fed(1.0), 3.0, 5),
    Case("Range", Fed(9), 0, -2, Tidx="DT_INT32"),
    Case("Range", Fed(0.5), 2.0, 0.25, Tidx="DT_FLOAT"),
    Case("OneHot", Fed([2, 0, 5]), 3, 4.0, -1.0, T="DT_FLOAT"),
    Case("OneHot", Fed([2, 0]), 3, 1, 0, axis=0, want=[[[0, 1], [0, 0], [1, 0]]]),
    # Products, convolutions and pools.
    Case("MatMul", A, UNIT, transpose_a=True),
    *each("BatchMatMul BatchMatMulV2", CUBE, x(2, 5, 4), adj_y=True),
    Case("Einsum", A, CUBE, equation="ab,abc->ca"),
    Case("MatrixBandPart", CUBE, 1, 0, want=[np.tril(np.triu(CUBE.value, -1))]),
    fused("_FusedMatMul", A, normal(3, 4), BIAS, ops=["BiasAdd", "Sigmoid"]),
    fused("_FusedMatMul", A, normal(3, 4), BIAS, ops=["BiasAdd", "LeakyRelu"], leakyrelu_alpha=0.4),
    Case("Conv1D", CUBE, normal(2, 4, 3), stride=2, padding="SAME"),
    Case("Conv2D", IMAGE, FILTER, **SAME),
    Case("Conv2D", IMAGE, FILTER, strides=[1] * 4, padding="VALID", dilations=[1, 2, 2, 1]),
    Case(
        "Conv2D",
        IMAGE,
        FILTER,
        **SAME | {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]},
    ),
    fused("_FusedConv2D", IMAGE, FILTER, BIAS, ops=["BiasAdd", "Elu"], **SAME),
    fused("_FusedConv2D", IMAGE, FILTER, BIAS, normal(1, 1, 4), ops=["BiasAdd", "Prelu"], **SAME),
    fused("FusedDepthwiseConv2dNative", IMAGE, DEPTHWISE, BIAS, ops=["BiasAdd", "Relu6"], **SAME),
    fused("FusedDepthwiseConv2dNative", IMAGE, DEPTHWISE, ops=["NoOp", "Relu"], **SAME),
    *each("DepthwiseConv2d DepthwiseConv2dNative", IMAGE, normal(2, 2, 4, 2), **SAME),
    Case("Conv2DBackpropInput", [2, 10, 6, 4], FILTER, IMAGE, **SAME),
    Case("Conv3D", VOLUME, normal(2, 2, 2, 2, 3), **POOL3D, dilations=[1] * 5, data_format="NDHWC"),
    Case("Dilation2D", IMAGE, normal(2, 2, 4), strides=[1] * 4, rates=[1, 2, 1, 1], padding="SAME"),
    *each("MaxPool AvgPool", IMAGE, **POOL),
    *each("MaxPool3D AvgPool3D", VOLUME, **POOL3D),
    Case("MaxPoolWithArgmax", IMAGE, **POOL, include_batch_in_index=True, outputs=2),
    Case(
        "MaxPool",
        Fed(NCHW),
        **{"ksize": [1, 1, 2, 2], "strides": [1, 1, 2, 2], "padding": "VALID"},
        data_format="NCHW",
        want=[NCHW.reshape(1, 2, 1, 2, 2, 2).max((3, 5))],
    ),
    *each("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", IMAGE, *STATISTICS, epsilon=0.01),
    Case(
        "FusedBatchNormV3",
        *(Fed([[[[1.0], [3.0]]]]), [2.0], [10.0], np.zeros(0), np.zeros(0)),
        epsilon=0.0,
        want=[[[[[8.0], [12.0]]]]],
    ),
    Case("LRN", IMAGE, depth_radius=1, bias=2.0, alpha=0.5, beta=0.75),
    # Pictures.
    *each("ResizeBilinear ResizeNearestNeighbor", IMAGE, [7, 5], half_pixel_centers=True),
    Case("CropAndResize", IMAGE, Fed([[0.1, 0.2, 0.9, 1.2]]), Fed([1]), [3, 2], method="bilinear"),
    Case(
        "ImageProjectiveTransformV3",
        *(x(1, 5, 6, 4), Fed([[1, 0.2, -1, 0.1, 0.9, 0.3, 0, 0]]), [4, 4], 0.5),
        interpolation="BILINEAR",
        fill_mode="CONSTANT",
    ),
    Case("NonMaxSuppressionV2", BOXES, SCORES, 4, 0.5),
    Case("NonMaxSuppressionV3", BOXES, SCORES, 4, 0.5, 0.3),
    Case("NonMaxSuppressionV4", BOXES, SCORES, 4, 0.5, 0.3, pad_to_max_output_size=True, outputs=2),
    Case("NonMaxSuppressionV5", BOXES, SCORES, 4, 1.0, 0.1, 0.5, outputs=2),
    Case(
        "NonMaxSuppressionV5",
        *(BOXES, SCORES, 3, 0.5, 0.3, 0.0),
        pad_to_max_output_size=True,
        outputs=3,
        want=[[3, 0, 0], [0.95, 0.9, 0], 2],
    ),
    # Complex numbers.
    Case("ComplexAbs", COMPLEX),
    Case("Real", Case("FFT", COMPLEX)),
    Case("Imag", Case("IFFT", COMPLEX)),
    Case("RFFT", Fed(SIGNAL), [8], want=[np.fft.rfft(SIGNAL, 8).astype(np.complex64)]),
    Case("IRFFT", Case("RFFT", Fed(SIGNAL), [6]), [6], want=[SIGNAL]),
    # Sparse and ragged.
    Case("SparseToDense", Fed([[0, 1], [1, 2]]), [2, 3], Fed([4.0, 5]), -1.0),
    Case("SparseFillEmptyRows", Fed([[0, 1], [2, 0]]), Fed([4.0, 5]), [3, 2], 9.0, outputs=4),
    Case("SparseReshape", Fed([[0, 1], [1, 2]]), [2, 3], [3, -1], outputs=2),
    *each("SparseSegmentSum SparseSegmentMean", Fed(ROWS), Fed([0, 2, 1]), Fed([0, 0, 1])),
    Case("RaggedRange", Fed([0, 5]), Fed([3, 7]), 1, outputs=2, want=[[0, 3, 5], [0, 1, 2, 5, 6]]),
    Case(
        "RaggedGather",
        *(Fed([0, 1, 3]), Fed([4.0, 5, 6]), Fed([1, 0])),
        OUTPUT_RAGGED_RANK=1,
        want=[[0, 2, 3], [5.0, 6, 4]],
        outputs=2,
    ),
    Case(
        "RaggedTensorToTensor",
        *([2, 3], Fed([4.0, 5, 6]), 0.0, Fed([0, 1, 3])),
        row_partition_types=["ROW_SPLITS"],
        want=[[[4.0, 0, 0], [5, 6, 0]]],
    ),
    # Lists.
    stacked(Case("TensorListSetItem", LIST, 1, x(2))),
    stacked(
        Case("TensorListSetItem", RESERVED, 1, Fed([1.0, 2])), want=[[[0.0, 0], [1, 2], [0, 0]]]
    ),
    stacked(Case("TensorListPushBack", Case("EmptyTensorList", [2], -1, **FLOAT), x(2))),
    stacked(Case("TensorListResize", LIST, 2)),
    stacked(Case("TensorListScatter", Fed(ROWS), [2, 0, 1], [2], **FLOAT)),
    stacked(Case("TensorListScatterV2", Fed(ROWS), [2, 0, 1], [2], 3, **FLOAT)),
    stacked(Case("TensorListPopBack", LIST, [2], **FLOAT), want=[ROWS[:2]]),
    Case("TensorListGetItem", LIST, Fed(2), [2], **FLOAT),
    Case("TensorListGather", LIST, [2, 0], [2], **FLOAT),
    Case("TensorListLength", LIST),
    *each(
        "TensorListConcat TensorListConcatV2",
        Case("TensorListSplit", Fed(ROWS), [-1, 2], [1, 2], **FLOAT),
        outputs=2,
        want=[ROWS, [1, 2]],
    ),
]
