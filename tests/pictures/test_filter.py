"""`Filter` on pictures: sizes, what a result keeps, and folders."""

import numpy as np
import pytest
from media_files import swapped_profile
from picture_models import BLUR, DOUBLE, doubled, picture_model
from PIL import Image

import glbackend as gb
from glbackend.cli import _progress, main
from glbackend.pictures import Filter, read_picture, write_picture
from glbackend.pictures.reading import open_picture

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BLUR_AND_DOUBLE = BLUR.replace("y =", "b =") + DOUBLE.replace("(x,", "(b,")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_close(found, wanted, tolerance=1e-5):
    assert found.shape == wanted.shape
    np.testing.assert_allclose(found, wanted, atol=tolerance)


def test_a_model_of_a_fixed_size_gives_what_a_free_one_does(tmp_path, rng):
    free = picture_model(tmp_path, BLUR_AND_DOUBLE)
    fixed = Filter(picture_model(tmp_path, BLUR_AND_DOUBLE, (1, 3, 16, 16)))
    x = rng.random((37, 23, 3), np.float32)
    assert_close(fixed(x), free.predict(x.transpose(2, 0, 1)[None]).numpy()[0].transpose(1, 2, 0))


@pytest.mark.parametrize("shape", [(1, 3, 8, 8), (1, 3, None, None), (1, 3, 8, None)])
def test_no_size_is_mistaken_for_channels(tmp_path, rng, shape):
    double = Filter(picture_model(tmp_path, DOUBLE, shape))
    for size in ((2, 9), (9, 2), (1, 1), (3, 3)):
        x = rng.random((*size, 3))
        assert_close(double(x), doubled(x))


def shuffle_and_back(x):
    return gb.depth_to_space(gb.space_to_depth(x, 4), 4)


def halve_and_double(x):
    half = gb.avg_pool(x, 2, 2, "valid")
    return gb.resize_nearest_neighbor(half, [2 * side for side in half.shape[1:3]])


@pytest.mark.parametrize("tile", [512, 8])
@pytest.mark.parametrize(
    "function", [shuffle_and_back, halve_and_double, lambda x: x[:, 3:-3, 2:-2]]
)
def test_a_picture_is_padded_to_what_the_model_needs(function, tile, rng):
    x = doubled(rng.random((7, 6, 3)))[:13, :11]
    if function is halve_and_double:  # so that the mirrored row and column are like the last
        x[-1], x[:, -1] = x[-2], x[:, -2]
        x[-1, -1] = x[-2, -2]
    assert_close(Filter(function, tile=tile)(x), x)


def test_a_function_that_reads_its_values_runs_whole(rng):
    x = rng.random((9, 14, 3))
    assert_close(Filter(lambda p: p / p.numpy().max(), tile=4)(x), x / x.max())


def test_a_fixed_size_with_a_stride_or_with_no_padding(tmp_path, rng):
    body = "a = SpaceToDepth <blocksize = 4> (x) y = DepthToSpace <blocksize = 4> (a)"
    x = rng.random((13, 22, 3))
    assert_close(Filter(picture_model(tmp_path, body, (1, 3, 8, 8)))(x), x)
    valid = Filter(picture_model(tmp_path, "y = Conv <group = 3> (x, blur)", (1, 3, 8, 8)))
    assert_close(valid(x)[1:-1, 1:-1], Filter(picture_model(tmp_path, BLUR))(x)[1:-1, 1:-1])


def test_only_a_model_that_cannot_be_tiled_gets_a_resized_picture(tmp_path):
    body = "m = ReduceMax (x, sides) y = Min (x, m)"
    model, x = picture_model(tmp_path, body, (1, 3, 8, 8)), np.full((21, 10, 3), 0.25)
    with pytest.warns(UserWarning, match="resized, since the model takes only 8 x 8 .*Max"):
        assert_close(Filter(model)(x), x)
    assert_close(Filter(model, overlap=2)(x), x)


def test_an_enlarger_that_sees_all_of_its_tile_is_still_tiled(tmp_path):
    body = "b = Conv <pads = [4, 4, 4, 4], group = 3> (x, wide)" + DOUBLE.replace("(x,", "(b,")
    with pytest.warns(UserWarning, match="seams"):
        assert Filter(picture_model(tmp_path, body, (1, 3, 8, 8)))(np.ones((9, 14))).shape == (
            18,
            28,
        )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("takes", [1, 3, 4])
def test_the_result_has_what_the_picture_had(tmp_path, rng, takes, channels, dtype):
    samples = rng.integers(0, np.iinfo(dtype).max, (5, 6, channels), dtype)
    write_picture("in.png", samples, profile=swapped_profile())
    Filter(picture_model(tmp_path, "y = Abs (x)", (1, takes, None, None))).write(
        "in.png", "out.png"
    )
    result = open_picture("out.png")
    assert result.samples.dtype == dtype and np.array_equal(result.samples, samples)
    assert result.profile == open_picture("in.png").profile


def test_a_model_of_luma_keeps_the_colour(tmp_path):
    body = "a = Sub (one, x)" + DOUBLE.replace("(x,", "(a,")
    colour = np.array([0.6, 0.4, 0.3, 0.5])
    luma = colour[:3] @ [0.299, 0.587, 0.114]
    model, x = picture_model(tmp_path, body, (1, 1, None, None)), np.tile(colour, (3, 5, 1))
    assert_close(Filter(model)(x), doubled(x + np.r_[[1 - 2 * luma] * 3, 0]))


