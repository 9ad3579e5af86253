"""Which profile a renderer gets, and that every size that tuning tries gives right values."""

import itertools
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from passes import forced_profile

import glbackend as gb
from glbackend.device.families import (
    ADRENO,
    AMD,
    APPLE,
    GENERIC,
    INTEL,
    LLVMPIPE,
    MALI,
    NVIDIA,
    PROFILES,
    SOFTWARE,
    V3D,
    profile_for,
)
from glbackend.device.profile import Capabilities
from glbackend.device.tuned import CHOICES, TILES
from glbackend.export.webgl.recording import WEBGL
from glbackend.glsl.accessors import Input
from glbackend.glsl.assemble import assemble
from glbackend.parity.rows.convolution import backprop_filter, convolve

ALL_TILES = sorted({*TILES, *(tile for profile in PROFILES for tile in profile.tiles)})
BIG_BLOCKS = sorted(
    {block for blocks in CHOICES["big_blocks"] for block in blocks}
    | {block for profile in PROFILES for block in profile.costs.big_blocks}
)
EVERYTHING = Capabilities(has_compute=True, has_image_inputs=True, has_vertex_stores=True)

RENDERERS = {
    "Mesa Intel(R) UHD Graphics 620 (KBL GT2)": INTEL,
    "Mesa Intel(R) Xe Graphics (TGL GT2)": INTEL,
    "Intel(R) Iris(R) Xe Graphics": INTEL,
    "Intel Iris Pro OpenGL Engine": INTEL,
    "AMD Radeon Graphics (renoir, LLVM 15.0.6, DRM 3.49, 6.1.0-13-amd64)": AMD,
    "AMD Radeon(TM) Graphics": AMD,
    "Radeon RX 580 Series": AMD,
    "NVIDIA GeForce RTX 3060/PCIe/SSE2": NVIDIA,
    "GeForce GTX 1050 Ti/PCIe/SSE2": NVIDIA,
    "Quadro P2000/PCIe/SSE2": NVIDIA,
    "NVIDIA H200/PCIe/SSE2": NVIDIA,
    "Apple M1": APPLE,
    "Apple Software Renderer": SOFTWARE,
    "llvmpipe (LLVM 15.0.6, 256 bits)": LLVMPIPE,
    "zink (llvmpipe (LLVM 15.0.6, 256 bits))": LLVMPIPE,
    "zink Vulkan 1.3(AMD Radeon RX 6800 (RADV NAVI21) (MESA_RADV))": AMD,
    "D3D12 (Intel(R) UHD Graphics 630)": INTEL,
    "D3D12 (NVIDIA GeForce RTX 4070 Laptop GPU)": NVIDIA,
    "Mali-G610 (Panfrost)": MALI,
    "V3D 7.1": V3D,
    "FD630": ADRENO,
    "Adreno (TM) 650": ADRENO,
    "PowerVR Rogue GE8320": GENERIC,
    "": GENERIC,
}


@pytest.mark.parametrize("renderer", RENDERERS)
def test_the_renderer_decides(renderer):
    new, old = (profile_for(renderer, "Mesa", can) for can in (EVERYTHING, Capabilities()))
    assert (new.name, new.capabilities) == (RENDERERS[renderer].name, EVERYTHING)
    assert bool(new.routes.most_vertex_work) == ("llvmpipe" in renderer)
    assert new.routes.usual == ("fragment" if new.is_software else "compute")
    assert old.routes.usual == "fragment" and not old.routes.has_big_blocks


@pytest.mark.parametrize(
    ("renderer", "vendor", "profile"),
    [
        ("Tesla T4/PCIe/SSE2", "NVIDIA Corporation", NVIDIA),
        ("RENOIR (renoir, LLVM 15.0.7, DRM 3.49)", "AMD", AMD),
        ("FirePro W4100", "ATI Technologies Inc.", AMD),
        ("D3D12 (Some Adapter)", "Microsoft Corporation", GENERIC),
        ("llvmpipe (LLVM 15.0.6, 256 bits)", "Intel", LLVMPIPE),
    ],
)
def test_the_vendor_decides_where_the_renderer_names_no_maker(renderer, vendor, profile):
    assert profile_for(renderer, vendor, Capabilities()) == profile


@pytest.mark.parametrize(
    ("renderer", "mesa", "twin", "converts_by_bits"),
    [
        ("llvmpipe", "22.3.6", "keeps", False),
        ("llvmpipe", "26.1.6", "keeps", True),
        ("llvmpipe", "27.0.0-devel", "caches", True),
        ("AMD Radeon Graphics", "26.2.3", "shares", False),
    ],
)
def test_llvmpipes_choices_follow_its_version(renderer, mesa, twin, converts_by_bits):
    costs = profile_for(renderer, "Mesa", EVERYTHING, f"4.5 (Core Profile) Mesa {mesa}").costs
    assert (costs.twin, costs.converts_by_bits) == (twin, converts_by_bits)


