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


def test_a_black_first_frame_does_not_hide_a_wrong_range():
    write_video("in.mp4", [FRAMES[0] * 0, *FRAMES])
    with pytest.raises(gb.ArgumentError, match="out range"):
        Filter(lambda x: x * 255).write("in.mp4", "out.mp4")


@pytest.mark.parametrize("suffix", ["webm", "mov", "mkv"])
def test_alpha_is_kept_where_it_can_be(suffix):
    frames = [np.full((15, 23, 4), (200, 40, 30, alpha), np.uint8) for alpha in (255, 100, 0)]
    write_video("in.mov", frames, codec="qtrle", pixels="argb")
    Filter(abs, crf=0).write("in.mov", f"a.{suffix}")
    found = frames_of(Filter(abs).write(f"a.{suffix}", "b.mkv"))
    np.testing.assert_allclose([f.to_ndarray(format="rgba") for f in found], frames, atol=3)
    with pytest.raises(gb.ArgumentError, match=r"clear parts.*--drop alpha"):
        Filter(abs).write(f"a.{suffix}", "c.mp4")
    assert rgb_of(Filter(abs, drop="alpha").write(f"a.{suffix}", "c.mp4"))[2].min() > 250


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_hdr_mastering_data_is_kept(codec):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    settings = {"x264-params": f"mastering-display={display}:cll=1000,400"}
    write_video("in.mp4", FRAMES, pixels="yuv420p10le", settings=settings, color_trc=16)
    frame = frames_of(Filter(abs, codec=codec, size=(64, 64)).write("in.mp4", "out.mp4"))[0]
    old = frames_of("in.mp4")[0]
    for name in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(frame.side_data[name]) == bytes(old.side_data[name])
    with pytest.raises(gb.ArgumentError, match="would lose HDR mastering data"):
        Filter(abs, codec="ffv1").write("in.mp4", "out.mkv")


def test_tags_are_kept_but_not_the_place():
    def add_tags(container):
        container.metadata.update(title="Holiday", location="+48.8583+002.2945/")
        return []

    write_video("in.mp4", FRAMES, more=add_tags)
    with av.open("in.mp4") as container:
        assert "location" in container.metadata
    with av.open(str(Filter(abs).write("in.mp4", "out.mp4"))) as container:
        assert container.metadata["title"] == "Holiday"
        assert "48.8583" not in str(container.metadata)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "webm"])
def test_every_sound_and_subtitle_track_reaches_another_format(suffix):
    Path("in.srt").write_text("1\n00:00:00,040 --> 00:00:00,120\nHello\n")

    def add_tracks(container):
        sounds = [container.add_stream(name, 48000) for name in ("flac", "libopus", "pcm_s16le")]
        with av.open("in.srt") as text:
            packets = [next(text.demux())]
            packets[0].stream = container.add_stream_from_template(text.streams[0])
        for stream, language in zip(sounds, ("eng", "jpn", "fra"), strict=True):
            stream.metadata["language"] = language
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 9600), np.int16), "s16", "stereo")
            samples.sample_rate, samples.pts = 48000, 0
            packets += stream.encode(samples) + stream.encode()
        return packets

    write_video("in.mkv", FRAMES, more=add_tracks)
    for file in (
        Filter(abs).write("in.mkv", f"a.{suffix}"),
        Filter(abs).write(f"a.{suffix}", "b.mkv"),
    ):
        with av.open(str(file)) as container:
            assert [stream.language for stream in container.streams.audio] == ["eng", "jpn", "fra"]
            (line,) = (packet for packet in container.demux(subtitles=0) if packet.size > 2)
            assert b"Hello" in bytes(line) and line.duration * line.time_base == Fraction(2, 25)


def test_a_cover_fonts_and_chapters_are_kept_or_their_loss_is_refused():
    def add_cover(container):
        chapter = {"id": 1, "start": 0, "end": 5, "time_base": Fraction(1, 25)}
        container.set_chapters([chapter | {"metadata": {"title": "One"}}])
        cover = container.add_stream("png", width=8, height=8, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic
        return cover.encode(av.VideoFrame.from_ndarray(FRAMES[0][:8, :8].copy()))

    write_video("in.mp4", FRAMES, more=add_cover)
    for file in Filter(abs).write("in.mp4", "a.mkv"), Filter(abs).write("a.mkv", "b.mp4"):
        with av.open(str(file)) as container:
            assert container.chapters()[0]["metadata"] == {"title": "One"}
            assert next(container.decode(video=1)).to_ndarray()[0, 0].tolist() == [*COLOURS[0]]

    write_video("in.mkv", FRAMES, more=lambda c: c.add_attachment("a.ttf", "font/ttf", b"A") and [])
    with av.open(str(Filter(abs).write("in.mkv", "out.mkv"))) as container:
        assert [(s.name, s.data) for s in container.streams.attachments] == [("a.ttf", b"A")]
    with pytest.raises(gb.ArgumentError, match=r"would lose attachments.*--drop extras"):
        Filter(abs).write("in.mkv", "out.mp4")
    assert len(frames_of(Filter(abs, drop="extras").write("in.mkv", "out.mp4"))) == 5


def test_the_shape_of_pixels_is_not_lost():
    write_video("in.mp4", FRAMES, sample_aspect_ratio=Fraction(4, 3))
    with pytest.raises(gb.ArgumentError, match="not square"):
        Filter(abs).write("in.mp4", "out.webm")


def test_a_broadcast_starts_at_zero_and_its_fields_become_frames():
    frames = [np.full((32, 32, 3), 50 * n, np.uint8) for n in range(5)]
    for frame in frames:
        frame[::2] += 25  # it brightens from the bottom field to the top one
    settings = {"x264-params": "bff=1", "qp": "1"}
    write_video("in.ts", frames, range(9000, 9200, 40), settings=settings)
    found = frames_of(out := Filter(abs, crf=0).write("in.ts", "out.mp4"))
    assert [round(1000 * frame.time) for frame in found] == list(range(0, 200, 20))
    np.testing.assert_allclose(rgb_of(out)[2:-2, 8:24].mean((1, 2, 3)), range(50, 200, 25), atol=3)


def test_an_avi_with_reordered_frames_keeps_an_even_pace():
    with av.open("in.avi", "w") as container:
        video = container.add_stream(
            "libx264", 25, {"x264-params": "b-adapt=0"}, width=24, height=16
        )
        for _ in range(9):
            container.mux(video.encode(av.VideoFrame.from_ndarray(FRAMES[0])))
        container.mux(video.encode())
    times = [frame.time for frame in frames_of(Filter(abs).write("in.avi", "out.mp4"))]
    np.testing.assert_allclose(np.diff(times), [0.04] * 8)
