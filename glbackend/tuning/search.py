"""Changes one setting at a time, and keeps a change if it is right and plainly faster."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from typing import Any

from ..device.profile import DeviceProfile
from ..device.tuned import CHOICES, TILES, Tuning
from ..glsl.division import Tile
from .trials import Trial, UnfitProfile

_ROUNDS = 6
_LEAST_GAIN = 1.03
_STANDARD_ERRORS = 2.5  # by which a gain must stand out from the scatter between rounds
_HOPELESS = 0.8  # a candidate below this share of the speed in its first two rounds gets no more
_WORTH_TUNING = 0.6  # a dispatch path this close to the fastest may overtake it once tuned

_ORDER = (
    "tiles",
    "big_blocks",
    "busy_invocations",
    "fewest_tiles",
    "largest_team",
    "widest_window",
    "depthwise_rows",
    "shortest_chunk",
)


class Search:
    """Looks for a tuning of `built_in` until `deadline`, a time on the monotonic clock."""

    def __init__(
        self,
        built_in: DeviceProfile,
        trials: Sequence[Trial],
        *,
        deadline: float,
        on_step: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.built_in = built_in
        self.trials = trials
        self.dropped: list[str] = []  # candidates that were wrong or failed to compile, and why
        self.ran_out_of_time = False
        self._deadline = deadline
        self._on_step = on_step

    def profile(self, tuning: Tuning) -> DeviceProfile:
        return self.built_in.with_costs(**tuning)

    def run(self) -> Tuning:
        """Return the settings to change, which are none if nothing beat the built-in profile."""
        leader, *rivals = self._promising_paths()
        best = self._improved(leader)
        for rival in rivals:
            if self._has_time() and is_clear_win(self._gains(best, tuned := self._improved(rival))):
                best = tuned
        # Of many candidates, one may win by luck. So the whole must win again.
        return best if is_clear_win(self._gains({}, best)) else {}

    def _promising_paths(self) -> list[Tuning]:
        """The dispatch paths that are worth tuning, with the fastest first."""
        speeds: list[tuple[float, Tuning]] = [(1, {})]
        for path in CHOICES["dispatch"] if self.built_in.capabilities.has_compute else ():
            is_new = path != self._value({}, "dispatch")
            if is_new and self._has_time() and (gains := self._gains({}, {"dispatch": path})):
                speed = statistics.median(gains)
                speeds.append((speed if is_clear_win(gains) else min(speed, 1), {"dispatch": path}))
        speeds.sort(key=lambda entry: -entry[0])
        return [tuning for speed, tuning in speeds if speed >= _WORTH_TUNING * speeds[0][0]]

    def _improved(self, tuning: Tuning) -> Tuning:
        for name in _ORDER:
            for option in TILES if name == "tiles" else CHOICES[name]:
                if not self._has_time():
                    return tuning
                value = _toggled(self._value(tuning, name), option) if name == "tiles" else option
                candidate = {**tuning, name: value}
                if value == self._value({}, name):
                    del candidate[name]
                if is_clear_win(self._gains(tuning, candidate)):
                    tuning = candidate
        return tuning

    def _gains(self, holder: Tuning, challenger: Tuning) -> list[float]:
        """How many times faster the challenger is in each round, on the work that it changes."""
        old, new = self.profile(holder), self.profile(challenger)
        changes = [name for name in challenger if challenger[name] != holder.get(name)]
        self._on_step(f"{new.costs.dispatch}: {', '.join(changes)}")
        trials = [t for t in self.trials if t.passes_under(old) != t.passes_under(new)]
        try:
            for trial in trials:
                trial.check(new)
        except UnfitProfile as error:
            self.dropped.append(f"{'; '.join(describe(challenger))} ({error})")
            return []
        gains: list[float] = []
        while trials and len(gains) < _ROUNDS:
            # They take turns to go first, so that a clock speed that drifts favours neither.
            order = (old, new) if len(gains) % 2 else (new, old)
            times = [{profile: trial.seconds(profile) for profile in order} for trial in trials]
            gains.append(statistics.geometric_mean(time[old] / time[new] for time in times))
            # Give up on a candidate that has lost two rounds badly, or three at all.
            if len(gains) > 1 and max(gains) < (_HOPELESS if len(gains) == 2 else 1):
                break
        return gains

    def _value(self, tuning: Tuning, name: str) -> Any:
        return getattr(self.profile(tuning).costs, name)

    def _has_time(self) -> bool:
        self.ran_out_of_time = monotonic() >= self._deadline
        return not self.ran_out_of_time


def is_clear_win(gains: Sequence[float]) -> bool:
    """Whether the rounds' speed-ups are both worth having and too steady to be noise."""
    if len(gains) < _ROUNDS:
        return False
    logs = [math.log(gain) for gain in gains]
    noise = _STANDARD_ERRORS * statistics.stdev(logs) / math.sqrt(len(logs))
    return statistics.fmean(logs) > max(math.log(_LEAST_GAIN), noise)


def describe(tuning: Tuning) -> Iterator[str]:
    """Each setting in words. Blocks and tiles are given in rows by columns of numbers."""
    for name, value in tuning.items():
        if isinstance(value, tuple):
            value = ", ".join(map(_size, value)) or "none"
        yield f"{name} = {value}"


def _size(part: Any) -> str:
    size = f"{part.rows}x{4 * part.columns}"
    return f"{size} in blocks of {_size(part.block)}" if isinstance(part, Tile) else size


def _toggled(tiles: tuple[Tile, ...], tile: Tile) -> tuple[Tile, ...]:
    """Remove the tile, or else add it. A product takes the first that suits, so large ones lead."""
    if tile in tiles:
        return tuple(other for other in tiles if other != tile)
    return tuple(sorted((tile, *tiles), key=lambda tile: -tile.rows * tile.columns))