@pytest.mark.parametrize("profile", [*PROFILES, WEBGL], ids=lambda profile: profile.name)
@pytest.mark.parametrize("dispatch", ["auto", "fragment"])
def test_only_llvmpipe_gets_its_tricks(profile, dispatch):
    description = gb.trace(gb.exp, gb.ones((256, 256))).nodes[0].description
    able = replace(profile, capabilities=EVERYTHING, dispatch=dispatch)
    layout = able.layout_for(description.size, False)
    target = able.target_for(description)
    text = assemble(description, [Input((256, 256), layout)], layout, target).text
    tricks = [trick in text for trick in ("flat in", "#define GLB_DISCARDS 1", "imageLoad")]
    is_llvmpipe = profile is LLVMPIPE
    assert tricks == [is_llvmpipe, *[is_llvmpipe and dispatch == "auto"] * 2]


def test_llvmpipe_computes_products_and_draws_the_rest():
    routes = replace(LLVMPIPE, capabilities=EVERYTHING).routes
    x, filters = gb.ones((1, 128, 128, 8)), gb.ones((3, 3, 8, 1))

    def target_of(function):
        return routes.stage_for(gb.trace(function, x).nodes[0].description)

    assert target_of(lambda x: gb.depthwise_conv2d(x, filters, 1, "same")) == "compute"
    assert target_of(lambda x: x @ gb.ones((8, 32))) == "compute"
    assert target_of(gb.exp) == "fragment"


def product(*shapes, **flags):
    def reference(a, b):
        return (a.mT if flags.get("transpose_a") else a) @ (b.mT if flags.get("transpose_b") else b)

    return partial(gb.matmul, **flags), reference, shapes


def convolution(op, *shapes, **attrs):
    attrs = {"strides": 1, "pad": "same", **attrs}
    depthwise = op is gb.depthwise_conv2d
    return partial(op, **attrs), partial(convolve, **attrs, depthwise=depthwise), shapes


def filter_gradient(op, x_shape, filter_shape, dy_shape, strides=1):
    def function(x, dy):
        return gb.vjp(lambda w: op(x, w, strides, "same"), gb.ones(filter_shape))[1](dy)[0]

    def reference(x, dy):
        depthwise = op is gb.depthwise_conv2d
        return backprop_filter(
            x, dy, filter_shape, strides=strides, pad="same", depthwise=depthwise
        )

    return function, reference, (x_shape, dy_shape)


def reduction(name, shape, axis):
    return (lambda x: getattr(gb, name)(x, axis)), (lambda x: getattr(np, name)(x, axis)), (shape,)


# Each fills most of any tile, but none evenly. Most are enough work for the biggest blocks.
LARGE = {
    "product": product((250, 301), (301, 123)),
    "transposed left": product((301, 250), (301, 123), transpose_a=True),
    "transposed right": product((250, 301), (123, 301), transpose_b=True),
    "batch": product((2, 1, 121, 50), (3, 50, 118)),
    "padded": convolution(gb.conv2d, (2, 6, 31, 17), (3, 3, 17, 122)),
    "strided": convolution(gb.conv2d, (3, 33, 31, 3), (5, 5, 3, 125), strides=2, pad=1),
    "dilated": convolution(gb.conv2d, (1, 20, 19, 32), (3, 3, 32, 120), dilations=2, pad="valid"),
    "3D": convolution(gb.conv3d, (2, 4, 5, 6, 9), (2, 3, 3, 9, 121)),
}
# Few results with long sums, which teams share.
DEEP = {
    "few rows": product((3, 1021), (1021, 10)),
    "few rows, transposed": product((2, 5, 301), (2, 7, 301), transpose_b=True),
    "few pixels": convolution(gb.conv2d, (1, 4, 5, 130), (3, 3, 130, 6)),
    "wide depthwise": convolution(gb.depthwise_conv2d, (1, 12, 12, 4), (9, 9, 4, 1), dilations=2),
}
OTHERS = {
    "split sum": product((2, 9001), (9001, 5)),
    "depthwise": convolution(gb.depthwise_conv2d, (2, 19, 18, 6), (3, 3, 6, 1)),
    "strided depthwise": convolution(gb.depthwise_conv2d, (1, 19, 18, 8), (5, 5, 8, 2), strides=2),
    "filter gradient": filter_gradient(gb.conv2d, (2, 9, 10, 18), (3, 3, 18, 21), (2, 9, 10, 21)),
    "depthwise gradient": filter_gradient(
        gb.depthwise_conv2d, (2, 19, 18, 6), (3, 3, 6, 1), (2, 10, 9, 6), strides=2
    ),
    "row sums": reduction("sum", (37, 1501), 1),
    "column maxima": reduction("max", (1501, 37), 0),
    "total": reduction("sum", (70_001,), None),
    "elementwise": (gb.mul, np.multiply, ((301, 203), (203,))),
}
CASES = LARGE | DEEP | OTHERS
RUNS = itertools.count()


