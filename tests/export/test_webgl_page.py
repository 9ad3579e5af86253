"""The page that comes with an export, in Chromium, on a phone's width."""

import io
import re

import numpy as np
import pytest
from media_files import write_video
from picture_networks import upscaler
from PIL import Image

import glbackend as gb
from glbackend.pictures import read_picture

pytestmark = pytest.mark.ci("a browser")

PHONE = {"width": 360, "height": 740}
ORANGE, BLUE = (255, 51, 0), (0, 204, 255)  # each is the other's negative


@pytest.fixture
def open_page(browser):
    def open_page(function, examples, **options):
        module = browser.export(function, examples, **options)
        browser.page.set_viewport_size(PHONE)
        browser.page.goto(browser.url_of(module.with_name("index.html")))
        browser.page.locator("form").wait_for()
        assert not browser.page.locator("#results").is_visible()
        return browser.page

    yield open_page
    assert browser.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@pytest.fixture
def orange(tmp_path):
    Image.new("RGB", (90, 30), ORANGE).save(tmp_path / "orange.png")
    return tmp_path / "orange.png"


def answer_to(page, text):
    """What the page shows for the text: its results, or else what it says at the field."""
    page.locator("textarea").fill(text)
    page.evaluate("document.getElementById('status').textContent = ''")
    page.get_by_text("Run", exact=True).click()
    page.locator("#status", has_text=re.compile("Ran in|Give the")).wait_for()
    (found,) = page.locator("dd:visible, .field .error:visible").all_text_contents()
    return found


def colours_on(page):
    """The colours at the left and the right of the pictures' stage."""
    shown = Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB")
    return [shown.getpixel((x, shown.height - 9)) for x in (9, shown.width - 9)]


def test_before_and_after_keep_the_pictures_shape(open_page, orange, tmp_path):
    page = open_page(
        lambda x: gb.resize_bilinear(1 - x[:, ::-1], (32, 32)), np.zeros((1, 16, 16, 3))
    )
    page.locator("[type=file]").set_input_files(orange)
    stage = page.locator("#stage")
    assert colours_on(page) == [ORANGE, BLUE]
    assert stage.bounding_box()["width"] == pytest.approx(3 * stage.bounding_box()["height"], 0.01)
    page.locator("#divider").fill("0")
    assert colours_on(page) == [BLUE, BLUE]
    with page.expect_download() as download:
        page.get_by_text("Save").click()
    assert download.value.suggested_filename == "orange-result.png"
    with Image.open(download.value.path()) as saved:
        assert saved.convert("RGB").getcolors() == [(96 * 32, BLUE)] and saved.size == (96, 32)

    (tmp_path / "notes.png").write_text("not a picture")
    page.locator("[type=file]").set_input_files(tmp_path / "notes.png")
    page.locator(".field .error", has_text="cannot read notes.png").wait_for()
    stage.wait_for(state="hidden")


