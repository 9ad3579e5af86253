import io
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import glbackend as gb
from glbackend.parity.rows import resize as reference

HALF, CORNERS = {"half_pixel_centers": True}, {"align_corners": True}
RESIZES = [gb.resize_bilinear, gb.resize_nearest_neighbor]
sides = st.tuples(st.integers(1, 24), st.integers(1, 24))


def test_bilinear_with_half_pixel_centres():
    result = gb.resize_bilinear([[[1], [2], [3]]], (1, 6), **HALF)
    assert_allclose(result.numpy().ravel(), [1, 1.25, 1.75, 2.25, 2.75, 3])


@pytest.mark.parametrize(
    ("resize", "shape", "size", "flags", "want"),
    [
        (gb.resize_nearest_neighbor, (1, 2, 2, 1), (1, 1), HALF, [0, 0, 0, 1]),
        (gb.resize_bilinear, (1, 2, 2, 1), (1, 1), HALF, [0.25] * 4),
        (gb.resize_nearest_neighbor, (1, 1, 1, 1), (2, 2), CORNERS, [10]),
        (gb.resize_bilinear, (1, 1, 1, 1), (2, 2), CORNERS, [10]),
        (gb.resize_nearest_neighbor, (2, 1, 1, 1), (1, 2), {}, [3, 7]),
        (gb.resize_bilinear, (1, 1, 2, 1), (1, 2), {}, [1, 2]),
    ],
)
def test_resize_gradients_that_tfjs_gets_wrong(resize, shape, size, flags, want):
    y, pullback = gb.vjp(lambda x: resize(x, size, **flags), gb.ones(shape))
    (dx,) = pullback(gb.tensor(np.arange(1.0, y.size + 1).reshape(y.shape)))
    assert_allclose(dx.numpy().ravel(), want)