@cache
def data_of(name):
    _, reference, shapes = CASES[name]
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    return arrays, reference(*(array.astype(np.float64) for array in arrays))


@contextmanager
def new_plans():
    backend, plans = gb.backend(), []
    backend.forget_plans()
    backend.on_new_plan = plans.append
    try:
        yield plans
    finally:
        backend.on_new_plan = None


def checked_plans(name):
    """The plans that a case draws, once it has given NumPy's values."""
    (first, *others), want = data_of(name)
    # A reused texture must not hold the answer already, or rows left undrawn would go unseen.
    scale = 1 + next(RUNS) / 64
    with new_plans() as plans:
        got = CASES[name][0](*map(gb.tensor, (scale * first, *others))).numpy() / scale
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max(), err_msg=name)
    return plans


@pytest.fixture
def compute():
    if not gb.backend().device_profile.capabilities.has_compute:
        pytest.skip("this driver has no compute shaders")


def test_values_on_the_fragment_path():
    """tests/parity/test_routes.py runs each profile's own routes."""
    with forced_profile(APPLE, "fragment"):
        for name in CASES:
            checked_plans(name)


def matrices(name):
    return [plan.description.matrix for plan in checked_plans(name) if plan.description.matrix]


@pytest.mark.parametrize("tile", ALL_TILES, ids=str)
def test_each_tile(compute, tile):
    # Software drivers have more shared memory than OpenGL promises, so would not complain.
    assert 16 * (4 * tile.rows + 16 * tile.columns) <= 32 * 1024
    with forced_profile(GENERIC, tiles=(tile,), fewest_tiles=1):
        for name in LARGE:
            assert tile in [matrix.tile for matrix in matrices(name)], name


@pytest.mark.parametrize("block", BIG_BLOCKS, ids=str)
def test_each_big_block(compute, block):
    with forced_profile(GENERIC, big_blocks=(block,), busy_invocations=1, widest_window=1):
        for name in ("product", "transposed right", "padded"):
            assert block in [matrix.block for matrix in matrices(name)], name
        in_whole_texels = block._replace(rows=block.rows - block.rows % 4)
        assert in_whole_texels in [matrix.block for matrix in matrices("filter gradient")]


@pytest.mark.parametrize("largest", CHOICES["largest_team"][1:])
def test_each_team(compute, largest):
    with forced_profile(GENERIC, largest_team=largest):
        teams = [max(matrix.team for matrix in matrices(name)) for name in DEEP]
    assert min(teams) > 1 and max(teams) == largest


def test_teams_of_every_size_share_a_shader(compute):
    plans = {}
    for largest in range(2, 33):
        with forced_profile(GENERIC, largest_team=largest):
            plans |= {
                plan.description.matrix.team: plan
                for plan in checked_plans("few pixels")
                if plan.description.matrix
            }
    assert len(plans) > 16 and len({plan.shader().text for plan in plans.values()}) == 1


@pytest.mark.parametrize("profile", [INTEL, GENERIC], ids=["tiles", "blocks"])
@pytest.mark.parametrize("band_work", [1, 20_011])
def test_bands_change_no_value(dispatch, profile, band_work):
    with forced_profile(profile, dispatch, band_work=band_work, fewest_tiles=1):
        bands = {name: max(len(plan.bands) for plan in checked_plans(name)) for name in CASES}
    assert all(bands[name] > 1 for name in [*LARGE, "elementwise"]), bands


def test_a_small_product_is_not_routed_to_the_vertex_stage():
    routes = replace(LLVMPIPE, capabilities=EVERYTHING).routes._replace(has_big_blocks=False)
    with forced_profile(LLVMPIPE, "fragment"):
        nodes = gb.trace(lambda x: x @ gb.ones((8, 8)), gb.ones((4, 8))).nodes
    products = [node.description for node in nodes if node.description.matrix]
    assert routes.most_vertex_work and list(map(routes.stage_for, products)) == ["fragment"]
