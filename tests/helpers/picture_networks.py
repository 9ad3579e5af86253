"""Small functions of one RGB picture, with random weights, that stay near 0..1."""

import numpy as np
import onnx_graphs
from graphs import Graph

import glbackend as gb


def weights(*shape):
    """The same for the same shape, and scaled to keep a convolution's values in range."""
    values = np.random.default_rng(shape).normal(size=shape) / np.prod(shape[:-1] or 16) ** 0.5
    return values.astype(np.float32)


def conv(x, size, outputs, **options):
    return gb.conv2d(x, weights(size, size, x.shape[-1], outputs), **{"pad": "same", **options})


def enlarged(x, rows, columns, resize=gb.resize_nearest_neighbor, **options):
    return resize(x, (x.shape[1] * rows, x.shape[2] * columns), **options)


def upscaler(x):
    features = gb.relu(conv(x, 3, 6) + weights(6))
    return gb.depth_to_space(conv(features, 3, 4 * x.shape[3]), 2) * 0.3 + enlarged(x, 2, 2) * 0.7


def wide(x):
    """More channels than one pass can bind, with a residual and unaligned slices."""
    first = gb.leaky_relu(conv(x, 1, 67), 0.1)
    second = first[..., 2:7] + conv(gb.concat([x, first], 3), 1, 5)
    return gb.sigmoid(conv(gb.concat([first[..., ::-1], second], -1), 3, 3))


def kinds_of_convolution(x):
    x = gb.depthwise_conv2d(x, weights(3, 2, 3, 2), pad="same", dilations=(2, 3))
    x = gb.conv2d(gb.tanh(x), weights(2, 2, 3, 4), pad="same", groups=2)
    x = gb.batch_norm(x, weights(4), np.full(4, 0.5), weights(1, 4), 1.5)
    x = gb.conv2d_transpose(
        x, weights(4, 5, 5, 4), (1, x.shape[1] * 2, x.shape[2] * 3, 5), (2, 3), "same"
    )
    return gb.sigmoid(gb.matmul(x, weights(5, 3)) * 3)


def kinds_of_padding(x):
    margins = [(0, 0), (2, 0), (1, 1), (0, 0)]
    x = conv(gb.pad(gb.concat([x, gb.ones_like(x[..., :1])], 3), margins), 3, 4, pad="valid")
    x = conv(gb.mirror_pad(x, margins, "reflect"), 3, 3, pad="valid")
    x = conv(
        gb.mirror_pad(gb.pad(x, [(0, 0)] * 3 + [(1, 1)], 0.5), margins, "symmetric"),
        3,
        2,
        pad="valid",
    )
    for axis in (1, 2):
        x = gb.gather(x, np.pad(np.arange(x.shape[axis]), 2, "edge"), axis)
    return gb.sigmoid(conv(x, 5, 3, pad="valid") * 3)


def enlargements(x):
    smooth = enlarged(x, 2, 1, gb.resize_bilinear, half_pixel_centers=True)
    smooth = enlarged(gb.sigmoid(conv(smooth, 3, 3)), 2, 3, gb.resize_bilinear)
    return smooth * 0.6 + enlarged(x, 4, 3, half_pixel_centers=True) * 0.4


def cubic_enlargements(x):
    centred = enlarged(x, 2, 3, gb.resize_bicubic)
    return centred * 0.5 + enlarged(x, 2, 3, gb.resize_bicubic, half_pixel_centers=False) * 0.3


def large_shuffle(x):
    """Its pixels come from more textures than one pass can bind."""
    return gb.depth_to_space(gb.sigmoid(conv(x, 1, 75)), 5)


def channels_first(x):
    """As a network from ONNX arrives."""

    def convolved(x, size, outputs):
        return conv(x.transpose(0, 2, 3, 1), size, outputs).transpose(0, 3, 1, 2)

    x = x.transpose(0, 3, 1, 2)
    height, width = x.shape[2:]
    x = gb.prelu(convolved(x, 3, 5), weights(5).reshape(5, 1, 1))
    x = convolved(x, 1, 18).reshape(1, 2, 3, 3, height, width).transpose(0, 1, 4, 2, 5, 3)
    x = gb.tanh(x.reshape(1, 2, 3 * height, 3 * width))
    return gb.sigmoid(convolved(x, 3, 3)).transpose(0, 2, 3, 1)


