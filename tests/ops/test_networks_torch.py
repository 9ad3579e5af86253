"""The network ops against PyTorch, in value and gradient."""

import importlib
from functools import partial

import numpy as np
import pytest
from pytorch import assert_matches_torch

import glbackend as gb

pytestmark = pytest.mark.ci("torch")


@pytest.fixture
def torch():
    return importlib.import_module("torch")


@pytest.fixture
def functional():
    return importlib.import_module("torch.nn.functional")


def channels_first(function):
    return lambda x, *rest: function(x.movedim(-1, 1), *rest).movedim(1, -1)


def test_activations(functional):
    x = np.linspace(-12, 12, 301)
    assert_matches_torch(gb.gelu, functional.gelu, x)
    tanh = partial(functional.gelu, approximate="tanh")
    assert_matches_torch(partial(gb.gelu, approximate=True), tanh, x)
    assert_matches_torch(gb.silu, functional.silu, x)


@pytest.mark.parametrize("mean", [0, 1e4])
@pytest.mark.parametrize("depth", [6, 768])
def test_normalisations(functional, rng, depth, mean):
    x, (scale, offset) = rng.normal(mean, 1, (2, 3, 5, depth)), rng.normal(size=(2, depth))
    layer = lambda x, *affine: functional.layer_norm(x, [depth], *affine)  # noqa: E731
    assert_matches_torch(gb.layer_norm, layer, x, scale, offset)
    assert_matches_torch(gb.layer_norm, layer, x)
    assert_matches_torch(
        gb.rms_norm, lambda x, scale: functional.rms_norm(x, [depth], scale, 1e-5), x, scale
    )
    assert_matches_torch(
        lambda x, *affine: gb.group_norm(x, 3, *affine),
        channels_first(lambda x, *affine: functional.group_norm(x, 3, *affine)),
        *(x, scale, offset),
    )
    assert_matches_torch(
        lambda x, scale, offset: gb.batch_norm_training(x, offset, scale, 1e-5)[0],
        channels_first(lambda x, *affine: functional.batch_norm(x, None, None, *affine, True)),
        *(x, scale, offset),
    )


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("rank", "groups", "inputs", "outputs", "stride", "pad", "dilation"),
    [
        (1, 4, 3, 2, 2, 1, 1),
        (1, 3, 1, 2, 1, 2, 2),
        (2, 2, 8, 4, 1, 1, 1),
        (2, 3, 5, 7, 2, 0, 2),
        (2, 2, 2, 1, 4, 3, 1),
        (2, 5, 1, 3, 2, 1, 1),
        (3, 2, 3, 2, 2, 1, 1),
        (3, 3, 1, 1, 1, 1, 2),
    ],
)
def test_grouped_convolution(
    functional, rng, rank, groups, inputs, outputs, stride, pad, dilation, transposed
):
    x = rng.normal(size=(2, *(9, 8, 7)[:rank], groups * inputs))
    filters = rng.normal(size=(*(3, 2, 3)[:rank], inputs, groups * outputs))
    as_torch = (rank + 1, rank, *range(rank))
    options = {"stride": stride, "padding": pad, "dilation": dilation, "groups": groups}

    def ours(x, filters):
        layout = "N" + "DHW"[-rank:] + "C"
        return getattr(gb, f"conv{rank}d")(x, filters, stride, pad, layout, dilation, groups=groups)

    if not transposed:
        theirs = getattr(functional, f"conv{rank}d")
        twin = channels_first(lambda x, filters: theirs(x, filters.permute(as_torch), **options))
        assert_matches_torch(ours, twin, x, filters)
        return
    y = ours(x, filters).numpy()
    extra = [
        (size + 2 * pad - dilation * (taps - 1) - 1) % stride
        for size, taps in zip(x.shape[1:-1], filters.shape, strict=False)
    ]

    def reverse(y, filters):
        if rank == 1:  # there is no conv1d_transpose, but it is the gradient
            return gb.vjp(lambda x: ours(x, filters), x)[1](y)[0]
        transpose = getattr(gb, f"conv{rank}d_transpose")
        return transpose(y, filters, x.shape, stride, pad, dilations=dilation, groups=groups)

    theirs = partial(getattr(functional, f"conv_transpose{rank}d"), output_padding=extra, **options)
    twin = channels_first(lambda y, filters: theirs(y, filters.permute(as_torch)))
    assert_matches_torch(reverse, twin, y, filters)


