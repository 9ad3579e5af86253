"""Pictures as arrays and files."""

import sys

import numpy as np
import pytest
from media_files import swapped_profile
from PIL import Image, PngImagePlugin

import glbackend as gb
from glbackend.pictures import DEFAULT_PICTURE, read_picture, to_image, write_picture
from glbackend.pictures.reading import open_picture

BYTES = np.arange(0, 240, 10).reshape(2, 4, 3)


@pytest.mark.parametrize(
    "convert",
    [lambda a: a / 255, lambda a: a.astype(np.uint8), gb.tensor, lambda a: gb.to_pixels(a / 255)],
)
def test_floats_and_integers_give_the_same_picture(convert, tmp_path):
    write_picture(tmp_path / "out.png", convert(BYTES))
    np.testing.assert_allclose(read_picture(tmp_path / "out.png") * 255, BYTES, atol=1e-4)


def test_values_outside_the_range_are_clamped():
    for values in ([[-1, np.nan, np.inf]], [[-5, 0, 300]], [[False, False, True]]):
        assert np.asarray(to_image(values)).tolist() == [[0, 0, 255]]


def test_text_is_no_picture():
    with pytest.raises(gb.DTypeError, match="not a picture"):
        to_image([["a"]])


def test_an_open_file_and_a_size_in_an_array():
    with DEFAULT_PICTURE.open("rb") as stream:
        found = read_picture(stream, size=np.array([4, 5]))
    np.testing.assert_array_equal(found, read_picture(size=(4, 5)))


@pytest.mark.parametrize("function", [read_picture, gb.load_model])
def test_what_is_no_path_is_named(function):
    with pytest.raises(gb.DTypeError, match="expected a path, got NoneType"):
        function(None)


@pytest.mark.parametrize(
    "suffix, channels", [*((".png", n) for n in (1, 2, 3, 4)), *((".tif", n) for n in (1, 3, 4))]
)
def test_uint16_keeps_its_bits(suffix, channels, tmp_path, rng):
    samples = rng.integers(0, 65536, (5, 7, channels), np.uint16)
    write_picture(file := tmp_path / f"deep{suffix}", samples, profile=b"as it was given")
    picture = open_picture(file)
    assert np.array_equal(picture.samples, samples) and picture.profile == b"as it was given"
    np.testing.assert_allclose(read_picture(file, 4)[..., 0], samples[..., 0] / 65535, 1e-6)
    assert np.array_equal(np.atleast_3d(to_image(samples)), np.round(samples / 257))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_16_bits_are_turned_upright_as_8_are(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    to_image(BYTES).save(tmp_path / "bytes.png", exif=exif)
    write_picture(file := tmp_path / "deep.png", BYTES.astype(np.uint16) * 257)
    data = file.read_bytes()
    with file.open("wb") as stream:
        stream.write(data[:33])
        PngImagePlugin.putchunk(stream, b"eXIf", exif.tobytes()[6:])
        stream.write(data[33:])
    np.testing.assert_allclose(read_picture(file), read_picture(tmp_path / "bytes.png"), 1e-6)


def test_without_pyav_deep_colour_is_read_at_8_bits_and_not_written(tmp_path, monkeypatch):
    write_picture(file := tmp_path / "deep.png", samples := BYTES.astype(np.uint16) * 257)
    monkeypatch.setitem(sys.modules, "av", None)
    np.testing.assert_allclose(read_picture(file) * 255, BYTES, atol=1e-4)
    with pytest.raises(gb.ArgumentError, match=r"glbackend\[video\]"):
        write_picture(file, samples)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp", "a.webp"])
@pytest.mark.parametrize("samples", [BYTES, BYTES.astype(np.uint16) * 257])
def test_a_colour_profile_is_followed(name, samples, tmp_path):
    write_picture(tmp_path / name, samples, quality=100, profile=swapped_profile())
    np.testing.assert_allclose(read_picture(tmp_path / name) * 255, BYTES[..., ::-1], atol=1.01)


def test_a_failed_write_keeps_the_old_picture(tmp_path):
    (file := tmp_path / "old.jpg").write_bytes(b"old")
    with pytest.raises(gb.ArgumentError, match="RGBA"):
        write_picture(file, np.ones((2, 2, 4)))
    assert file.read_bytes() == b"old"
