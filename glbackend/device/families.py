"""The built-in profile of each family of devices, and which family a driver belongs to."""

from __future__ import annotations

import re
from dataclasses import replace

from ..glsl.division import Block, Tile
from .profile import Bugs, Capabilities, Costs, DeviceProfile

# In elements: 128 x 128, 128 x 64 and 64 x 64. Only the first takes more than 128 registers.
_LARGE_TILE = Tile(Block(8, 2), 16, 16)
_MEDIUM_TILE = Tile(Block(8, 1), 16, 16)
_SMALL_TILE = Tile(Block(4, 1), 16, 16)

GENERIC = DeviceProfile("generic", "cautious guesses; nothing was measured")

SOFTWARE = DeviceProfile(
    "software",
    "llvmpipe's sizes; no other software renderer was timed",
    Costs(
        dispatch="mixed",
        band_work=None,
        big_blocks=(Block(8, 2),),
        depthwise_rows=8,
        widest_window=7,
        tiles=(_LARGE_TILE,),
        fewest_tiles=64,
        busy_invocations=256,
        shortest_chunk=512,
        largest_team=1,
        spills_cheaply=True,
    ),
    is_software=True,
)

# docs/llvmpipe.md gives the reason for each of these.
LLVMPIPE = DeviceProfile(
    "llvmpipe",
    "timings on Mesa 22.3 and 26.2",
    replace(
        SOFTWARE.costs,
        most_vertex_work=8192,
        big_blocks=(Block(10, 2),),
        group_width=16,
        longest_strip=64,
        busy_invocations=64,
        winograd_channels=128,
        twin="keeps",
        most_image_loads=16,
        flat_slots=28,
        discards_below=1 << 16,
        rolls_epilogues=True,
        jumps_in_sums=True,
        divides_exactly=True,
    ),
    Bugs(stages_overtake_draws=True, transfers_overtake_draws=True),
    is_software=True,
)

INTEL = DeviceProfile(
    "Intel",
    "the register counts of Mesa's compiler for Skylake and Tiger Lake; nothing was timed",
    Costs(tiles=(_MEDIUM_TILE, _SMALL_TILE), twin="shares"),
)

AMD = DeviceProfile(
    "AMD",
    "the register counts of Mesa's compiler for Renoir and Navi 21; nothing was timed",
    Costs(tiles=(_MEDIUM_TILE, _SMALL_TILE), busy_invocations=16_384, twin="shares"),
)

NVIDIA = DeviceProfile(
    "NVIDIA",
    "timings of earlier, hand-written shaders on an H200; these programs were not run",
    Costs(
        band_work=10_000_000_000,
        widest_window=3,
        big_blocks=(Block(8, 2),),
        tiles=(_LARGE_TILE, _MEDIUM_TILE, _SMALL_TILE),
        fewest_tiles=64,
        busy_invocations=32_768,
    ),
)

APPLE = DeviceProfile(
    "Apple",
    "OpenGL 4.1, which has only fragment shaders; nothing was compiled or timed",
    Costs(band_work=500_000_000, busy_invocations=16_384),
)

V3D = DeviceProfile(
    "V3D",
    "Mesa's driver for the Raspberry Pi 4, where a block of four rows spills; nothing was timed",
    Costs(
        band_work=10_000_000,
        tallest_block=2,
        busy_invocations=1024,
        largest_team=1,
        has_few_registers=True,
    ),
)

# No tiles, since Mali's shared memory is ordinary cached memory.
MALI = DeviceProfile(
    "Mali",
    "Mesa's driver for the Mali G52, where a block of four rows spills; nothing was timed",
    Costs(
        band_work=30_000_000,
        tallest_block=2,
        busy_invocations=2048,
        largest_team=1,
        has_few_registers=True,
    ),
)

ADRENO = DeviceProfile(
    "Adreno",
    "the limits of Mesa's driver for the Adreno 630, and cautious guesses; nothing was timed",
    Costs(band_work=50_000_000, tallest_block=4, busy_invocations=4096),
)

# The first pattern that is found decides. zink and Direct3D name the device under them.
_PATTERNS = {
    "llvmpipe": LLVMPIPE,
    "softpipe|swiftshader|software": SOFTWARE,
    "nvidia|geforce|quadro|nouveau": NVIDIA,
    r"radeon|amd|\bati\b": AMD,
    "intel": INTEL,
    "apple": APPLE,
    "v3d|broadcom": V3D,
    "mali|immortalis|panfrost|^arm$": MALI,
    r"adreno|freedreno|qualcomm|^fd\d": ADRENO,
}
PROFILES = (*_PATTERNS.values(), GENERIC)


def profile_for(
    renderer: str, vendor: str, capabilities: Capabilities, version: str = ""
) -> DeviceProfile:
    """Choose by GL_RENDERER, or by GL_VENDOR where that names no maker, as "Tesla T4" does not."""
    matches = (
        profile
        for name in (renderer, vendor)
        for pattern, profile in _PATTERNS.items()
        if re.search(pattern, name, re.IGNORECASE)
    )
    profile = replace(next(matches, GENERIC), capabilities=capabilities)
    if profile.name == LLVMPIPE.name and (mesa := re.search(r"Mesa (\d+)\.(\d+)", version)):
        release = int(mesa[1]), int(mesa[2])
        if release >= (26, 0):
            profile = profile.with_costs(
                big_blocks=(Block(8, 2),), jumps_in_sums=False, converts_by_bits=True
            )
        if release >= (26, 2):
            profile = profile.with_costs(twin="caches")
    return profile