@pytest.fixture(params=["whole", "in blocks"])
def blocks(request, monkeypatch):
    if request.param == "in blocks":
        module = importlib.import_module("glbackend.ops.attention")
        monkeypatch.setattr(module, "_MOST_SCORES", 1)
        monkeypatch.setattr(module, "_FEWEST_ROWS", 3)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("queries", "keys", "heads"), [(7, 7, 4), (5, 9, 1), (8, 5, 2)])
def test_attention(functional, rng, blocks, queries, keys, heads, causal):
    q, k = rng.normal(size=(2, 4, queries, 8)), rng.normal(size=(2, heads, keys, 8))
    theirs = partial(functional.scaled_dot_product_attention, is_causal=causal, enable_gqa=True)
    v = rng.normal(size=(2, heads, keys, 3))
    assert_matches_torch(partial(gb.attention, causal=causal), theirs, q, k, v)


@pytest.mark.parametrize("shape", [(7, 5), (2, 1, 1, 5), (2, 4, 7, 5)])
def test_masked_attention(torch, functional, rng, blocks, shape):
    q, (k, v) = rng.normal(size=(2, 4, 7, 8)), rng.normal(size=(2, 2, 2, 5, 8))
    mask = rng.random(shape) < 0.6
    mask[0] = False  # these queries see nothing
    theirs = partial(functional.scaled_dot_product_attention, scale=0.7, enable_gqa=True)
    ours = partial(gb.attention, scale=0.7)
    assert_matches_torch(
        partial(ours, mask=mask), partial(theirs, attn_mask=torch.tensor(mask)), q, k, v
    )
    assert_matches_torch(ours, theirs, q, k, v, np.where(mask, rng.normal(size=shape), -np.inf))
    both = torch.tensor(mask & np.tri(7, 5, dtype=bool))
    assert_matches_torch(
        partial(ours, mask=mask, causal=True), partial(theirs, attn_mask=both), q, k, v
    )


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "size"),
    [
        ("bilinear", (5, 9)),
        ("bilinear", (1, 4)),
        ("bilinear", (3, 4, 5)),
        ("nearest", (5, 9)),
        ("nearest", (3, 4, 5)),
        ("bicubic", (5, 9)),
        ("bicubic", (1, 2)),
    ],
)
def test_grid_sample(functional, rng, mode, size, padding_mode, align_corners):
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    grid = rng.normal(0, 1.5, (2, *(6, 7, 2)[: len(size)], len(size)))
    grid[0, 0] = np.round(grid[0, 0].clip(-1, 1) * 4) / 4  # on pixels, edges and ties
    theirs = channels_first(partial(functional.grid_sample, **options))
    images = rng.normal(size=(2, *size, 3))
    assert_matches_torch(partial(gb.grid_sample, **options), theirs, images, grid)


@pytest.mark.parametrize("size", [(23, 4), (1, 13), (3, 1)])
@pytest.mark.parametrize(
    ("ours", "options"),
    [
        (gb.resize_bicubic, {"mode": "bicubic"}),
        (
            partial(gb.resize_bicubic, align_corners=True),
            {"mode": "bicubic", "align_corners": True},
        ),
        (partial(gb.resize_bicubic, convention="pillow"), {"mode": "bicubic", "antialias": True}),
        (gb.resize_area, {"mode": "area"}),
    ],
)
def test_resizing(functional, rng, ours, options, size):
    theirs = channels_first(partial(functional.interpolate, size=size, **options))
    assert_matches_torch(partial(ours, size=size), theirs, rng.normal(size=(2, 10, 13, 3)))


@pytest.mark.parametrize("smoothing", [0, 0.2])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("ignored", [-100, 2])
def test_cross_entropy(torch, functional, rng, ignored, reduction, smoothing):
    labels = np.array([[0, ignored, 6], [ignored, 3, 3]])
    options = {"ignore_index": ignored, "reduction": reduction, "label_smoothing": smoothing}
    assert_matches_torch(
        partial(gb.sparse_softmax_cross_entropy, labels, **options),
        lambda x: functional.cross_entropy(x.movedim(-1, 1), torch.tensor(labels), **options),
        rng.normal(0, 3, (2, 3, 7)),
    )
