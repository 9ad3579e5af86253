"""Passes on what an HDR video says of its brightness, which players need to map its tones."""

from __future__ import annotations

import struct
from typing import Any

# PyAV cannot hand side data to an encoder, but these two take it as text.
_PARAMETERS = {
    "libx264": ("x264-params", "mastering-display", "cll"),
    "libx265": ("x265-params", "master-display", "max-cll"),
}


def hdr_options(frame: Any, codec: str) -> tuple[dict[str, str], list[str]]:
    """The encoder's options, and the names of what they cannot say."""
    found = frame.side_data
    display, light = found.get("MASTERING_DISPLAY_METADATA"), found.get("CONTENT_LIGHT_LEVEL")
    if not display and not light:
        return {}, []
    if codec not in _PARAMETERS:
        return {}, ["HDR mastering data (libx264 and libx265 keep it)"]
    option, *names = _PARAMETERS[codec]
    levels = light and "{},{}".format(*struct.unpack_from("2I", light))
    pairs = zip(names, (display and _display(display), levels), strict=True)
    return {option: ":".join(f"{name}={text}" for name, text in pairs if text)}, []


def _display(data: Any) -> str:
    """From FFmpeg's ratios: x and y of red, green, blue and white, then least and most light."""
    numbers = struct.unpack_from("20i", data)
    ratios = [n / (d or 1) for n, d in zip(numbers[::2], numbers[1::2], strict=True)]
    red, green, blue, white = (
        f"({round(50_000 * ratios[n])},{round(50_000 * ratios[n + 1])})" for n in (0, 2, 4, 6)
    )
    least, most = (round(10_000 * ratio) for ratio in ratios[8:])
    return f"G{green}B{blue}R{red}WP{white}L({most},{least})" if most else ""
