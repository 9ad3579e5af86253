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
from .trials import TimedTrial, UnfitProfile

_ROUNDS = 6
_LEAST_GAIN = 1.03
_STANDARD_ERRORS = 2.5  # by which a gain must stand out from the scatter between rounds
_HOPELESS = 0.8  # a candidate below this share of the speed in its first two rounds gets no more
_WORTH_TUNING = 0.6  # a dispatch path this close to the fastest may overtake it once tuned
_SCREENING_SHARE = 0.6  # of a path's time; the rest is for the candidates that look good
_CLOSING_SHARES = 0.25  # of a path's time, kept for comparing the paths and for the last check

Change = tuple[str, Any]  # a setting, and a value for it or a tile to toggle


class Search:
    """Looks for a tuning of `built_in` until `deadline`, a time on the monotonic clock."""

    def __init__(
        self,
        built_in: DeviceProfile,
        trials: Sequence[TimedTrial],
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
        paths = self._promising_paths()
        best = self._improved(paths[0], self._share_of_time(len(paths) + _CLOSING_SHARES))
        for done, rival in enumerate(paths[1:], 1):
            tuned = self._improved(rival, self._share_of_time(len(paths) - done + _CLOSING_SHARES))
            if is_clear_win(self._gains(best, tuned)):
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

    def _improved(self, tuning: Tuning, deadline: float) -> Tuning:
        """Give every change a short trial, and then the best of them a full one, in that order."""
        changes: list[Change] = [("tiles", tile) for tile in TILES]
        changes += [(name, v) for name in CHOICES if name != "dispatch" for v in CHOICES[name]]
        screened_by = monotonic() + _SCREENING_SHARE * (deadline - monotonic())
        hopeful: list[tuple[float, Change]] = []
        for done, change in enumerate(changes):
            if not self._has_time():
                return tuning
            until = self._share_of_time(len(changes) - done, screened_by)
            if (gain := self._screen(tuning, self._changed(tuning, change), until)) >= 1:
                hopeful.append((gain, change))
        for gain, change in sorted(hopeful, key=lambda entry: -entry[0]):
            if monotonic() >= deadline:
                self.ran_out_of_time |= gain > _LEAST_GAIN
            elif is_clear_win(self._gains(tuning, candidate := self._changed(tuning, change))):
                tuning = candidate
        return tuning

    def _changed(self, tuning: Tuning, change: Change) -> Tuning:
        name, option = change
        value = _toggled(self._value(tuning, name), option) if name == "tiles" else option
        candidate = {**tuning, name: value}
        if value == self._value({}, name):
            del candidate[name]
        return candidate

    def _screen(self, holder: Tuning, challenger: Tuning, until: float) -> float:
        """A rough speed-up, on as many of the workloads that it changes as there is time for.

        It is 1 if it changes none, which another change may yet alter, and 0 if it is no better.
        """
        gains = []
        for trial in self._changed_trials(holder, challenger):
            if not self._is_fit(trial, challenger):
                return 0
            rounds = (self._round([trial], holder, challenger, turn) for turn in range(2))
            gains.append(statistics.geometric_mean(rounds))
            if monotonic() >= until:
                break
        gain = statistics.geometric_mean(gains or [1])
        return gain if gain > _LEAST_GAIN or not gains else 0

    def _gains(self, holder: Tuning, challenger: Tuning) -> list[float]:
        """How many times faster the challenger is in each round, on all the work it changes."""
        trials = list(self._changed_trials(holder, challenger))
        gains: list[float] = []
        if not (trials and all(self._is_fit(trial, challenger) for trial in trials)):
            return gains
        while len(gains) < _ROUNDS:
            gains.append(self._round(trials, holder, challenger, len(gains)))
            # Give up on a candidate that has lost two rounds badly, or three at all.
            if len(gains) > 1 and max(gains) < (_HOPELESS if len(gains) == 2 else 1):
                break
        return gains

    def _changed_trials(self, holder: Tuning, challenger: Tuning) -> Iterator[TimedTrial]:
        old, new = self.profile(holder), self.profile(challenger)
        changes = [name for name in challenger if challenger[name] != holder.get(name)]
        self._on_step(f"{new.costs.dispatch}: {', '.join(changes)}")
        return (t for t in self.trials if t.passes_under(old) != t.passes_under(new))

    def _is_fit(self, trial: TimedTrial, tuning: Tuning) -> bool:
        try:
            trial.check(self.profile(tuning))
        except UnfitProfile as error:
            self.dropped.append(f"{'; '.join(describe(tuning))} ({error})")
            return False
        return True

    def _round(
        self, trials: list[TimedTrial], holder: Tuning, challenger: Tuning, turn: int
    ) -> float:
        # They take turns to go first, so that a clock speed that drifts favours neither.
        old, new = self.profile(holder), self.profile(challenger)
        order = (old, new) if turn % 2 else (new, old)
        times = [{profile: trial.seconds(profile) for profile in order} for trial in trials]
        return statistics.geometric_mean(time[old] / time[new] for time in times)

    def _value(self, tuning: Tuning, name: str) -> Any:
        return getattr(self.profile(tuning).costs, name)

    def _share_of_time(self, shares: float, deadline: float | None = None) -> float:
        """When the first of so many equal shares of the time that is left ends."""
        now = monotonic()
        return now + ((self._deadline if deadline is None else deadline) - now) / shares

    def _has_time(self) -> bool:
        self.ran_out_of_time |= monotonic() >= self._deadline
        return monotonic() < self._deadline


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
