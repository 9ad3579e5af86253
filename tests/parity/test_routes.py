"""Parity reaches what real work runs, under every profile, and each profile's routes are right."""

from contextlib import nullcontext

import numpy as np
import pytest
from hardware import HARDWARE, imitating

import glbackend as gb
from glbackend.parity import ROWS, Result
from glbackend.parity.check import check_cases
from glbackend.parity.route_cases import CASES
from glbackend.parity.routes import check_route, routes_of
from glbackend.parity.rows.convolution import convolve

pytestmark = pytest.mark.skipif(
    not gb.backend().device_profile.capabilities.has_compute, reason="needs compute shaders"
)
SLOW = pytest.mark.ci("minutes of compiling")
PRODUCTS = [(1, 2048, 2048, 2048), (1, 4096, 64, 4096), (1, 64, 8192, 64), (1, 1, 1280, 1000)]
PRODUCTS += [(1, 4, 4096, 4096), (1, 3000, 333, 30), (12, 128, 64, 128), (1, 197, 768, 768)]
CONVOLUTIONS = [
    (gb.conv2d, (1, 56, 56, 64), (3, 3, 64, 64), 1),
    (gb.conv2d, (8, 112, 112, 64), (3, 3, 64, 128), 2),
    (gb.conv2d, (1, 224, 224, 3), (7, 7, 3, 64), 2),
    (gb.conv2d, (1, 7, 7, 512), (3, 3, 512, 512), 1),
    (gb.conv2d, (1, 360, 640, 16), (3, 3, 16, 12), 1),
    (gb.depthwise_conv2d, (1, 112, 112, 96), (3, 3, 96, 1), 1),
    (gb.depthwise_conv2d, (1, 56, 56, 144), (5, 5, 144, 1), 2),
]


def as_profile(name):
    return nullcontext(gb.backend().device_profile) if name == "own" else imitating(name)


def real_passes():
    """Those of layers of real sizes, forwards and backwards. Nothing of their size is made."""

    def passes(function, *shapes):
        def both_ways(seed):
            inputs = [gb.broadcast_to(seed, shape) + i for i, shape in enumerate(shapes)]
            output, pullback = gb.vjp(function, *inputs)
            return output, pullback(output)

        return [node.description for node in gb.trace(both_ways, gb.ones(1)).nodes]

    for batch, rows, depth, columns in PRODUCTS:
        yield from passes(gb.matmul, (batch, rows, depth), (batch, depth, columns))
    for op, *shapes, stride in CONVOLUTIONS:
        yield from passes(lambda x, w, op=op, stride=stride: op(x, w, stride, "same"), *shapes)


def traits_of(profile, description):
    """Written apart from parity's own idea of a variant, so as not to share its blind spots."""
    target, matrix = profile.target_for(description), description.matrix
    traits = {("target", target._replace(flat_slots=0), bool(matrix))}
    if profile.costs.band_work and description.work > profile.costs.band_work:
        traits.add(("bands", target.stage, bool(matrix), bool(matrix and matrix.tile)))
    if matrix:
        defines = dict(description.body.defines)
        form = description.body.source.name, target.stage, matrix.block, matrix.tile
        flags = [defines.get(name) for name in ("CONVOLVES", "TRANSPOSED", "DEPTHWISE")]
        traits.add((*form, *flags, defines.get("WINDOW", "1") != "1"))
        traits.add((*form, "team", matrix.team > 1))
    return traits


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[SLOW] * (n != "NVIDIA")) for n in ["own", *HARDWARE]]
)
def test_parity_reaches_every_route_of_real_work(name):
    with as_profile(name) as profile:
        routes = routes_of(profile)
        reached = {t for r in routes for item in r.passes for t in traits_of(r.profile, item)}
        needed = {trait for item in real_passes() for trait in traits_of(profile, item)}
    assert needed - reached == set()
    passes = [item for route in routes for item in route.passes]
    assert any("Patch" in str(item.division) for item in passes)
    has_winograd = any("inograd" in item.name for item in passes)
    assert has_winograd == (profile.costs.winograd_channels is not None)
    for tile in profile.tiles if profile.routes.usual == "compute" else ():
        tiled = [dict(p.body.defines) for p in passes if p.matrix and p.matrix.tile == tile]
        assert len({(item["CONVOLVES"], item["TRANSPOSED"]) for item in tiled}) == 3


def test_a_wrong_route_is_caught(monkeypatch):
    wrong = CASES["elementwise"]._replace(reference=lambda a, b: a * b + 1e-3)
    monkeypatch.setattr("glbackend.parity.routes.CASES", {"elementwise": wrong})
    before = gb.backend().device_profile
    assert len(check_route(routes_of(before)[0]).failures) == 2
    assert gb.backend().device_profile is before


@SLOW
@pytest.mark.parametrize("name", ["own", *HARDWARE])
def test_every_route_gives_the_right_values(name):
    with as_profile(name) as profile:
        assert [line for route in routes_of(profile) for line in check_route(route).failures] == []


@SLOW
@pytest.mark.parametrize("name", HARDWARE)
def test_kernels_whose_programs_depend_on_the_profile(name):
    """The others have the same shaders under every profile, which test_parity.py runs."""
    result = Result("")
    kernels = ["PackedMatMul", "Sum", "ArgMax", "TopK"]
    if HARDWARE[name].costs.has_few_registers:
        kernels += ["Concat", "LRNGrad", "MatrixSolve", "MatrixInverse", "LogMatrixDeterminant"]
    with imitating(name):
        for result.kernel in kernels:
            assert result.kernel in ROWS
            check_cases(result)
    assert result.failures == []


def convolutional(xp, x, first, depthwise, last):
    conv = convolve if xp is np else gb.conv2d
    x = xp.maximum(conv(x, first, strides=2, pad="same"), 0)
    if xp is np:
        x = x + convolve(x, depthwise, strides=1, pad="same", depthwise=True)
    else:
        x = x + gb.depthwise_conv2d(x, depthwise, 1, "same")
    return xp.mean(xp.tanh(conv(x, last, strides=1, pad="same")), (1, 2))


def transformer(xp, x, projection, up, down):
    q, k, v = ((x @ projection[i]).reshape(-1, 2, 64).transpose(1, 0, 2) for i in range(3))
    if xp is np:
        weights = np.exp(q @ k.mT / 8)
        mixed = weights / weights.sum(-1, keepdims=True) @ v
    else:
        mixed = gb.attention(q, k, v)
    x = x + mixed.transpose(1, 0, 2).reshape(x.shape)
    return x + xp.maximum(x @ up, 0) @ down


@SLOW
@pytest.mark.parametrize("name", HARDWARE)
@pytest.mark.parametrize(
    ("network", "shapes"),
    [
        (convolutional, [(2, 128, 128, 3), (3, 3, 3, 64), (3, 3, 64, 1), (3, 3, 64, 64)]),
        (transformer, [(512, 128), (3, 128, 128), (128, 2048), (2048, 128)]),
    ],
    ids=["convolutional", "transformer"],
)
def test_networks_at_the_profiles_own_thresholds(name, network, shapes, rng):
    x, *weights = (rng.standard_normal(shape, np.float32) for shape in shapes)
    weights = [item / 16 for item in weights]
    want = network(np, *(item.astype(np.float64) for item in (x, *weights)))
    tensors = list(map(gb.tensor, weights))
    with imitating(name):
        got = gb.jit(lambda x: network(gb, x, *tensors))(x).numpy()
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())
