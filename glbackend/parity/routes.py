"""Checks the routes and shader variants that the table's small cases never take.

Real models get tiles, big blocks, teams and bands only at sizes that would take long to check. So
the profile's thresholds are moved, until work of a middling size takes each route that it has.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..common.dtypes import Array
from ..compiler import jit, trace
from ..device.profile import DeviceProfile
from ..engine import tensor
from ..engine.backends import using_profile
from ..glsl import Description
from .check import Result, note_error
from .numeric import error_between, largest, widen
from .route_cases import CASES, RouteCase

_EVERY_DEVICE_IDLES = 1 << 30  # as `busy_invocations`, so that every sum is shared out
_BAND_WORK = 20_011


class Route(NamedTuple):
    """A case under a profile, where it runs some variant of a shader that no earlier one did."""

    name: str
    profile: DeviceProfile
    case: RouteCase
    passes: list[Description]


def routes_of(profile: DeviceProfile) -> list[Route]:
    """Found by tracing every case under every variation, which compiles next to nothing."""
    found, seen = [], set[Hashable]()
    for setting, varied in _variations(profile):
        with using_profile(varied):
            for name, case in CASES.items():
                arrays = [np.zeros(shape, np.float32) for shape in case.shapes]
                function, arguments = _captured(case, arrays)
                passes = [node.description for node in trace(function, *arguments).nodes]
                if new := {(case.precision, _variant(varied, item)) for item in passes} - seen:
                    seen |= new
                    found.append(Route(f"{name}, {setting}", varied, case, passes))
    return found


def check_route(route: Route) -> Result:
    """Once with an epilogue, as a layer of a network has, and once with its sizes baked in."""
    result = Result(route.name)
    rng = np.random.default_rng(list(route.name.encode()))  # so no texture holds the answer yet
    case, baking = route.case, route.profile.with_costs(work_before_baking=0)
    with using_profile(route.profile):
        note_error(result, route.name, "values", lambda: _error(case, rng, has_epilogue=True))
    with using_profile(baking):
        note_error(result, route.name, "baked", lambda: _error(case, rng, has_epilogue=False))
    return result


def _variations(profile: DeviceProfile) -> Iterator[tuple[str, DeviceProfile]]:
    costs = profile.costs
    large = profile.with_costs(
        most_vertex_work=0,
        big_shader_steps=0,
        busy_invocations=1,
        fewest_tiles=1,
        tiles=(),
        big_blocks=(),
        band_work=None,
        winograd_channels=None,
        longest_strip=0,
    )
    forms = {
        "in blocks": large,
        "in shares": large.with_costs(busy_invocations=_EVERY_DEVICE_IDLES),
    }
    for block in costs.big_blocks:
        name = f"{block.rows}x{4 * block.columns} blocks"
        forms[f"in {name}"] = large.with_costs(big_blocks=(block,))
        # Enough invocations for the block to be chosen, and too few to leave its sums whole.
        forms[f"in shared {name}"] = large.with_costs(big_blocks=(block,), busy_invocations=400)
    for tile in profile.tiles:
        name = f"in {tile.rows}x{4 * tile.columns} tiles of {tile.invocations}"
        forms[name] = large.with_costs(tiles=(tile,))
    if costs.longest_strip:
        forms["in strips"] = large.with_costs(longest_strip=costs.longest_strip)
    yield from forms.items()
    yield "as it is", profile
    yield "as a large pass", large.with_costs(discards_below=0)
    if costs.winograd_channels is not None:
        yield "by Winograd", large.with_costs(winograd_channels=1, winograd_saving=0)
    if costs.band_work is not None:
        for name, form in forms.items():
            yield f"{name} and bands", form.with_costs(band_work=_BAND_WORK)


def _variant(profile: DeviceProfile, description: Description) -> Hashable:
    """What sets a pass apart from others, as far as the profile has a say in it."""
    target, matrix, body = profile.target_for(description), description.matrix, description.body
    sharing = matrix and (matrix.tile, matrix.team > 1)
    if (most := profile.costs.band_work) and description.work > most:
        return "banded", target.stage, sharing, description.block_texels > 1
    if body is None:
        return target, description.name == "Epilogue"
    shape = matrix and (matrix.block, body.defines, bool(description.epilogue))
    return target, body.source.name, sharing, shape


def _captured(
    case: RouteCase, arrays: list[Array], finish: Callable[[Any], Any] = lambda result: result
) -> tuple[Callable[..., Any], list[Any]]:
    tensors = list(map(tensor, arrays))
    count = len(tensors) - case.constants
    function = jit(
        lambda *arguments: finish(case.function(*arguments, *tensors[count:])),
        donate=(0,) * case.donates,
        precision=case.precision,
    )
    return function, tensors[:count]


def _error(case: RouteCase, rng: np.random.Generator, has_epilogue: bool) -> float:
    def draw(shape: tuple[int, ...]) -> Array:
        values = rng.standard_normal(shape, np.float32)
        return values if case.precision == "float32" else np.sign(np.round(values))

    arrays = list(map(draw, case.shapes))
    want = case.reference(*map(widen, arrays))
    if has_epilogue and not case.donates:
        bias = draw(want.shape[-1:])
        function, arguments = _captured(case, arrays, lambda result: result + bias)
        want = want + bias
    else:
        function, arguments = _captured(case, arrays)
    return error_between(function(*arguments).numpy(), want, largest(want))
