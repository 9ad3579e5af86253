"""What programs of blocked sums share: how a long sum is shared out, and put together again."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...common.shapes import Shape, ceil_div, round_up
from ...common.symbols import largest, smallest
from ...device.profile import DeviceProfile
from ...engine import Backend, Tensor
from ...glsl import GPGPUProgram, Size
from ...glsl.division import Block
from .reduce import SUM, reduce
from .remap import pad_to

LONGEST_PART = 2048  # steps; short enough for float32 sums to stay accurate
_SHORTEST_PART = 32
_SHORTEST_SHARE = 8  # of a team's member, which costs no further pass
_LARGEST_TEAM_BLOCK = 8  # texels; more would not fit in shared memory


@dataclass(frozen=True, kw_only=True)
class SumProgram(GPGPUProgram):
    """Computes matrices whose entries are sums of `total_steps` steps. `share_sums` fills this in.

    Each part of the sums is a further stack of matrices, which `finish_sums` adds up.
    """

    output_shape: Shape
    block: Block
    team: int
    group_width: int
    exact: bool
    total_steps: Size[int]
    steps_per_part: Size[int]

    @property
    def loop_steps(self) -> int:
        return self.steps_per_part


def share_sums(
    profile: DeviceProfile, result: Shape, block: Block, steps: int, *, always_splits: bool = False
) -> dict[str, Any]:
    """Cut sums into parts, for the loop budget and to keep the device busy.

    `result` is [matrices, rows, columns]. Returns the fields of a `SumProgram`. In a compute shader
    the parts go to a team within a work group, unless the sums are too long or it `always_splits`.
    """
    matrices, rows, columns = result
    blocks = matrices * ceil_div(rows, block.rows) * ceil_div(columns, 4 * block.columns)
    spare = profile.costs.busy_invocations // blocks
    in_teams = profile.routes.usual == "compute" and steps <= LONGEST_PART and not always_splits
    if in_teams:
        fits = block.rows * block.columns <= _LARGEST_TEAM_BLOCK
        members = profile.costs.largest_team if fits else 1
        wanted = largest(1, smallest(spare, steps // _SHORTEST_SHARE, members))
    else:
        busy = smallest(spare, steps // _SHORTEST_PART)
        wanted = largest(ceil_div(steps, LONGEST_PART), busy)
    steps_per_part = ceil_div(steps, wanted)
    shares = ceil_div(steps, steps_per_part)
    parts, team = (1, shares) if in_teams else (shares, 1)
    return {
        "output_shape": (parts * matrices, rows, round_up(columns, 4)),
        "block": block,
        "team": team,
        "group_width": profile.costs.group_width,
        "exact": parts > 1,
        "total_steps": steps,
        "steps_per_part": steps_per_part,
    }


def finish_sums(backend: Backend, sums: Tensor, result: Shape) -> Tensor:
    """Add up the parts and cut off the spare columns. With neither, the blocks stay as they are."""
    by_part = sums.read_as((sums.shape[0] // result[0], result[0], *sums.shape[1:]))
    return pad_to(backend, reduce(backend, by_part, SUM, [0]), result)
