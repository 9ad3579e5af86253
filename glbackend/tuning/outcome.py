"""A whole run of tuning, from sizing the workloads to the table of results."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from ..device.tuned import Tuning
from ..engine import backend
from ..engine.backends import using_profile
from .search import Search, describe
from .trials import sized_trial
from .workloads import Workload, ladders

_SAMPLES = 5
_NEVER = 1 << 62
_SEARCH_SHARE = 0.9  # of the time; the rest is for confirming the result and for the table


class Speeds(NamedTuple):
    """A workload's rates, in its own unit."""

    workload: Workload
    before: float
    after: float
    numpy: float


class TuningOutcome(NamedTuple):
    tuning: Tuning
    speeds: list[Speeds]
    dropped: list[str]
    ran_out_of_time: bool

    def __str__(self) -> str:
        lines = [f"{'':<44}{'':<8}{'before':>10}{'after':>10}{'NumPy':>10}"]
        for workload, *rates in self.speeds:
            cells = "".join(f"{rate:10.{2 if rate < 100 else 0}f}" for rate in rates)
            lines.append(f"{workload.name:<44}{workload.unit:<8}{cells}")
        if self.tuning:
            gain = statistics.geometric_mean(row.after / row.before for row in self.speeds)
            lines += ["", f"{gain:.2f} times as fast (geometric mean), with:"]
            lines += [f"  {setting}" for setting in describe(self.tuning)]
        else:
            lines += ["", "Nothing beat the built-in profile by more than the noise."]
        if self.dropped:
            lines += ["", "Dropped as faulty:", *(f"  {reason}" for reason in self.dropped)]
        if self.ran_out_of_time:
            lines += ["", "Time ran out before every candidate was tried: raise --seconds."]
        return "\n".join(lines)


def tune(seconds: float, on_step: Callable[[str], None] = lambda _: None) -> TuningOutcome:
    """Tune the backend in use, starting from its built-in profile. It is left as it was found."""
    deadline = monotonic() + _SEARCH_SHARE * seconds
    # Baking and Winograd's method wait until they repay a compile, which must not be mid-timing.
    # Unbaked, the workloads also share their shaders, so that a candidate costs few compiles.
    own = backend().device.context.profile
    before = own.with_costs(work_before_baking=_NEVER, winograd_saving=0)
    with using_profile(before):
        trials, numpy_times = [], []
        for ladder in ladders():
            on_step("sizing the workloads")
            trials.append(trial := sized_trial(ladder, before))
            numpy_times.append(trial.numpy_seconds())
            trial.check(before)

        search = Search(before, trials, deadline=deadline, on_step=on_step)
        tuning = search.run()
        after, speeds = search.profile(tuning), []
        for trial, numpy_time in zip(trials, numpy_times, strict=True):
            on_step("timing the result")
            is_changed = trial.passes_under(before) != trial.passes_under(after)
            profiles = (before, after) if is_changed else (before,)
            samples = [[trial.seconds(profile) for profile in profiles] for _ in range(_SAMPLES)]
            medians = [statistics.median(times) for times in zip(*samples, strict=True)]
            times = (medians[0], medians[-1], numpy_time)
            speeds.append(Speeds(trial.workload, *(trial.workload.amount / t / 1e9 for t in times)))
    return TuningOutcome(tuning, speeds, search.dropped, search.ran_out_of_time)
