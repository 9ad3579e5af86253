"""What the network ops cost and refuse. test_networks_torch.py has their values."""

import numpy as np
import pytest
from PIL import Image
from support import run_script

import glbackend as gb


@pytest.mark.parametrize("depth", [7, 768, 30_000])
def test_layer_norm_takes_two_passes(rng, depth):
    x, vector = gb.tensor(rng.normal(size=(3, depth))), gb.ones(depth)
    with gb.profile() as profile:
        gb.layer_norm(x, vector, vector)
    assert profile.passes == 2


def test_jit_fuses_what_follows_a_layer_norm(rng):
    x = gb.tensor(rng.normal(size=(3, 8)))
    block = gb.jit(lambda x: gb.gelu(gb.layer_norm(x)) + x)
    block(x)
    with gb.profile() as profile:
        block(x)
    assert profile.passes == 2


def test_layer_norm_broadcasts_its_parameters(rng):
    x, scale = rng.normal(size=(2, 3, 8)), rng.normal(size=(2, 1, 8))
    want = gb.layer_norm(x).numpy() * scale + 1
    np.testing.assert_allclose(gb.layer_norm(x, scale, 1).numpy(), want, atol=1e-5)


def test_batch_norm_training_returns_the_batchs_statistics(rng):
    x = rng.normal(3, 2, (4, 3, 5))
    y, mean, variance = gb.batch_norm_training(x, [1, 2, 3], axis=1)
    np.testing.assert_allclose(mean.numpy(), x.mean((0, 2)), rtol=1e-5)
    np.testing.assert_allclose(variance.numpy(), x.var((0, 2)), rtol=1e-5)
    np.testing.assert_allclose(y.numpy().mean((0, 2)), [1, 2, 3], rtol=1e-5)


def test_passes_do_not_grow_with_the_groups():
    def passes(groups):
        x, filters = gb.ones((1, 5, 5, 4 * groups)), gb.ones((3, 3, 4, 4 * groups))
        with gb.profile() as profile:
            gb.grad(lambda *inputs: gb.conv2d(*inputs, groups=groups).sum(), (0, 1))(x, filters)
        return profile.kernels["GroupedConv2DBackpropFilter"].passes, profile.passes

    assert passes(2) == passes(12)


def test_grouped_convolution_takes_channels_first(rng):
    x, filters = rng.normal(size=(2, 5, 4, 6)), rng.normal(size=(2, 2, 3, 4))
    first = gb.conv2d(x.transpose(0, 3, 1, 2), filters, data_format="NCHW", groups=2)
    last = gb.conv2d(x, filters, groups=2)
    np.testing.assert_array_equal(first.numpy().transpose(0, 2, 3, 1), last.numpy())


@pytest.mark.ci("a long run")
def test_attention_never_holds_all_its_scores():
    """One copy of the scores would take 268 MB."""
    peak = run_script("""
        x = gb.tensor(np.random.default_rng(0).normal(size=(4, 4096, 16)))
        mask = gb.tensor(np.arange(4096) < 4000)
        gb.jit(gb.grad(lambda x: gb.attention(x, x, x, mask, causal=True).sum()))(x).numpy()
        print(gb.memory().peak_bytes)
    """)
    assert int(peak) < 200e6


@pytest.mark.parametrize(("queries", "keys"), [(0, 3), (3, 0)])
def test_attention_over_nothing(queries, keys):
    q, k, mask = gb.ones((queries, 4)), gb.ones((keys, 4)), np.ones((queries, keys), bool)
    np.testing.assert_array_equal(gb.attention(q, k, k, mask, True).numpy(), np.zeros((queries, 4)))


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
def test_space_to_depth_undoes_depth_to_space(data_format):
    x = np.arange(2 * 8 * 3 * 12).reshape(2, 8, 3, 12)
    spread = gb.depth_to_space(x, 2, data_format)
    np.testing.assert_array_equal(gb.space_to_depth(spread, 2, data_format).numpy(), x)


def test_bicubic_resizing_can_match_pillow(rng):
    picture = rng.random((37, 11), np.float32)
    want = Image.fromarray(picture).resize((20, 9), Image.Resampling.BICUBIC)
    got = gb.resize_bicubic(picture[..., None], (9, 20), convention="pillow")
    np.testing.assert_allclose(got.numpy()[..., 0], want, atol=1e-6)


def test_a_box_on_the_edge_has_the_slope_inside_the_image():
    ramp = np.arange(1.0, 6.0).reshape(1, 1, 5, 1)
    crop = lambda boxes: gb.crop_and_resize(ramp, boxes, [0], (1, 2)).sum()  # noqa: E731
    assert gb.grad(crop)(gb.tensor([[0.0, 0, 1, 1]])).numpy().tolist() == [[0, 4, 0, 4]]


def test_ignored_labels_do_not_count_whatever_their_logits():
    logits = gb.tensor([[0, 0, -np.inf], [np.nan, 1, 2]])
    loss = gb.value_and_grad(gb.sparse_softmax_cross_entropy, 1)
    value, gradient = loss([1, -100], logits)
    assert value.item() == pytest.approx(np.log(2))
    np.testing.assert_allclose(gradient.numpy(), [[0.5, -0.5, 0], [0, 0, 0]], atol=1e-6)
    assert loss([-100, -100], logits)[0].item() == 0
    assert np.isnan(loss(gb.tensor([3, -100]), logits)[0].item())


X = np.ones((1, 4, 4, 6), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gb.gelu(X, "none"), "approximate must be True or False"),
        (lambda: gb.layer_norm(X, np.ones(5)), r"scale of shape \(5,\)"),
        (lambda: gb.layer_norm(1.0), "at least one axis"),
        (lambda: gb.group_norm(X, 4), "a multiple of 4 channels"),
        (lambda: gb.batch_norm_training(X, np.ones(4)), r"must have shape \(6,\)"),
        (lambda: gb.conv2d(X, np.ones((1, 1, 6, 4)), groups=2), "6 input channels in 2 groups"),
        (lambda: gb.conv2d(X, np.ones((1, 1, 1, 4)), groups=6), "a multiple of 6"),
        (lambda: gb.conv2d(X, np.ones((1, 1, 1, 4)), groups=2), "6 input channels in 2 groups"),
        (lambda: gb.sparse_softmax_cross_entropy(X[..., 0], X), "must be int32"),
        (lambda: gb.sparse_softmax_cross_entropy([1], X), r"must have shape \(1, 4, 4\)"),
        (lambda: gb.grid_sample(X, X), r"be \[1, ..., 2\]"),
        (lambda: gb.space_to_depth(X, 3), "does not divide"),
        (lambda: gb.resize_area(X, (2, 2), convention="pillow"), "must be one of"),
        (lambda: gb.attention(X, X[..., :3], X), "q, k and v must be"),
        (lambda: gb.attention(X, X, X, np.ones((4, 4), int)), "mask != 0"),
        (lambda: gb.attention(X, X, X, np.ones((4, 5), bool)), "does not broadcast"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((gb.ArgumentError, gb.DTypeError), match=message):
        call()
