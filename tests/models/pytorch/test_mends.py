"""The ops that PyTorch's exporter gets wrong, in value and gradient."""

import math

import pytest
from pytorch import as_module, assert_cases_convert

import glbackend as gb

pytestmark = pytest.mark.ci("torch")


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


def test_arithmetic_at_its_corners(torch):
    F = torch.nn.functional
    x = torch.tensor([-100.0, -3, -1, -0.5, 0, 0.5, 1, 3, 6, 100])
    a, b = torch.tensor([[0.0, 0, 0, 1, -1, 1, -2, 3, -0.0], [-1, 0, 1, 0, 0, 1, -3, -1, -1]])
    unary = [F.logsigmoid, F.relu6, F.hardtanh, F.hardsigmoid, F.hardswish, torch.abs, torch.sinc]
    binary = [torch.atan2, torch.maximum, torch.minimum, F.l1_loss]
    cases = {f.__name__: (f, x) for f in unary} | {f.__name__: (f, a, b) for f in binary}
    cases |= {
        "in place": (lambda x: F.relu6(x * 2, inplace=True), x),
        "expm1": (lambda x: (x * 1e-9).expm1() * 1e9 + (x / 9).expm1(), x),
        "log1p": (lambda x: (x * 1e-9).log1p() * 1e9 + (x / 101).log1p(), x),
        "fmod": (lambda x: x.fmod(1.75), x),
        "logcumsumexp": (lambda x: x.logcumsumexp(0), x),
        "logaddexp": (lambda a, b: torch.logaddexp(a * 100, b * 100), a, b),
        "xlogy": (lambda a, b: torch.xlogy(a, b.abs() + 1), a, b),
        "angle": (lambda a, b: torch.complex(a, b).angle(), a, b),
        "prelu": (lambda a, b: F.prelu(a, b[:1]), a, b),
        "bools": (lambda x: (x > 0) + (x > 1), x),
        "hamming": (lambda x: x * torch.hamming_window(10), x),
    }
    assert_cases_convert(cases)


def test_reductions_and_scatters(torch):
    F = torch.nn.functional
    ties = torch.tensor([[1.0, 1, 0, 1], [0, 0, 0, 0], [2, -2, 2, 1]])
    table, places, values = torch.randn(4), torch.tensor([0, 0, 2, 2, 2]), torch.randn(5)
    whole = torch.tensor([7, -7, 0, 5]), places, torch.tensor([-3, -9, 4, 2, 1])

    def scattered(reduce, include_self):
        return lambda x, i, v: x.scatter_reduce(0, i, v, reduce, include_self=include_self)

    cases = {
        "max": (lambda x: x.max(1).values, ties),
        "min": (lambda x: x.min(0, keepdim=True).values, ties),
        "global max": (lambda x: F.adaptive_max_pool1d(x, 1), ties),
        "std": (lambda x: x.std(1) + sum(torch.std_mean(x, 1, correction=0)), ties),
        "norms": (lambda x: sum(x.norm(p, dim=1) for p in (1, 2, 3, math.inf)), ties),
        "mean": (scattered("mean", True), table, places, values),
        "mean of others": (scattered("mean", False), table, places, values),
        "shifts": (lambda x: (x >> 1) + (x << 2), whole[0]),
        "whole mean": (scattered("mean", True), *whole),
        "whole maximum": (scattered("amax", False), *whole),
        "long source": (lambda x, i, v: x.scatter(0, i[1:3], v.detach()), table, places, values),
        "long sum": (lambda x, i, v: x.scatter_add(0, i[:3], v.detach()), table, places, values),
    }
    assert_cases_convert(cases)


def test_windows_attention_and_losses(torch):
    F = torch.nn.functional
    x, logits, labels = torch.randn(1, 2, 7, 9), torch.randn(3, 4), torch.tensor([0, -100, 3])
    attend, mask = F.scaled_dot_product_attention, torch.randn(7, 7)
    mask[2], mask[3, :5] = -math.inf, -math.inf
    weight, chances = torch.rand(4), torch.tensor([0.2, 0.7, 1, 0])

    def resized(mode, **options):
        return lambda x: F.interpolate(x, mode=mode, antialias=True, **options)

    cases = {
        "divisor": (lambda x: F.avg_pool2d(x, 3, 2, 1, True, divisor_override=3), x),
        "divisor in 3D": (lambda x: F.avg_pool3d(x[None], 2, divisor_override=3), x),
        "adaptive": (lambda x: F.adaptive_avg_pool2d(x, (3, 11)), x),
        "photo": (resized("bilinear", size=(64, 50)), torch.randn(1, 1, 131, 197)),
        "by a factor": (resized("bicubic", scale_factor=0.6), x),
        "by corners": (resized("bilinear", size=(3, 4), align_corners=True), x),
        "a query sees nothing": (lambda x, mask: attend(x, x, x, mask), x, mask),
        "grouped": (lambda x, m: attend(x, x[:, :1], x[:, :1], m, enable_gqa=True), x, mask > 0),
        "causal": (lambda x: attend(x[:, :, :5], x, x, is_causal=True, scale=0.1), x),
        "smooth": (lambda x, y: F.cross_entropy(x, y, weight, label_smoothing=0.1), logits, labels),
        "soft": (lambda x: F.cross_entropy(x, x.flip(1).softmax(1)), logits),
        "far logits": (lambda x: F.binary_cross_entropy_with_logits(x * 99, x.sigmoid()), logits),
        "certain": (lambda x: F.binary_cross_entropy(x, chances), torch.tensor([0, 1, 0.3, 0])),
    }
    assert_cases_convert(cases)


def test_mended_activations_still_fit_in_a_shader(torch, tmp_path):
    def forward(self, x):
        y = self.layers(x)
        return torch.maximum(y.abs() * y.detach(), y) + y.max(1, keepdim=True).values

    nn = torch.nn
    layers = nn.Sequential(nn.Conv2d(3, 3, 3, 1, 1), nn.PReLU(3), nn.Hardswish(), nn.ReLU6())
    path = gb.export_mpv(as_module(forward, layers=layers), tmp_path / "shader.glsl")
    assert "//!HOOK MAIN" in path.read_text("utf-8")


def test_fake_quantisation_scattered_ties_and_ops_that_the_exporter_lacks(torch):
    x = torch.tensor([[0.0, 1, 1, -1], [0, 0, 0, 0], [3, -3, 0.5, 6], [2, 2, -0.5, -6]])
    y, places = x.flip(0) * (x != 3), torch.tensor([1, 1, 3, 0]).expand(4, 4)
    scales, zeros = torch.tensor([0.3, 0.03, 0.07, 0.9]), torch.tensor([0, 1, -2, 3]).int()

    def scattered(reduce, include_self):
        return lambda x, y: x.scatter_reduce(0, places, y, reduce, include_self=include_self)

    whole, by_row = torch.fake_quantize_per_tensor_affine, torch.fake_quantize_per_channel_affine
    cases = {
        "by tensor": (lambda x: whole(x, 0.3, 1, -4, 4), x),
        "observed": (lambda x: whole(x, scales[1:2], zeros[1:2], 0, 255), x),
        "by channel": (lambda x: by_row(x, scales, zeros, 0, -128, 127), x),
        "amax": (scattered("amax", True), x, y),
        "amin": (scattered("amin", False), x, y),
        "cumprod": (lambda x: x.cumprod(1), x),
        "stable": (lambda x: x.sort(dim=1, descending=True, stable=True).values, x),
        "cdist": (lambda x, y: torch.cdist(x, y) + torch.cdist(x, y, 1), x, y),
    }
    assert_cases_convert(cases)
