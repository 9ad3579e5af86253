"""Colour profiles and small videos, made on the spot."""

from fractions import Fraction

import av
import numpy as np
from PIL import ImageCms


def swapped_profile():
    """sRGB with its red and blue exchanged, so that ignoring it cannot go unnoticed."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def write_video(
    path,
    frames,
    times=None,
    *,
    codec="libx264",
    pixels="yuv420p",
    sound=None,
    turn=0,
    settings=None,
    more=None,
    **tags,
):
    """`frames` are RGB or RGBA bytes, and `times` are in ms. `sound` names a codec for a tone.

    `more` adds other streams to the container, and may return their packets.
    """
    times = times or range(0, 40 * len(frames), 40)
    settings = settings or ({"qp": "0"} if codec == "libx264" else {})
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, 25, settings, time_base=Fraction(1, 1000))
        video.height, video.width, video.pix_fmt = *frames[0].shape[:2], pixels
        for name, value in tags.items():
            setattr(video.codec_context, name, value)
        if turn:
            video.set_display_rotation(turn)
        audio = sound and container.add_stream(sound, 48000, layout="mono")
        container.mux((more and more(container)) or [])
        for picture, time in zip(frames, times, strict=True):
            layout = "rgb24" if picture.shape[2] == 3 else "rgba"
            frame = av.VideoFrame.from_ndarray(picture, layout).reformat(
                format=pixels,
                dst_colorspace="ITU709" if tags.get("colorspace") == 1 else "ITU601",
                dst_color_range=tags.get("color_range", 1),
            )
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio:
            tone = np.sin(np.arange(48 * times[-1], dtype=np.float32) / 9)[None] / 2
            samples = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            samples.sample_rate, samples.pts = 48000, 0
            container.mux(audio.encode(samples) + audio.encode())
    return path
