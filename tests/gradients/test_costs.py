"""No gradient costs more, in order of growth, than its forward pass and its result need."""

import math

import pytest
from costs import blank, cost_of

import glbackend as gb
from glbackend.common.trees import flatten, tree_map


def ids(*shape):
    return blank(*shape, dtype="int32")


def looped(read):
    return lambda x: [read(x, i) for i in range(len(x))]


def windowed(op, size, *others):
    return lambda x: op(x, size, *others)


# For a size n: a function, and the shapes of its arguments.
CASES = {
    "shared right factor": lambda n: (gb.matmul, (n, 1, 4 * n), (4 * n, 4 * n)),
    "shared left factor": lambda n: (gb.matmul, (4 * n, 4 * n), (n, 4 * n, 4)),
    "shared transposed factor": lambda n: (
        lambda a, b: gb.matmul(a, b, True, True),
        (n, 4 * n, 2),
        (1, 4 * n, 4 * n),
    ),
    "batches that cross": lambda n: (gb.matmul, (n, 1, 8, 4 * n), (1, n, 4 * n, 8)),
    "vector times batch": lambda n: (gb.matmul, (4 * n,), (n, 4 * n, 8)),
    "fused shared factor": lambda n: (
        lambda a, b, bias: gb.fused_matmul(a, b, bias=bias, activation="relu6"),
        (n, 1, 4 * n),
        (4 * n, 4 * n),
        (4 * n,),
    ),
    "einsum that broadcasts": lambda n: (
        lambda a, b: gb.einsum("...ij,...jk", a, b),
        (n, 1, 2, 4 * n),
        (1, n, 4 * n, 2),
    ),
    "einsum of a ring": lambda n: (
        lambda *xs: gb.einsum("ab,bc,cd,da->", *xs),
        *[(n, n)] * 4,
    ),
    "einsum of a diagonal": lambda n: (lambda a, b: gb.einsum("ii,ij->j", a, b), (n, n), (n, n)),
    "iteration": lambda n: (list, (n, 256)),
    "rows": lambda n: (looped(lambda x, i: x[i]), (n, 256)),
    "columns": lambda n: (looped(lambda x, i: x[:, i]), (n, n, 4)),
    "elements": lambda n: (looped(lambda x, i: x[i, -i]), (n, n)),
    "windows": lambda n: (looped(lambda x, i: x[i : i + 3]), (n, 256)),
    "slices": lambda n: (looped(lambda x, i: gb.slice(x, [i], [1])), (n, 256)),
    "rows of reshapes": lambda n: (looped(lambda x, i: x.reshape(-1, 128)[2 * i]), (n, 256)),
    "tensor indices": lambda n: (looped(lambda x, i: x[ids()]), (n, 256)),
    "gathers": lambda n: (looped(lambda x, i: gb.gather(x, ids(2))), (n, 256)),
    "batched gathers": lambda n: (looped(lambda x, i: gb.gather(x, ids(n, 1), 1, 1)), (n, n)),
    "gather_nds": lambda n: (looped(lambda x, i: gb.gather_nd(x, ids(1, 2))), (n, 2, 256)),
    "dynamic slices": lambda n: (looped(lambda x, i: gb.dynamic_slice(x, ids(2), (1, 8))), (n, n)),
    "unstack": lambda n: (gb.unstack, (n, 256)),
    "one of a split": lambda n: (lambda x: gb.split(x, n)[0], (n, 256)),
    "concat": lambda n: (lambda *xs: gb.concat(xs), *[(3, 64)] * n),
    "stack": lambda n: (lambda *xs: gb.stack(xs, -1), *[(64,)] * n),
    "add_n": lambda n: (lambda *xs: gb.add_n(xs), *[(64,)] * n),
    "embedding": lambda n: (lambda x: gb.gather(x, ids(n, n)), (n * n, 64)),
    "max pool": lambda n: (windowed(gb.max_pool, n, 1, "same"), (1, 2 * n, 2 * n, 4)),
    "strided max pool": lambda n: (windowed(gb.max_pool, n, (n, 1)), (1, 8 * n, 8 * n, 3)),
    "max pool 3D": lambda n: (windowed(gb.max_pool3d, n // 4, 1, "same"), (1, n, n, n, 1)),
    "global max pool": lambda n: (windowed(gb.max_pool, n), (2, n, n, 4)),
    "dilated max pool": lambda n: (windowed(gb.pool, n // 2, "max", "same", 2), (1, n, n, 4)),
    "max pool with argmax": lambda n: (
        lambda x: gb.max_pool_with_argmax(x, n, 1, "same")[0],
        (1, n, n, 4),
    ),
    "avg pool": lambda n: (windowed(gb.avg_pool, n, 1, "same"), (1, 2 * n, 2 * n, 4)),
    "avg pool 3D": lambda n: (windowed(gb.avg_pool3d, n // 4, 1, "same"), (1, n, n, n, 1)),
    "dilation": lambda n: (gb.dilation2d, (1, n, n, 4), (n // 4, n // 4, 4)),
    "sparse dilation": lambda n: (
        lambda x, w: gb.dilation2d(x, w, 2, "same", n),
        (1, 4 * n, 4 * n, 4),
        (2, 2, 4),
    ),
    "lrn": lambda n: (windowed(gb.local_response_normalization, n), (1, 4, 4, 4 * n)),
    "bilinear up": lambda n: (windowed(gb.resize_bilinear, (4 * n, 4 * n)), (1, 4, 4, 3)),
    "bilinear down": lambda n: (windowed(gb.resize_bilinear, (4, 4)), (1, n, n, 3)),
    "bilinear across": lambda n: (windowed(gb.resize_bilinear, (2, n * n)), (1, n * n, 2, 4)),
    "nearest up": lambda n: (windowed(gb.resize_nearest_neighbor, (4 * n, 4 * n)), (1, 4, 4, 3)),
    "nearest across": lambda n: (
        windowed(gb.resize_nearest_neighbor, (n * n, 2)),
        (1, 2, n * n, 4),
    ),
    "bicubic across": lambda n: (windowed(gb.resize_bicubic, (2, n * n)), (1, n * n, 2, 4)),
    "area across": lambda n: (windowed(gb.resize_area, (n * n, 2)), (1, 2, n * n, 4)),
    "grid sample": lambda n: (gb.grid_sample, (1, n, n, 4), (1, n, n, 2)),
    "transform": lambda n: (lambda x: gb.transform(x, blank(1, 8), "bilinear"), (1, n, n, 4)),
    "many small crops": lambda n: (
        lambda x: gb.crop_and_resize(x, blank(n, 4), ids(n), (4, 4)),
        (1, n, n, 4),
    ),
    "patches": lambda n: (lambda x, w: gb.conv2d(x, w, n), (1, 4 * n, 4 * n, 4), (n, n, 4, 4)),
    "sparse convolution": lambda n: (
        lambda x, w: gb.conv2d(x, w, 1, "same", dilations=n),
        (1, 4 * n, 4 * n, 4),
        (3, 3, 4, 4),
    ),
    "global convolution": lambda n: (gb.conv2d, (2, n, n, 4), (n, n, 4, 8)),
    "global depthwise": lambda n: (gb.depthwise_conv2d, (2, n, n, 4), (n, n, 4, 1)),
    "filter as wide as the input": lambda n: (gb.conv2d, (2, n, n, 4), (3, n, 4, 8)),
    "template": lambda n: (gb.conv2d, (2, n + 2, n + 2, 4), (n, n, 4, 8)),
    "depthwise template": lambda n: (gb.depthwise_conv2d, (2, n + 2, n + 2, 4), (n, n, 4, 1)),
    "depthwise patches": lambda n: (
        lambda x, w: gb.depthwise_conv2d(x, w, n),
        (1, 4 * n, 4 * n, 4),
        (n, n, 4, 1),
    ),
    "tile": lambda n: (windowed(gb.tile, (n, n)), (3, 5)),
    "broadcast": lambda n: (gb.mul, (n, 1), (n,)),
    "strided slice": lambda n: (lambda x: x[:: n - 1, :: 1 - n], (n, n)),
    "mirror pad": lambda n: (windowed(gb.mirror_pad, [(n - 1, n - 1)] * 2, "reflect"), (n, n)),
    "diag": lambda n: (gb.diag, (n,)),
    "prod": lambda n: (gb.prod, (n, n, 4)),
    "max": lambda n: (gb.max, (n, n)),
    "cumsum": lambda n: (gb.cumsum, (n * n,)),
    "cumprod": lambda n: (gb.cumprod, (n * n,)),
    "softmax": lambda n: (gb.softmax, (n * n,)),
    "layer norm": lambda n: (gb.layer_norm, (n, n), (n,), (n,)),
    "attention with shared keys": lambda n: (gb.attention, (n, 2, 8), (1, n, 8), (1, n, 8)),
    "fft": lambda n: (gb.rfft, (n * n + 1,)),
    "topk": lambda n: (lambda x: gb.topk(x, n)[0], (n, n)),
    "segment sum": lambda n: (lambda x: gb.unsorted_segment_sum(x, ids(n * n), n * n), (n * n, 4)),
    "scatter": lambda n: (lambda x: gb.scatter_nd(ids(n * n, 2), x, (n, n)), (n * n,)),
    "scatter update": lambda n: (
        lambda x, updates: gb.tensor_scatter_update(x, ids(n * n, 2), updates),
        (n, n),
        (n * n,),
    ),
    "bincount": lambda n: (lambda x: gb.dense_bincount(ids(n, n), x, n), (n, n)),
}


def excess(function, *shapes):
    """The gradient's work, and its largest tensor, as multiples of what it may need."""
    arguments = [blank(*shape) for shape in shapes]
    (result, pullback), forward = cost_of(gb.vjp, function, *arguments)
    _, backward = cost_of(pullback, tree_map(lambda y: blank(*y.shape), result))
    elements = sum(map(math.prod, shapes)) + sum(y.size for y in flatten(result)[0])
    return backward.work / (forward.work + elements), backward.largest / (
        forward.largest + elements
    )


@pytest.mark.parametrize("name", CASES)
def test_a_gradient_grows_in_step_with_its_forward_pass(name):
    """An extra factor of n would show as 8. A sort's logarithm is allowed."""
    (small_work, small_memory), (work, memory) = (excess(*CASES[name](n)) for n in (64, 512))
    assert work <= 2.5 * small_work
    assert memory <= max(2.5 * small_memory, 2)


def test_a_shared_weight_is_not_copied_for_each_batch_item():
    gradient = gb.grad(lambda w, x: gb.sum(x @ w))
    _, cost = cost_of(gradient, blank(768, 768), blank(512, 4, 768))
    assert cost.largest <= 2 * 512 * 4 * 768