def test_a_photo_runs_at_its_own_size_if_tiles_will_do(open_page, tmp_path, rng):
    pixels = rng.integers(0, 256, (21, 45, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    page = open_page(upscaler, np.zeros((1, 24, 16, 3)))
    page.locator("[type=file]").set_input_files(tmp_path / "photo.png")
    page.get_by_text("at 45 \u00d7 21 pixels").wait_for()
    with page.expect_download() as download:
        page.get_by_text("Save").click()
    padded = np.pad(pixels, [(0, 3), (0, 16), (0, 0)], "edge")
    wanted = upscaler(gb.tensor(padded[None] / 255)).numpy()[0, :42, :90].clip(0, 1)
    np.testing.assert_allclose(read_picture(download.value.path()), wanted, atol=0.6 / 255)


def saved_for(page, file):
    page.locator("[type=file]").set_input_files(file)
    page.get_by_text("Ran in").wait_for()
    with page.expect_download() as download:
        page.get_by_text("Save").click()
    return read_picture(download.value.path(), 4) * 255


def test_a_saved_picture_keeps_its_alpha(open_page, tmp_path):
    pixels = np.uint8([[(*ORANGE, 255), (*BLUE, 128), (0, 0, 0, 0)]])
    Image.fromarray(pixels).save(tmp_path / "logo.png")
    page = open_page(abs, np.zeros((1, 8, 8, 3)))
    np.testing.assert_allclose(saved_for(page, tmp_path / "logo.png"), pixels, atol=2.1)


def test_a_depth_map_is_stretched_and_an_overshoot_is_not(open_page, tmp_path):
    pixels = np.full((8, 8), 51, np.uint8)
    pixels[0, 0] = 255
    Image.fromarray(pixels).save(tmp_path / "spot.png")
    for function in (lambda x: 40 * x.mean(3), lambda x: gb.where(x > 0.9, 9.0, x)):
        page = open_page(function, np.zeros((1, 8, 8, 3)))
        np.testing.assert_allclose(saved_for(page, tmp_path / "spot.png")[..., 0], pixels, atol=0.1)


def test_a_video_plays_through_the_model(open_page, tmp_path):
    frames = [np.full((16, 32, 3), level, np.uint8) for level in [0] * 5 + [255] * 5]
    video = write_video(tmp_path / "flash.webm", frames, codec="libvpx-vp9")
    page = open_page(lambda x: 1 - x, np.zeros((1, 16, 16, 3)))
    page.locator("[type=file]").set_input_files(video)
    for wanted in ("0,255", "255,0", "0,255"):  # it loops
        page.wait_for_function(
            """(wanted) => wanted === `${['before', 'after'].map((id) => document
                 .getElementById(id).getContext('2d').getImageData(0, 0, 1, 1).data[1])}`""",
            arg=wanted,
        )
    page.get_by_text("Pause").click()
    page.get_by_text("Play", exact=True).wait_for()


@pytest.mark.parametrize(
    ("finish", "best"), [(gb.softmax, ["red 55.0%", "<b> 24.7%"]), (abs, ["red 1.00", "<b> 0.20"])]
)
def test_a_classifier_names_its_best_classes(open_page, orange, finish, best):
    labels = ["red", "<b>", "blue" * 40]
    page = open_page(lambda x: finish(x.mean((1, 2))), np.zeros((1, 8, 8, 3)), labels=labels)
    page.locator("[type=file]").set_input_files(orange)
    page.locator("ol").wait_for()
    assert [" ".join(row.split()) for row in page.locator("li").all_inner_texts()[:2]] == best
    assert colours_on(page) == [ORANGE, ORANGE]


def test_numbers_as_people_type_them(open_page):
    page = open_page(lambda x: x, np.zeros((2, 3)))
    for text in ("[[1,2,3],[4,5,6]]", "1,2,3\n4,5,6\n", "1 2 3; 4 5 6", "1\t2\t3\n4\t5\t6.0"):
        assert answer_to(page, text) == "1, 2, 3, 4, 5, 6"
    assert answer_to(page, "1234567 .1 \u22123 1e-7 nan 0") == "1234567, 0.1, -3, 1e-7, NaN, 0"
    for text in ("1,5 2,5 3,5", "1,5; 2,5; 3,5", "1,5\n2,5\n3,5"):
        assert answer_to(page, text) == "Is 1,5 one number or two? Write 1.5 or 1, 5."
    assert answer_to(page, "1 2") == "This takes 6 numbers, not 2."
    assert answer_to(page, "1 2 3 4 5 0x6") == '"0x6" is not a number.'
    assert answer_to(page, " ") == "This is empty."


def test_whole_numbers_and_flags(open_page):
    page = open_page(lambda n: n, np.zeros(1, int))
    assert answer_to(page, "2147483647") == "2147483647"
    assert "not a whole number" in answer_to(page, "1.5")
    page = open_page(lambda flags: gb.where(flags, 7, 5), np.zeros(3, bool))
    assert answer_to(page, "0 2 true") == "5, 7, 7"


def test_names_stay_text(open_page):
    name = "</script><b id=made>bold</b>"
    examples = {"__proto__": np.zeros(2)}
    page = open_page(lambda inputs: {name: inputs["__proto__"] * 2}, examples)
    assert answer_to(page, "1.5, -4") == "3, -8"
    assert page.locator("dt").text_content() == f"{name}: float32[2]"
    assert not page.locator("#made").count()
