"""Pictures as arrays and files. tests/cli has the kinds of file that are read."""

import numpy as np
import pytest

import glbackend as gb
from glbackend.pictures import DEFAULT_PICTURE, read_picture, to_image, write_picture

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
