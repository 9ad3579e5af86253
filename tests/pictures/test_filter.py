"""`Filter` on pictures: sizes, what a result keeps, and folders."""

from pathlib import Path

import numpy as np
import pytest
from media_files import swapped_profile
from picture_models import BLUR, DOUBLE, doubled, picture_model
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base

import glbackend as gb
from glbackend.cli import _progress, main
from glbackend.pictures import Filter, read_picture, write_picture
from glbackend.pictures.reading import open_picture
from glbackend.pictures.writing import write_samples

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


def test_a_few_overshoots_do_not_darken_a_picture_and_nan_is_no_picture():
    x = np.full((8, 8), 0.5)
    x[0, 0] = 1
    assert Filter(lambda p: gb.where(p == 1, 9.0, p))(x)[1:].min() == 0.5
    with pytest.raises(gb.ArgumentError, match="NaN"):
        Filter(lambda p: gb.sqrt(0.9 - p))(x)


XMP = (
    b'<x:xmpmeta><rdf:Description dc:creator="Ann" tiff:Orientation="6" exif:GPSLatitude="48,51N">'
    b"<exif:GPSLongitude>2,17E</exif:GPSLongitude></rdf:Description></x:xmpmeta>"
)
IPTC = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0\0\0\0\6\x1c\2\5\0\1A"


@pytest.fixture
def holiday():
    exif = Image.Exif()
    exif[Base.Orientation], exif[Base.Make] = 6, "Caméra".encode()
    exif[IFD.GPSInfo] = {1: "N", 2: (48.0, 51.0, 2.5)}
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2020:01:02 03:04:05", Base.ExifImageWidth: 6}
    exif[IFD.Exif][IFD.Interop] = {1: "R03"}
    extra = b"\xff\xed" + (len(IPTC) + 2).to_bytes(2, "big") + IPTC
    Image.new("RGB", (6, 4)).save("in.jpg", exif=exif, xmp=XMP, dpi=(300, 300), extra=extra)
    return "in.jpg"


def assert_holiday(file):
    with Image.open(file) as image:
        exif = image.getexif()
        assert exif[Base.Make].encode("latin-1").decode() == "Caméra"
        assert Base.Orientation not in exif
        assert IFD.GPSInfo not in exif and b"GPS" not in image.info["xmp"]
        assert exif.get_ifd(IFD.Interop) == {1: "R03"}
        assert exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2020:01:02 03:04:05"
        assert Base.ExifImageWidth not in exif.get_ifd(IFD.Exif)
        assert image.size == (4, 6) and b'creator="Ann"' in image.info["xmp"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_metadata_goes_to_each_format_and_back(holiday, suffix):
    assert_holiday(Filter(abs).write(holiday, f"a.{suffix}"))
    assert_holiday(Filter(abs).write(f"a.{suffix}", "b.jpg"))
    with Image.open("b.jpg") as image:
        assert suffix in ("webp", "avif") or image.info["dpi"] == (300, 300)
        assert suffix != "jpg" or image.app["APP13"] == IPTC
    with Image.open(Filter(abs, drop="metadata").write(f"a.{suffix}", "c.jpg")) as image:
        assert not image.getexif() and "xmp" not in image.info


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_16_bits_keep_metadata_too(holiday, suffix):
    deep = np.full((6, 4, 3), 1234, np.uint16)
    write_samples(Path("deep.png"), deep, 95, None, open_picture(holiday).metadata)
    assert_holiday(out := Filter(abs).write("deep.png", f"out.{suffix}"))
    assert np.array_equal(open_picture(out).samples, deep)


def test_a_png_keeps_its_text_and_its_colour_chunks():
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4, "big"))
    chunks.add(b"cICP", bytes([9, 16, 0, 1]))
    chunks.add_text("prompt", "\u732b")
    Image.new("RGB", (3, 2)).save("in.png", pnginfo=chunks)
    with Image.open(out := Filter(abs).write("in.png", "out.png")) as image:
        assert (image.info["gamma"], image.text) == (1, {"prompt": "\u732b"})
    assert b"cICP\x09\x10" in out.read_bytes()


def test_bits_are_kept_in_rarer_formats_or_their_loss_is_refused():
    Image.new("I;16", (3, 2), 1234).save("in.pgm")
    assert open_picture(Filter(abs).write("in.pgm", "out.pgm")).samples.max() == 1234
    Path("in.ppm").write_bytes(b"P6 1 1 65535 " + bytes(range(6)))
    Image.new("RGB", (3, 2)).save("in.jp2")
    Image.new("RGB", (3, 2)).save("in.avif")
    assert not open_picture("in.jp2").is_cut and not open_picture("in.avif").is_cut
    with pytest.raises(gb.ArgumentError, match=r"more than 8 bits.*--drop depth"):
        Filter(abs).write("in.ppm", "out.ppm")
    assert Filter(abs, drop="depth").write("in.ppm", "out.ppm").is_file()


def test_a_clear_colour_stays_clear():
    Image.fromarray(np.uint16([[7, 999]])).save("in.png", transparency=7)
    found = open_picture(Filter(abs).write("in.png", "out.png")).samples
    assert found.tolist() == [[[7, 0], [999, 65535]]]
    write_picture("in.png", np.uint8([[[9, 3], [9, 250]]]))
    found = open_picture(Filter(abs).write("in.png", "out.gif")).samples
    assert found[0, :, 3].tolist() == [0, 255] and found[0, 1, 0] == 9


def test_an_icon_is_not_shrunk_and_a_raw_photos_preview_is_not_taken(tmp_path):
    Image.new("RGB", (200, 200)).save("a.ico", sizes=[(200, 200)])
    (out,) = Filter(picture_model(tmp_path, DOUBLE)).write_all("a.ico", "out")
    assert read_picture(out).shape == (400, 400, 3)
    Image.new("RGB", (3, 2)).save("a.nef", "TIFF", tiffinfo={Base.NewSubfileType: 1})
    with pytest.raises(gb.ArgumentError, match="only its preview"):
        Filter(abs).write_all("a.nef", "out")
