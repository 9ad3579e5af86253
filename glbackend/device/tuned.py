"""What `glbackend tune` may change in a device's profile, and the file that keeps its choices."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ..common.files import as_path, replacing
from ..common.version import __version__
from ..glsl.division import Block, Tile
from .context import Context
from .profile import DeviceProfile

Tuning = Mapping[str, Any]  # the settings that differ from the built-in profile's

# The values that tuning tries. A file that holds any other is ignored.
CHOICES: dict[str, tuple[Any, ...]] = {
    "dispatch": ("compute", "mixed", "fragment"),
    "big_blocks": ((), (Block(16, 1),), (Block(8, 2),), (Block(8, 2), Block(16, 2))),
    "fewest_tiles": (4, 16, 64, 128, 256),
    "busy_invocations": (512, 2048, 8192, 32_768, 131_072),
    "largest_team": (1, 4, 8, 16, 32),
    "widest_window": (1, 3, 5),
    "depthwise_rows": (4, 8),
    "longest_strip": (0, 16, 64),
    "shortest_chunk": (8, 32, 128, 512),
    "tallest_block": (2, 4, 8),
    "winograd_channels": (None, 32, 64, 128),
    "most_vertex_work": (0, 8192),
    "most_image_loads": (0, 16),
    "flat_slots": (0, 6),
}
# The "tiles" setting is a list of any of these. A work group's invocations must be able to share
# out its slices of both operands evenly: see matmul/tile.glsl.
TILES = (
    Tile(Block(8, 2), 16, 16),
    Tile(Block(8, 2), 16, 8),
    Tile(Block(8, 1), 16, 16),
    Tile(Block(4, 2), 16, 16),
    Tile(Block(8, 2), 8, 8),
    Tile(Block(8, 1), 8, 16),
    Tile(Block(4, 1), 16, 16),
    Tile(Block(4, 1), 8, 8),
)

# The parts of GL_VERSION that depend on how the context was asked for, not on the driver.
_CONTEXT_KIND = re.compile(r"^[\d.]+|\(?(Core|Compatibility) Profile( Context)?\)?")


def tuned_profile(context: Context) -> DeviceProfile:
    """The context's profile, with its stored tuning if that is there and sound."""
    try:
        return context.profile.with_costs(**read_tuning(context))
    except (OSError, ValueError):
        return context.profile


def read_tuning(context: Context) -> Tuning:
    """Raises `OSError` if there is none to read, and `ValueError` if it is stale or damaged."""
    try:
        stored = json.loads(tuning_file(context).read_bytes())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(stored, dict) or not isinstance(stored.get("settings"), dict):
        raise ValueError("it holds no settings")
    if stored.get("for") != _key(context):
        raise ValueError("it is for another device, driver or version")
    return {name: _checked(name, value) for name, value in stored["settings"].items()}


def store_tuning(context: Context, tuning: Tuning) -> None:
    file = tuning_file(context)
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as stream:
        stream.write(json.dumps({"for": _key(context), "settings": tuning}).encode() + b"\n")


def tuning_file(context: Context) -> Path:
    return _cache_folder() / f"tuning-{_digest(context.renderer)}-{_digest(_key(context))}.json"


def tuning_files(context: Context) -> list[Path]:
    """All that are stored for this device, under any driver and any version of the library."""
    return sorted(_cache_folder().glob(f"tuning-{_digest(context.renderer)}-*.json"))


def _cache_folder() -> Path:
    if folder := os.environ.get("GLBACKEND_CACHE_DIR"):
        return as_path(folder)
    return user_cache_path("glbackend", appauthor=False)


def _key(context: Context) -> dict[str, Any]:
    return {
        "device": context.renderer,
        "driver": _CONTEXT_KIND.sub("", context.version).strip(),
        "has_compute": context.profile.capabilities.has_compute,
        "glbackend": __version__,
    }


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _checked(name: str, value: Any) -> Any:
    if name == "tiles" and isinstance(value, list):
        return tuple(_among(TILES, name, tile) for tile in value)
    return _among(CHOICES.get(name, ()), name, value)


def _among(choices: tuple[Any, ...], name: str, value: Any) -> Any:
    for choice in choices:
        if json.dumps(choice) == json.dumps(value):  # as text, so that `true` does not pass for 1
            return choice
    raise ValueError(f"its setting {name!r} has a value that tuning never gives")
