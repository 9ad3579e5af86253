"""The parity table, exported and run in Chromium: values against the table's references, and
gradients against our own, which tests/parity checks."""

import numpy as np
import pytest

import glbackend as gb
from glbackend.engine.registry import KERNELS
from glbackend.parity import ROWS
from glbackend.parity.check import TOLERANCES, _trials
from glbackend.parity.numeric import error_between, largest

pytestmark = pytest.mark.ci("a browser")

# The time goes into compiling, and the passes of one export share their programs.
GROUPS = np.array_split([name for name in ROWS if not KERNELS[name].host], 12)


def forward_and_back(trial, inputs, dys):
    primals = [inputs[place] for place in trial._places]

    def forward(*primals):
        given = dict(zip(trial._places, primals, strict=True))
        return trial._run([given.get(place, item) for place, item in enumerate(inputs)])

    outputs, pullback = gb.vjp(forward, *primals)
    return {"values": list(outputs), "gradient": list(pullback(dys)) if dys else []}


def by_name(prefix, items):
    return {f"{prefix}.{place}": item for place, item in enumerate(items)}


@pytest.mark.parametrize("kernels", GROUPS, ids=lambda names: f"{names[0]}-{names[-1]}")
def test_kernels_match_in_a_browser(browser, kernels):
    trials = [trial for kernel in kernels for trial in _trials(str(kernel))]
    trials = [t for t in trials if all(array.dtype != object for array in t._arrays)]
    cases, inputs = [], {}
    for number, trial in enumerate(trials):
        with np.errstate(all="ignore"):
            dys = trial._random_like(trial._outputs) if trial._has_gradient else []
        cases.append(gb.tree_map(gb.tensor, (trial._arrays, dys)))
        inputs |= by_name(f"cases.{number}.0", cases[-1][0])
        inputs |= by_name(f"cases.{number}.1", cases[-1][1])

    def every_case(cases):
        return [forward_and_back(trial, *case) for trial, case in zip(trials, cases, strict=True)]

    found = browser.predict(browser.export(every_case, {"cases": cases}), inputs)

    failures = []
    for number, (trial, case) in enumerate(zip(trials, cases, strict=True)):
        gradients = forward_and_back(trial, *case)["gradient"] if case[1] else []
        with np.errstate(all="ignore"):
            wanted = {
                "values": zip(trial._outputs, trial._floors, strict=True),
                "gradient": [(item.numpy(), largest(item.numpy())) for item in gradients],
            }
            for check, pairs in wanted.items():
                for name, (want, floor) in by_name(f"output.{number}.{check}", pairs).items():
                    error = error_between(found.pop(name), want, floor)
                    if not error <= TOLERANCES["values"]:
                        failures.append(f"{check} of {trial}: error {error:.2g}")
    assert not failures, "\n".join(failures)
    assert trials and not found
