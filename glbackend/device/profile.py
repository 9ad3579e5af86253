"""All that depends on the driver, in one value that is chosen once and passed down."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..common.errors import DeviceError
from ..common.shapes import as_choice
from ..glsl.description import Block, Description, Tile
from ..glsl.layout import Blocking, Layout, layout_for
from .routes import Routes

_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "software")


@dataclass(frozen=True)
class DeviceProfile:
    """Capabilities, workarounds and sizes. The defaults are the cautious ones."""

    name: str
    basis: str  # what the numbers rest on

    # What the driver can do. `profile_for` fills these in.
    has_compute: bool = False
    max_side: int = 2048  # of a texture
    draw_buffers: int = 8  # as OpenGL 3.3 promises

    # The shader stages that `auto` dispatch uses if there are compute shaders, and those in use.
    auto_routes: Routes = Routes("compute", has_big_blocks=True)  # noqa: RUF009 - immutable
    routes: Routes = Routes("fragment")  # noqa: RUF009 - immutable

    # Workarounds.
    is_software: bool = False  # later stages and readbacks can overtake draws, so wait for those
    band_work: int | None = 200_000_000  # more fetches than this are cut up, for the watchdog

    # Sizes.
    big_blocks: tuple[Block, ...] = ()  # for compute shaders, beside those that fit draw buffers
    depthwise_rows: int = 4  # the pixels that a block of a depthwise convolution takes
    widest_window: int = 1  # the taps of a convolution that a block takes at once
    tiles: tuple[Tile, ...] = ()
    fewest_tiles: int = 16  # with fewer work groups than this, most of the device would idle
    busy_invocations: int = 8192  # sums are shared out until a pass has this many invocations
    shortest_chunk: int = 32  # of a reduction that would otherwise leave the device idle
    largest_team: int = 16  # of invocations that share one block's sum within a work group

    def __hash__(self) -> int:
        return hash((self.name, self.routes))  # quick, since every call of a jit function asks

    @property
    def max_block_texels(self) -> int:
        return 32 if self.routes.usual == "compute" else self.draw_buffers

    def layout_for(
        self, elements: int, is_integer: bool, planes: int = 1, *, is_half: bool = False
    ) -> Layout:
        return layout_for(elements, is_integer, planes, self.max_side, is_half)

    def output_of(
        self, description: Description, is_integer: bool, *, is_half: bool = False
    ) -> tuple[Layout, Blocking | None]:
        """The texture that a pass writes, and its order if that is not row-major."""
        elements, planes, blocking = description.storage_on(self.routes.target_for(description))
        return self.layout_for(elements, is_integer, planes, is_half=is_half), blocking

    def with_dispatch(self, mode: str) -> DeviceProfile:
        """Return the profile for "auto", "fragment" or "compute" dispatch."""
        if as_choice(mode, "GLBACKEND_DISPATCH", ("auto", "fragment", "compute")) == "auto":
            routes = self.auto_routes if self.has_compute else Routes("fragment")
        elif mode == "compute" and not self.has_compute:
            raise DeviceError(
                "compute dispatch needs OpenGL 4.3, which this driver lacks; "
                "set GLBACKEND_DISPATCH to fragment or auto"
            )
        else:
            routes = Routes(mode, has_big_blocks=mode == "compute")
        return replace(self, routes=routes)


# In elements: 128 x 128, 128 x 64 and 64 x 64. Only the first takes more than 128 registers.
_LARGE_TILE = Tile(Block(8, 2), 16, 16)
_MEDIUM_TILE = Tile(Block(8, 1), 16, 16)
_SMALL_TILE = Tile(Block(4, 1), 16, 16)

GENERIC = DeviceProfile("generic", "cautious guesses; nothing was measured")

LLVMPIPE = DeviceProfile(
    "llvmpipe",
    "timings on Mesa 22.3 and 26.2",
    auto_routes=Routes("fragment", has_big_blocks=True, has_vertex=True),
    is_software=True,
    band_work=None,
    big_blocks=(Block(8, 2),),
    depthwise_rows=8,
    widest_window=7,
    tiles=(_LARGE_TILE,),
    fewest_tiles=64,
    busy_invocations=256,
    shortest_chunk=512,
    largest_team=1,
)

INTEL = DeviceProfile(
    "Intel",
    "the register counts of Mesa's compiler for Skylake and Tiger Lake; nothing was timed",
    tiles=(_MEDIUM_TILE, _SMALL_TILE),
)

AMD = DeviceProfile(
    "AMD",
    "the register counts of Mesa's compiler for Renoir and Navi 21; nothing was timed",
    tiles=(_MEDIUM_TILE, _SMALL_TILE),
    busy_invocations=16_384,
)

NVIDIA = DeviceProfile(
    "NVIDIA",
    "timings of earlier, hand-written shaders on an H200; these programs were not run",
    band_work=10_000_000_000,
    widest_window=3,
    big_blocks=(Block(8, 2),),
    tiles=(_LARGE_TILE, _MEDIUM_TILE, _SMALL_TILE),
    fewest_tiles=64,
    busy_invocations=32_768,
)

APPLE = DeviceProfile(
    "Apple",
    "OpenGL 4.1, which has only fragment shaders; nothing was compiled or timed",
    band_work=500_000_000,
    busy_invocations=16_384,
)

# The first of these words that a renderer's name holds decides. zink names the device under it.
_BY_KEYWORD = {
    **dict.fromkeys(_SOFTWARE_RENDERERS, LLVMPIPE),
    **dict.fromkeys(("nvidia", "geforce", "quadro"), NVIDIA),
    **dict.fromkeys(("radeon", "amd"), AMD),
    "intel": INTEL,
    "apple": APPLE,
}


def profile_for(renderer: str, *, version: int, max_side: int, is_core: bool) -> DeviceProfile:
    """Choose a context's profile. `version` is 330 for OpenGL 3.3."""
    name = renderer.lower()
    profile = next((found for word, found in _BY_KEYWORD.items() if word in name), GENERIC)
    is_llvmpipe = "llvmpipe" in name
    # Only llvmpipe gains from the vertex stage, and a compatibility profile refuses to draw into
    # integers without a fragment shader.
    routes = profile.auto_routes._replace(
        has_vertex=is_core and is_llvmpipe,
        has_images=is_llvmpipe,
        shares_programs=is_llvmpipe,
        has_winograd=is_llvmpipe,
    )
    return replace(profile, has_compute=version >= 430, max_side=max_side, auto_routes=routes)