@pytest.mark.parametrize(
    ("drop", "mode", "pixel"),
    [
        ("alpha", "RGB", (255, 127, 127)),
        ("profile", "RGBA", (0, 0, 255, 128)),
        ("colour", "LA", (29, 128)),
    ],
)
def test_what_is_dropped(drop, mode, pixel):
    Image.new("RGBA", (3, 2), (255, 0, 0, 128)).save("in.png", icc_profile=swapped_profile())
    with Image.open(Filter(abs, drop=drop).write("in.png", "out.png")) as result:
        assert (result.mode, result.getpixel((0, 0))) == (mode, pixel)
        assert ("icc_profile" in result.info) == (drop == "alpha")


def test_floats_stay_floats_and_frames_are_not_lost():
    Image.new("F", (3, 2), 0.123).save("in.tif")
    assert_close(
        np.asarray(Image.open(Filter(abs).write("in.tif", "a.tif"))), np.full((2, 3), 0.123)
    )
    Image.new("L", (3, 2)).save("in.gif", save_all=True, append_images=[Image.new("L", (3, 2), 9)])
    with pytest.raises(gb.ArgumentError, match="2 frames"):
        Filter(abs).write("in.gif", "out.gif")
    assert Filter(abs, drop="frames").write("in.gif", "out.gif").is_file()


def test_jpeg_is_good_unless_asked_otherwise():
    write_picture("in.png", picture := read_picture(size=(48, 48)))
    errors = [
        np.abs(read_picture(Filter(abs, **options).write("in.png", "out.jpg")) - picture).mean()
        for options in ({}, {"quality": 50})
    ]
    assert errors[0] < 2 / 255 < errors[1]
    Image.new("RGBA", (8, 8)).save("clear.png")
    with pytest.warns(UserWarning, match="JPEG holds no alpha"):
        assert read_picture(Filter(abs).write("clear.png", "out.jpg")).min() == 1


def test_the_range_of_a_result(tmp_path):
    dark = np.full((2, 2, 3), 1 / 255)
    bytes_to_floats = picture_model(tmp_path, "y = Cast <to = 1> (x)", dtype=np.uint8)
    assert_close(Filter(bytes_to_floats)(dark), dark)
    assert_close(Filter(lambda x: x * 10, out_range=(0, 20))(dark), dark / 2)
    assert_close(
        Filter(lambda x: x.sum(3) * 900)(np.float32([[0, 0.25, 0.5]])), np.r_[[[0, 0.5, 1]]]
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.mean((1, 2)), "no picture"),
        (lambda x: (x, x), "2 results"),
        ("model.onnx", "load_model"),
    ],
)
def test_what_gives_no_picture_is_refused(function, message):
    with pytest.raises(gb.GLBackendError, match=message):
        Filter(function)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos" / "more").mkdir(parents=True)
    for name in ("a.PNG", "more/b.jpg", "z é.bmp"):
        Image.new("RGB", (3, 2), "white").save(f"photos/{name}")
    Image.new("RGB", (3, 2), "white").save("photos/scan", "PNG")
    for name in ("broken.png", "notes.txt", "._a.PNG", "paper.pdf"):
        (tmp_path / "photos" / name).write_text("text")
    picture_model(tmp_path, DOUBLE)
    return tmp_path / "photos"


def test_a_folder_goes_on_past_a_bad_picture(photos, capsys):
    for _ in range(2):  # the results of the first time are no inputs of the second
        assert main(["run", "model.onnx", "photos", "--out", "photos/large/"]) == 1
    printed = capsys.readouterr()
    assert "wrote 4 files in photos/large; 1 failed" in printed.out.replace("\\", "/")
    assert "broken.png" in printed.err and "notes" not in printed.err and "0/5" in printed.err
    results = sorted(file for file in (photos / "large").rglob("*") if file.is_file())
    assert [file.name for file in results] == ["a.PNG", "b.jpg", "scan.png", "z é.bmp"]
    assert {read_picture(file).shape for file in results} == {(4, 6, 3)}
    with pytest.raises(gb.ArgumentError, match=r"1 of 2 failed:\n.*broken.png"):
        Filter(abs).write_all(sorted(photos.glob("[abn]*")), "some", suffix="webp")
    assert read_picture("some/a.webp").min() == 1


def test_a_folder_is_printed_too(photos, capsys):
    assert main(["run", "model.onnx", "photos"]) == 1
    assert capsys.readouterr().out.count("shape (1, 3, 4, 6)") == 4


def test_no_input_and_no_result_is_overwritten(photos, tmp_path):
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "z é.bmp").hardlink_to(photos / "a.PNG")
    for folder in (photos, "photos/../photos", "linked"):
        with pytest.raises(gb.ArgumentError, match="would overwrite"):
            Filter(abs).write_all(photos, folder)
    Image.new("RGB", (1, 1)).save("photos/a.jpg")
    with pytest.raises(gb.ArgumentError, match="would both be written"):
        Filter(abs).write_all(photos, "out", suffix=".png")
    assert not (tmp_path / "out").exists()


def test_a_long_first_call_shows_progress(photos, monkeypatch, capsys):
    monkeypatch.setattr(_progress, "PATIENCE", 0)
    assert main(["run", "model.onnx", "photos/a.PNG"]) == 0
    assert "shaders compiled" in capsys.readouterr().err
