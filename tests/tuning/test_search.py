"""The search, on made-up times, and the command, on real work with a made-up clock."""

import itertools
import math

import numpy as np
import pytest

import glbackend as gb
from glbackend.cli import main
from glbackend.device.families import GENERIC
from glbackend.device.tuned import CHOICES, TILES, read_tuning
from glbackend.tuning import outcome, workloads
from glbackend.tuning.search import Search
from glbackend.tuning.trials import TimedTrial, UnfitProfile, sized_trial
from glbackend.tuning.workloads import Ladder

DEVICE = GENERIC.with_capabilities(has_compute=True)


class MadeUpTrial:
    def __init__(self, seconds, is_wrong=lambda profile: False):
        self.seconds, self._is_wrong = seconds, is_wrong

    def passes_under(self, profile):
        return profile

    def check(self, profile):
        if self._is_wrong(profile):
            raise UnfitProfile("the values are wrong")


def search(trial, device=DEVICE, deadline=math.inf):
    return Search(device, [trial], deadline=deadline)


def test_it_keeps_what_wins_and_nothing_else():
    def seconds(profile):
        return 1 - 0.2 * (TILES[3] in profile.costs.tiles) - 0.2 * (profile.costs.largest_team == 4)

    assert search(MadeUpTrial(seconds)).run() == {"tiles": (TILES[3],), "largest_team": 4}


def test_a_path_that_wins_only_once_tuned_is_found():
    def seconds(profile):
        if profile.routes.has_big_blocks:
            return 1
        return 0.5 if profile.costs.widest_window == 5 else 1.2

    assert search(MadeUpTrial(seconds)).run() == {"dispatch": "fragment", "widest_window": 5}


@pytest.mark.parametrize("path", ["mixed", "fragment"])
def test_the_fastest_path_wins(path):
    trial = MadeUpTrial(lambda profile: 0.5 if profile.costs.dispatch == path else 1)
    assert search(trial).run() == {"dispatch": path}


def test_without_compute_shaders_the_path_stays():
    trial = MadeUpTrial(lambda profile: 1 if profile.routes.usual == "fragment" else 0.1)
    assert search(trial, GENERIC).run() == {}


def test_noise_and_slight_gains_change_nothing(rng):
    assert search(MadeUpTrial(lambda p: 1 - 0.02 * (p.costs.largest_team == 4))).run() == {}
    noisy = MadeUpTrial(lambda _: rng.lognormal(0, 0.2))
    assert sum(bool(search(noisy).run()) for _ in range(30)) <= 1


def test_a_fast_but_wrong_candidate_is_dropped():
    found = search(
        MadeUpTrial(lambda p: 1 / p.costs.largest_team, lambda p: p.costs.largest_team == 32)
    )
    assert found.run() == {}
    assert "largest_team = 32 (the values are wrong)" in found.dropped


def test_it_stops_at_the_deadline():
    found = search(MadeUpTrial(lambda profile: 1 / profile.costs.largest_team), deadline=0)
    assert found.run() == {} and found.ran_out_of_time


def test_every_candidate_is_tried_within_the_time_however_slow_the_workloads(monkeypatch):
    clock, tried = [0.0], set()

    def seconds(profile):
        clock[0] += 0.05
        tried.add(profile.costs)
        return 0.5 if profile.costs.winograd_channels == 64 else 1

    monkeypatch.setattr("glbackend.tuning.search.monotonic", lambda: clock[0])
    found = Search(GENERIC, [MadeUpTrial(seconds)] * 15, deadline=100)
    assert found.run() == {"winograd_channels": 64}
    assert clock[0] < 100 and not found.ran_out_of_time
    for name in CHOICES.keys() - {"dispatch"}:
        assert {getattr(costs, name) for costs in tried} == set(CHOICES[name])


def test_a_workload_can_show_what_winograd_gains(own):
    trial = TimedTrial(workloads._convolution((1, 14, 14, 32), 3))
    winograd = own.with_costs(winograd_channels=32, winograd_saving=0)
    assert trial.passes_under(winograd) != trial.passes_under(own)
    trial.check(winograd)


@pytest.fixture
def own():
    profile = gb.backend().device_profile
    yield profile
    gb.backend().device_profile = profile


def test_each_workload_gives_numpys_values(own):
    for ladder in workloads.ladders():
        TimedTrial(ladder.workloads[0]).check(own)


@pytest.mark.parametrize(
    ("value", "fault"),
    [("1.001 * getX(i)", "wrong"), ("getX(i) * 0.0 / 0.0", "wrong"), ("oops", "failed to compile")],
)
def test_a_trial_notices_faults(own, value, fault):
    class Program:
        variable_names, output_shape = ("X",), (8,)
        user_code = f"void main() {{ int i = getOutputCoords(); setOutput({value}); }}"

    def function(x):
        return gb.backend().run_webgl_program(Program(), [x])

    with pytest.raises(UnfitProfile, match=fault):
        TimedTrial(workloads.Workload("copy", ((8,),), function, np.copy, 32)).check(own)


@pytest.mark.parametrize(("speed", "side"), [(1e3, 8), (1e5, 32), (1e9, 64)])
def test_work_grows_with_the_speed(own, monkeypatch, speed, side):
    monkeypatch.setattr(TimedTrial, "seconds", lambda self, _: self.workload.amount / speed)
    ladder = Ladder([workloads._sum(side) for side in (8, 16, 32, 64)], enough_seconds=0.02)
    assert sized_trial(ladder, own).workload.shapes == ((side, side),)


def test_the_command_prints_and_stores_the_winner(monkeypatch, capsys, cache, own):
    def seconds(trial, profile):
        measured(trial, profile)
        return 1e-6 if profile.costs.shortest_chunk == 8 else 2e-6

    measured = TimedTrial.seconds
    monkeypatch.setattr(TimedTrial, "seconds", seconds)
    monkeypatch.setattr("glbackend.tuning.trials.perf_counter", itertools.count().__next__)
    monkeypatch.setattr(outcome, "ladders", lambda: [Ladder([workloads._column_sums(250, 4)])])
    assert main(["tune", "--dry-run"]) == 0 and not cache.exists()
    assert main(["tune"]) == 0
    printed = capsys.readouterr().out
    assert "column sums, 250x4 GB/s 2.00 4.00" in " ".join(printed.split())
    assert gb.backend().renderer in printed and "shortest_chunk = 8" in printed
    assert read_tuning(gb.backend().device.context) == {"shortest_chunk": 8}
    assert gb.backend().device_profile is own


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf"])
def test_a_bad_budget_is_refused(capsys, seconds):
    assert main(["tune", f"--seconds={seconds}"]) == 1
    assert "--seconds must be a positive number" in capsys.readouterr().err
