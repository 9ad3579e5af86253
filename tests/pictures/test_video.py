"""`Filter` on videos."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from media_files import write_video
from picture_models import DOUBLE, doubled, picture_model
from PIL import Image

import glbackend as gb
from glbackend.cli import main
from glbackend.pictures import Filter
from glbackend.pictures.video import reading, writing

COLOURS = [(200, 40, 30), (20, 180, 90), (60, 70, 220), (128, 128, 128), (250, 240, 10)]
FRAMES = [np.full((16, 24, 3), colour, np.uint8) for colour in COLOURS]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frames_of(file):
    with av.open(str(file)) as container:
        return list(container.decode(video=0))


def rgb_of(file):
    return np.array([frame.to_ndarray(format="rgb24") for frame in frames_of(file)], float)


def sound_of(file):
    with av.open(str(file)) as container:
        return [(p.pts * p.time_base, bytes(p)) for p in container.demux(audio=0) if p.size]


def test_the_command_keeps_times_sound_rotation_and_tags(tmp_path, capsys):
    tags = {"colorspace": 1, "color_range": 2, "color_primaries": 9, "color_trc": 16}
    times = [0, 33, 120, 130, 400]
    shape = {"sample_aspect_ratio": Fraction(4, 3)}
    write_video("in.mp4", FRAMES, times, sound="aac", turn=-90, **tags, **shape)
    picture_model(tmp_path, DOUBLE, (1, 3, 16, 16))
    assert main(["run", "model.onnx", "in.mp4", "--out", "out.mp4"]) == 0
    assert "0/5" in capsys.readouterr().err
    frames = frames_of("out.mp4")
    assert [round(1000 * frame.time) for frame in frames] == times
    assert {name: getattr(frames[0], name) for name in tags} == tags
    assert frames[0].rotation == -90 and sound_of("out.mp4") == sound_of("in.mp4")
    with av.open("in.mp4") as old, av.open("out.mp4") as new:
        assert new.streams.video[0].sample_aspect_ratio == Fraction(4, 3)
        assert abs(new.duration - old.duration) < 2000  # microseconds
    np.testing.assert_allclose(rgb_of("out.mp4"), list(map(doubled, FRAMES)), atol=4)


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        ("yuv420p", {}),
        ("yuv420p", {"colorspace": 1, "color_range": 1}),
        ("yuv422p10le", {"colorspace": 1, "color_range": 2}),
        ("yuv444p", {"colorspace": 6, "color_range": 2}),
    ],
)
def test_the_model_sees_true_colours(pixels, tags):
    write_video("in.mkv", FRAMES, pixels=pixels, **tags)
    Filter(lambda x: x[..., ::-1] ** 2 / 255, pixel_range=(0, 255), crf=0).write(
        "in.mkv", "out.mkv"
    )
    old, new = frames_of("in.mkv")[0], frames_of("out.mkv")[0]
    assert (new.format.name, new.colorspace) == (old.format.name, old.colorspace)
    np.testing.assert_allclose(rgb_of("out.mkv"), np.flip(FRAMES, 3) ** 2.0 / 255, atol=4)


def test_chroma_stays_in_its_place_and_luma_is_exact(tmp_path, rng):
    ramps = np.stack([*np.mgrid[60:188:8, 60:156:4], np.full((16, 24), 99)], 2).astype(np.uint8)
    write_video("in.mkv", [ramps], colorspace=1)
    model = picture_model(tmp_path, "y = Abs (x)", (1, 1, None, None))
    Filter(model, codec="ffv1").write("in.mkv", "out.mkv")
    old, new = (frames_of(file)[0].to_ndarray().astype(int) for file in ("in.mkv", "out.mkv"))
    assert np.array_equal(new[:16], old[:16]) and np.abs(new - old).max() <= 1


@pytest.mark.parametrize("turn", [90, 180, -90])
def test_the_model_sees_a_turned_video_upright(turn):
    write_video("in.mp4", FRAMES[3:4], turn=turn)

    def darken_the_top(x):
        return x * (np.arange(x.shape[1]) >= 4)[:, None, None]

    upright = np.rot90(
        rgb_of(Filter(darken_the_top, crf=0).write("in.mp4", "out.mp4"))[0], turn // 90
    )
    assert upright[:4].max() < 3 and upright[4:].min() > 125


def test_an_untagged_video_that_grows_to_hd_keeps_its_colours():
    write_video("in.mp4", FRAMES[:1])
    Filter(abs, size=(16, 1280)).write("in.mp4", "out.mp4")
    assert frames_of("out.mp4")[0].colorspace == 6


def test_an_animation_of_odd_size_and_sound_that_needs_another_codec():
    first, *others = (Image.fromarray(frame[:15, :9]) for frame in FRAMES)
    first.save("in.gif", save_all=True, append_images=others, duration=70)
    Filter(abs).write("in.gif", "out.mp4")
    assert [round(100 * frame.time) for frame in frames_of("out.mp4")] == [0, 7, 14, 21, 28]
    np.testing.assert_allclose(rgb_of("out.mp4"), np.array(FRAMES)[:, :15, :9], atol=4)
    write_video("in.mov", FRAMES, sound="pcm_s16le")
    with av.open(str(Filter(abs).write("in.mov", "out.webm"))) as container:
        tone = np.hstack([sound.to_ndarray() for sound in container.decode(audio=0)])
    assert abs(tone.size - 48 * 160) < 960 and 0.3 < tone.std() < 0.4


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_a_failure_leaves_the_old_file_and_no_other(tmp_path, monkeypatch, failure):
    write_video("in.mp4", FRAMES * 4)
    Path("out.mp4").write_bytes(b"old")
    add_frame = writing.Writer.add_frame

    def fail_midway(self, planes, pts, duration):
        if pts > 5 * duration:
            raise failure
        add_frame(self, planes, pts, duration)

    monkeypatch.setattr(writing.Writer, "add_frame", fail_midway)
    with pytest.raises((KeyboardInterrupt, OSError)):
        Filter(abs).write("in.mp4", "out.mp4")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in.mp4", "out.mp4"]
    assert Path("out.mp4").read_bytes() == b"old"


def test_few_frames_are_held_at_once(monkeypatch):
    write_video("in.mp4", FRAMES * 10)
    held, planes_of, add_frame = [0], reading._planes, writing.Writer.add_frame
    monkeypatch.setattr(reading, "_planes", lambda f: held.append(1) or planes_of(f))
    monkeypatch.setattr(writing.Writer, "add_frame", lambda *a: held.append(-1) or add_frame(*a))
    assert len(frames_of(Filter(abs).write("in.mp4", "out.mp4"))) == 50
    assert 1 < np.cumsum(held).max() <= 10


@pytest.mark.parametrize(
    ("function", "options", "source", "message"),
    [
        (abs, {}, "text.mp4", "text.mp4.*Invalid data"),
        (abs, {"codec": "nonesuch"}, "in.mp4", "the codec 'nonesuch'"),
        (lambda x: x * 255, {}, "in.mp4", "runs from 0 to .* out range"),
    ],
)
def test_mistakes_name_their_cause(function, options, source, message):
    write_video("in.mp4", FRAMES)
    Path("text.mp4").write_text("text")
    with pytest.raises(gb.ArgumentError, match=message):
        Filter(function, **options).write(source, "out.mp4")
    assert not Path("out.mp4").exists()
