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


def across_channels(x):
    """Norms and a softmax, and channels that are assigned in place."""
    features = gb.layer_norm(conv(x, 3, 10), weights(10) + 1, weights(1, 10)[0])
    features = gb.rms_norm(features.at[..., 2:4].set(x[..., :2]).at[..., 7].set(0.5))
    shares = gb.softmax(conv(features, 1, 7) * 2)
    return shares[..., :3].at[..., 1].add(shares[..., 3:].prod(3) * 50) * 2


def patterns(x):
    """A constant that repeats across the picture, and a border that is not black."""
    stripes = (np.arange(x.shape[1])[:, None] % 2 + np.arange(x.shape[2]) % 3)[..., None] / 4
    return gb.pad(x[:, 1:-2, 3:] * (stripes[1:-2, 3:] + 0.2), [(0, 0), (1, 2), (3, 0), (0, 0)], 0.7)


def very_wide(x):
    """So many channels that even shelves leave too many textures, and sums go in parts."""
    return gb.sigmoid(conv(gb.tanh(conv(x, 1, 250)), 1, 3) * 3)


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
    across_channels,
    patterns,
    very_wide,
)


def u_net(x):
    """Any size will do, since the way up is cropped to fit."""
    low = gb.max_pool(conv(x, 3, 4, strides=2), 3, 2, "same")
    high = enlarged(conv(low, 3, 4), 4, 4, gb.resize_bilinear, half_pixel_centers=True)
    return conv(gb.concat([x, high[:, : x.shape[1], : x.shape[2]]], 3), 3, 3)


def padded_u_net(x):
    """Pools round down, and the way up is padded to fit."""
    low = conv(gb.avg_pool(gb.max_pool(conv(x, 3, 5), 2, 2, "valid"), 2, 2, "valid"), 3, 4)
    high = enlarged(low, 4, 4, gb.resize_bilinear, align_corners=True)
    gaps = [want - have for want, have in zip(x.shape[1:3], high.shape[1:3], strict=True)]
    if any(gaps):
        high = gb.pad(high, [(0, 0), *((gap // 2, gap - gap // 2) for gap in gaps), (0, 0)])
    return gb.sigmoid(conv(gb.concat([x, high], 3), 3, 3) * 3)


def resized_u_net(x):
    """The way up is resized to fit, or is a transposed convolution that is told its size."""
    half = gb.avg_pool(x, 3, 2, "same")
    low = conv(half, 4, 4, strides=(2, 3))
    up = gb.conv2d_transpose(low, weights(3, 4, 3, 4), half.shape, (2, 3), "same")
    size = x.shape[1:3]
    ways = [
        gb.resize_nearest_neighbor(up, size),
        gb.resize_bilinear(up, size, half_pixel_centers=True),
        gb.resize_bicubic(half, size),
    ]
    return gb.sigmoid(gb.add_n(ways) * 2 - 1)


def even_compact(x):
    """A compact upscaler that starts with a pixel unshuffle, and so takes only even sides."""
    features = gb.prelu(conv(gb.space_to_depth(x, 2), 3, 8), weights(8))
    return gb.depth_to_space(conv(features, 3, 48), 4) * 0.3 + enlarged(x, 2, 2) * 0.7


def to_multiples(function, multiple):
    """Mirror the picture out to a multiple, and crop the result to match."""

    def padded(x):
        _, rows, columns, _ = x.shape
        margins = [(0, 0), (0, -rows % multiple), (0, -columns % multiple), (0, 0)]
        y = function(x := gb.mirror_pad(x, margins, "reflect"))
        scale = y.shape[1] // x.shape[1]
        return y[:, : rows * scale, : columns * scale]

    return padded


def padded_compact(x):
    """It pads to a larger multiple than its strides show."""
    return to_multiples(even_compact, 8)(x)


def shrinking(x):
    return gb.avg_pool(conv(x, 4, 3, pad="valid")[:, 2:-1, 1::2], 3, (3, 1), "valid")


# What these do at the edges depends on the remainders of the picture's sides.
STRIDED_NETWORKS = (u_net, padded_u_net, resized_u_net, padded_compact, shrinking)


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