@given(sides, sides, st.sampled_from([1, 3, 4]), st.sampled_from([{}, HALF, CORNERS]))
def test_bilinear_and_its_gradient_at_any_size(old, new, channels, flags):
    rng = np.random.default_rng(0)
    x, dy = rng.random((2, *old, channels)), rng.random((2, *new, channels))
    y, pullback = gb.vjp(lambda x: gb.resize_bilinear(x, new, **flags), gb.tensor(x))
    assert_allclose(y, reference.resize_bilinear(x, new, **flags), atol=1e-6)
    want = reference.resize_bilinear_grad(dy, x, new, **flags)
    assert_allclose(pullback(gb.tensor(dy))[0], want, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("resize", RESIZES)
@pytest.mark.parametrize(("shape", "size"), [((0, 2, 2, 3), (3, 3)), ((1, 2, 2, 3), (0, 3))])
def test_empty_resizes(resize, shape, size):
    assert resize(gb.ones(shape), size).shape == (shape[0], *size, 3)
    assert_array_equal(gb.grad(lambda x: resize(x, size).sum())(gb.ones(shape)), np.zeros(shape))


def test_a_nan_reaches_only_the_pixels_that_it_has_weight_in():
    row = np.array([1, 2, np.nan]).reshape(1, 1, 3, 1)
    want = [1, 1.5, 2, np.nan, np.nan]
    assert_array_equal(gb.resize_bilinear(row, (1, 5), **CORNERS).numpy().ravel(), want)
    assert_array_equal(gb.crop_and_resize(row, [[0, 0, 1, 1]], [0], (1, 5)).numpy().ravel(), want)


@given(sides, sides)
def test_cropping_the_whole_image_never_falls_off_its_edge(old, new):
    x, size = np.random.default_rng(0).random((1, *old, 3)), (new[0] + 1, new[1] + 1)
    for method, resize in zip(("bilinear", "nearest"), RESIZES, strict=True):
        crop = gb.crop_and_resize(x, [[0, 0, 1, 1]], [0], size, method, extrapolation_value=99)
        assert_allclose(crop, resize(x, size, **CORNERS), atol=1e-5)


def test_crops_follow_box_ind_and_survive_wild_boxes():
    images = np.array([1.0, 1, 1, 1, 2, 2, 2, 2]).reshape(2, 2, 2, 1)
    boxes = [[0, 0, 1, 1], [0, 0, 1, 1], [np.nan, 0, 1, 1], [0, 0, 1e30, 1]]
    crops = gb.crop_and_resize(
        images, boxes, gb.tensor([1, 2, 0, 0]), (1, 1), extrapolation_value=9
    )
    assert crops.numpy().ravel().tolist() == [2, 0, 9, 9]


def test_a_quarter_turn_is_anticlockwise(rng):
    image = rng.random((4, 4, 3), np.float32)
    turned = gb.rotate_with_offset(image, math.pi / 2, center=1.5 / 4)
    assert_array_equal(turned, np.rot90(image))


def test_rotating_rgba_fills_with_an_opaque_colour():
    turned = gb.rotate_with_offset(gb.ones((2, 2, 4)), math.pi, (1, 2, 3), center=5)
    assert_array_equal(turned, np.tile([1, 2, 3, 255], (2, 2, 1)))


def test_transform_agrees_with_tfjs(tfjs, rng):
    image = rng.random((3, 4, 5, 2), np.float32)
    # A shear that leaves the image far behind, whole periods, and a depth of 0.
    maps = np.array(
        [
            [3.3, 0.7, -17.21, -0.9, 2.9, -8.13, 0.01, 0.02],
            [2.5, 0, -14.75, 0, 3, -12, 0, 0],
            [1, 0, 0.13, 0, 1, 0.21, -0.5, 0],
        ]
    )
    modes = [
        (interpolation, fill_mode)
        for interpolation in ("nearest", "bilinear")
        for fill_mode in ("constant", "reflect", "wrap", "nearest")
    ]
    # One image at a time, since TF.js's CPU backend transforms only the first of a batch.
    script = """return input.modes.map((mode) => tf.concat([0, 1, 2].map((i) => tf.image.transform(
        input.image.slice(i, 1), input.maps.slice(i, 1), ...mode, 7, [9, 13]))))"""
    wanted = tfjs(script, {"image": image, "maps": maps, "modes": modes})
    for mode, want in zip(modes, wanted, strict=True):
        got = gb.transform(image, maps, *mode, 7, (9, 13))
        assert_allclose(got, want, atol=1e-4, err_msg=str(mode))


@pytest.mark.parametrize("mode", Image.MODES)
def test_from_pixels_takes_every_pillow_mode(mode):
    white = {"CMYK": 0, "YCbCr": (255, 128, 128), "HSV": (0, 0, 255), "LAB": (255, 128, 128)}
    white |= dict.fromkeys(["I;16", "I;16L", "I;16B", "I;16N"], 65_535)
    bands = Image.getmodebands(mode)
    image = Image.new(mode, (3, 2), white.get(mode, (255,) * bands if bands > 1 else 255))
    if mode.startswith("P"):
        image.putpalette([255] * 768)
    result = gb.run_kernel("FromPixels", {"pixels": image}, {"num_channels": 4})
    assert result.dtype == "int32"
    assert_allclose(result, np.full((2, 3, 4), 255), atol=mode == "LAB")  # colour profiles round


def test_from_pixels_reads_palettes_transparency_and_sixteen_bits():
    image = Image.frombytes("P", (2, 1), bytes([1, 0]))
    image.putpalette([10, 20, 30, 40, 50, 60])
    image.info["transparency"] = 0
    assert gb.from_pixels(image, 4).tolist() == [[[40, 50, 60, 255], [10, 20, 30, 0]]]
    deep = Image.fromarray(np.array([[257 * 3]], np.uint16))
    assert gb.from_pixels(deep).tolist() == [[[3, 3, 3]]]


def test_from_pixels_takes_arrays_as_they_come(rng):
    pixels = rng.integers(0, 256, (3, 5, 4), np.uint8)[::-1]
    assert_array_equal(gb.from_pixels(pixels), pixels[..., :3])
    assert_array_equal(gb.from_pixels(Image.fromarray(pixels), 1), pixels[..., :1])


def test_from_pixels_reports_a_truncated_file(rng):
    file = io.BytesIO()
    Image.fromarray(rng.integers(0, 256, (32, 32, 3), np.uint8)).save(file, "PNG")
    with pytest.raises(gb.ArgumentError, match="from_pixels: cannot decode"):
        gb.from_pixels(Image.open(io.BytesIO(file.getvalue()[:500])))


def test_grey_and_back():
    assert_allclose(gb.rgb_to_grayscale([[1.0, 2, 3]]), [[1.8149]], rtol=1e-6)
    assert gb.rgb_to_grayscale([[100, 200, 50]]).tolist() == [[152]]
    assert gb.grayscale_to_rgb([[1], [2]]).tolist() == [[1, 1, 1], [2, 2, 2]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: gb.resize_bilinear(x, (2, 2), True, True), "cannot both be true"),
        (lambda x: gb.resize_bilinear(x, (2, -1)), "size must be at least 0"),
        (lambda x: gb.crop_and_resize(x, [[0, 0, 1]], [0], (2, 2)), r"boxes must have shape"),
        (lambda x: gb.crop_and_resize(x, [[0, 0, 1, 1]], [0], (2, 2), "cubic"), "'cubic'"),
        (lambda x: gb.rotate_with_offset(x, 1, (1, 2)), "fill_value must be a number or a list"),
        (lambda x: gb.rotate_with_offset(x, math.inf), "radians must be finite"),
        (lambda x: gb.transform(x, np.ones((2, 8))), r"transforms must have shape \(1, 8\)"),
        (lambda x: gb.transform(x, np.ones((1, 8)), fill_mode="edge"), "'edge'"),
        (lambda x: gb.from_pixels(x[0]), "pixels must be int32, got float32"),
        (lambda x: gb.from_pixels(x[0].astype(int), 5), "num_channels must be from 1 to 4"),
        (gb.grayscale_to_rgb, "last axis must have size 1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(gb.GLBackendError, match=message):
        call(np.ones((1, 2, 2, 3)))


@pytest.mark.parametrize("padding", ["border", "reflection"])
def test_bicubic_weights_add_up_far_outside_the_picture(padding):
    grid = np.float32([[[[1e7, 1e7], [-3e8, 0.3], [np.inf, -4e6]]]])
    sampled = gb.grid_sample(np.ones((1, 9, 9, 1)), grid, "bicubic", padding)
    np.testing.assert_allclose(sampled, 1, rtol=1e-5)