def within_a_pixel(x):
    """No 8-bit value lies right on one of its steps."""
    red, green, blue = gb.unstack(x, 3)
    brightest = gb.stack([x.max(3), x.mean(3), (x * [0.2, 0.7, 0.1]).sum(3)], 3)
    mask = gb.where(red > green + 0.001, blue, (blue * 3.9).astype("int32") / 4)[..., None]
    return gb.add_n([brightest, gb.tile(mask, (1, 1, 1, 3)), gb.gather(x, [2, 2, 0], 3)]) / 3


def whole_numbers(x):
    """A shader holds integers and booleans as floats, which must stay whole."""
    counts, one_more = (x[..., :1] * 4.9).astype("int32") + 1, [(0, 0)] * 3 + [(0, 1)]
    powers = counts**2 % 3 + counts**-1
    padded = gb.pad(counts, one_more, 2.7) + gb.pad(counts > 2, one_more, 2).astype("int32")
    return gb.concat([powers, padded], 3) / 6


NETWORKS = (
    upscaler,
    wide,
    kinds_of_convolution,
    kinds_of_padding,
    enlargements,
    cubic_enlargements,
    large_shuffle,
    channels_first,
    within_a_pixel,
    whole_numbers,
)


def graph_model(folder, *sizes):
    """Fused kernels, and a dilated convolution as TensorFlow writes it. The sides must be even."""
    graph = Graph()
    x = graph.input("x", *sizes or (1, -1, -1, 3))
    same = {"strides": [1, 1, 1, 1], "padding": "SAME"}
    fused = {"fused_ops": ["BiasAdd", "Prelu"], "num_args": 2, **same}
    x = graph._FusedConv2D(x, weights(3, 3, 3, 5), weights(5), weights(1, 1, 5), **fused)
    x = graph.SpaceToBatchND(x, [2, 2], [[2, 2], [2, 2]])
    x = graph.Conv2D(x, weights(3, 3, 5, 6), strides=[1, 1, 1, 1], padding="VALID")
    x = graph.BatchToSpaceND(x, [2, 2], [[0, 0], [0, 0]])
    fused = {"fused_ops": ["BiasAdd", "Relu6"], "num_args": 1, **same}
    x = graph.FusedDepthwiseConv2dNative(x, weights(3, 3, 6, 2), np.full(12, 0.5), **fused)
    graph.DepthToSpace(x, block_size=2, name="y")
    return graph.write(folder)


def onnx_model():
    """Channels first, with each kind of padding, both pixel shuffles and three enlargements."""
    body = """
        padded = Pad <mode = "edge"> (x, margins)
        a = Conv (padded, first, bias)
        b = PRelu (a, slopes)
        mirrored = Pad <mode = "reflect"> (b, margins)
        c = Conv <group = 2> (mirrored, second)
        d = DepthToSpace <blocksize = 2, mode = "CRD"> (c)
        e = DepthToSpace <blocksize = 2, mode = "DCR"> (c)
        f = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 1]> (b, third)
        g = Resize <mode = "linear"> (x, , doubled)
        h = Resize <mode = "cubic"> (x, , doubled)
        i = Sum (d, e, f, g, h)
        y = Sigmoid (i)
    """
    constants = {
        "margins": np.array([0, 0, 1, 1, 0, 0, 1, 1]),
        "first": weights(3, 3, 3, 6).T,
        "bias": weights(6),
        "slopes": weights(6, 1, 1),
        "second": weights(3, 3, 3, 12).T,
        "third": weights(4, 4, 3, 6).T,
        "doubled": np.float32([1, 1, 2, 2]),
    }
    model = onnx_graphs.build(body, {"x": weights(1, 3, 8, 8)}, weights=constants)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 3
    return onnx_graphs.load(model)
