"""Runs one workload under different profiles: checks the values, and times the calls."""

from __future__ import annotations

import math
from collections.abc import Hashable
from time import perf_counter

import numpy as np

from ..common.errors import GLBackendError, LimitError, OutOfMemoryError, ShaderError
from ..compiler import jit, trace
from ..device.profile import DeviceProfile
from ..engine import backend, tensor
from .workloads import Ladder, Workload

_TOLERANCE = 2e-4  # of the largest value; float32 sums in another order differ by far less
_SAMPLE_SECONDS = 0.01  # calls are repeated for this long, to drown the cost of waiting for them
_MOST_CALLS = 500
_MOST_CAPTURES = 256  # each profile has a capture of its own, and none may be dropped mid-timing
_LONGEST_FAULT = 200  # characters; a compiler's log would swamp the report


class UnfitProfile(GLBackendError):
    """A workload failed to compile, or gave wrong values, under a profile."""


class TimedTrial:
    """A workload with its data. Its methods switch the backend to the profile they are given."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        rng = np.random.default_rng(0)
        self._arrays = [rng.random(shape, np.float32) - 0.5 for shape in workload.shapes]
        tensors, count = list(map(tensor, self._arrays)), len(self._arrays) - workload.constants
        self._tensors, weights = tensors[:count], tensors[count:]
        self._function = jit(lambda *given: workload.function(*given, *weights), _MOST_CAPTURES)
        self._passes: dict[DeviceProfile, Hashable] = {}
        self._faults: dict[Hashable, str | None] = {}
        self._expected: np.ndarray | None = None
        self._warmed: set[DeviceProfile] = set()
        self._calls = 1

    def passes_under(self, profile: DeviceProfile) -> Hashable:
        """What would be drawn. Profiles for which this is equal need no comparing."""
        if profile not in self._passes:
            backend().device_profile = profile
            nodes = trace(self._function, *self._tensors).nodes
            self._passes[profile] = tuple(
                (node.description, profile.target_for(node.description)) for node in nodes
            )
        return self._passes[profile]

    def check(self, profile: DeviceProfile) -> None:
        """Raise `UnfitProfile` unless the workload gives NumPy's values."""
        passes = self.passes_under(profile)
        if passes not in self._faults:
            self._faults[passes] = self._fault_under(profile)
        if fault := self._faults[passes]:
            raise UnfitProfile(f"{self.workload.name}: {fault}")

    def _fault_under(self, profile: DeviceProfile) -> str | None:
        backend().device_profile = profile
        if self._expected is None:
            self._expected = self.workload.reference(*self._arrays)
        try:
            # Textures are reused. One that still held the right answer would hide a pass that
            # leaves some of it unwritten. So each check scales an argument by a new number.
            scale = 1 + (len(self._faults) + 1) / 16
            values = self._function(scale * self._tensors[0], *self._tensors[1:]).numpy() / scale
        except (ShaderError, LimitError, OutOfMemoryError) as error:
            return " ".join(str(error).split())[:_LONGEST_FAULT]
        worst = np.abs(values - self._expected).max() / np.abs(self._expected).max()
        return None if worst <= _TOLERANCE else f"the values are wrong, by {worst:.1e}"

    def seconds(self, profile: DeviceProfile) -> float:
        """One sample of the time that a call takes."""
        current = backend()
        current.device_profile = profile
        if profile not in self._warmed:  # the first call captures and compiles
            self._function(*self._tensors)
            self._warmed.add(profile)
        current.synchronize()
        start = perf_counter()
        for _ in range(self._calls):
            self._function(*self._tensors)
        current.synchronize()
        seconds = (perf_counter() - start) / self._calls
        self._calls = min(_MOST_CALLS, math.ceil(_SAMPLE_SECONDS / seconds))
        return seconds

    def numpy_seconds(self) -> float:
        """The best of up to five calls, and of fewer if they are slow."""
        times: list[float] = []
        while len(times) < 5 and sum(times) < 0.2:
            start = perf_counter()
            self._expected = self.workload.reference(*self._arrays)
            times.append(perf_counter() - start)
        return min(times)


def sized_trial(ladder: Ladder, profile: DeviceProfile) -> TimedTrial:
    """Climb to the first size that keeps the device busy, or to the last that it can hold."""
    trial = TimedTrial(ladder.workloads[0])
    for workload in ladder.workloads[1:]:
        if min(trial.seconds(profile) for _ in range(3)) >= ladder.enough_seconds:
            break
        try:
            larger = TimedTrial(workload)
            larger.seconds(profile)
        except (LimitError, MemoryError):
            break
        trial = larger
    return trial
