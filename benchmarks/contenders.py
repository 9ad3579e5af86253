"""Times each library on the workloads and the model. Times are milliseconds by name."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import glbackend as gb

from . import transformer
from .mobilenet import INPUT_SHAPE, MobileNet
from .timing import RUNS, SAMPLES, check, milliseconds, sample, steady, values
from .workloads import Workload

MODEL_FIRST, MODEL_STEADY = "MobileNetV2, first prediction", "MobileNetV2"
_TFJS = Path(__file__).with_name("tfjs")
Times = dict[str, float]


class Contest:
    """Kernels are checked against float64 NumPy, and the peers' models against glbackend's."""

    def __init__(self, workloads: list[Workload], folder: Path) -> None:
        self._workloads = workloads
        self._network = MobileNet()
        self._model_path = self._network.save(folder)
        self._image = values(INPUT_SHAPE, 0)
        self._expected = {
            workload.name: sample(workload.with_numpy([a.astype(float) for a in workload.arrays()]))
            for workload in workloads
        }

    def glbackend(self) -> Times:
        """Call this first, so that the model inherits no compiled programs."""
        gb.neg(gb.ones((33, 33))).numpy()  # the driver's own start-up is not timed
        model = gb.load_model(self._model_path)

        def predict() -> np.ndarray:
            return model.predict(self._image).numpy()

        def prepare(workload: Workload) -> Callable[[], Any]:
            inputs = dict(zip(workload.inputs, map(gb.tensor, workload.arrays()), strict=True))
            return partial(gb.run_kernel, workload.kernel, inputs, workload.attrs)

        times = {MODEL_FIRST: milliseconds(predict), MODEL_STEADY: steady(predict)[0]}
        self._expected[MODEL_STEADY] = predict()
        for name, call in transformer.in_glbackend().items():
            self._expected[name], times[name] = call(), steady(call)[0]
        return self._kernels("glbackend", prepare, gb.synchronize, np.asarray) | times

    def numpy(self) -> Times:
        def prepare(workload: Workload) -> Callable[[], Any]:
            arrays = workload.arrays()
            return lambda: np.ascontiguousarray(workload.with_numpy(arrays))

        return self._kernels("NumPy", prepare, lambda: None, np.asarray)

    def torch(self, torch: Any, device: str) -> Times:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False

        def prepare(workload: Workload) -> Callable[[], Any]:
            inputs = [torch.tensor(array, device=device) for array in workload.arrays()]
            return partial(workload.torch, torch, *inputs)

        wait = torch.cuda.synchronize if device == "cuda" else lambda: None
        times = self._kernels("PyTorch", prepare, wait, lambda result: result.cpu().numpy())
        predict = partial(self._network.in_torch(torch, device), self._image)
        for name, call in {MODEL_STEADY: predict, **transformer.in_torch(torch, device)}.items():
            check(f"PyTorch's {name}", call(), self._expected[name])
            times[name] = steady(call)[0]
        return times

    def tfjs(self, chromium: str) -> Times:
        if not (_TFJS / "node_modules").is_dir():
            options = [
                "--ignore-scripts",
                "--no-package-lock",
                "--no-audit",
                "--no-fund",
                "--silent",
            ]
            subprocess.run(["npm", "install", *options], cwd=_TFJS, check=True)
        fields = ("name", "kernel", "inputs", "attrs", "calls")
        job = {
            "workloads": [{key: getattr(w, key) for key in fields} for w in self._workloads],
            "inputShape": INPUT_SHAPE,
            "modelFolder": str(self._model_path.parent),
            "chromium": chromium,
            "runs": RUNS,
            "samples": SAMPLES,
        }
        printed = subprocess.check_output(
            ["node", _TFJS / "run.mjs"], input=json.dumps(job), text=True
        )
        report = json.loads(printed)
        print(f"TF.js ran on {report['renderer']}")
        entries = {**report["kernels"], MODEL_STEADY: report["model"]}
        for name, entry in entries.items():
            check(f"TF.js's {name}", entry["result"], self._expected[name])
        times = {name: entry["steady"] for name, entry in entries.items()}
        return times | {MODEL_FIRST: report["model"]["first"]}

    def _kernels(
        self,
        label: str,
        prepare: Callable[[Workload], Callable[[], Any]],
        wait: Callable[[], None],
        to_numpy: Callable[[Any], np.ndarray],
    ) -> Times:
        def batch(call: Callable[[], Any], count: int) -> None:
            for _ in range(count):
                call()
            wait()

        times = {}
        for workload in self._workloads:
            call = prepare(workload)
            check(f"{label}'s {workload.name}", to_numpy(call()), self._expected[workload.name])
            times[workload.name] = steady(partial(batch, call, workload.calls))[0] / workload.calls
        return times


def find_chromium() -> str | None:
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)
