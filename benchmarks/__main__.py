"""Time glbackend beside TF.js on the same driver, NumPy, and PyTorch if it is installed."""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import os
import shutil
import statistics
import tempfile
from pathlib import Path

import glbackend as gb

from . import chart, properties
from .contenders import Contest, Times, find_chromium
from .workloads import LARGE_WORKLOADS, WORKLOADS


def time_peers(contest: Contest) -> dict[str, Times]:
    peers = {}
    if (chromium := find_chromium()) and shutil.which("npm"):
        peers["TF.js"] = contest.tfjs(chromium)
    else:
        print("TF.js is left out: it needs Node.js and Chromium (on PATH, or named by CHROMIUM)")
    peers["NumPy"] = contest.numpy()
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        peers["PyTorch CPU"] = contest.torch(torch, "cpu")
        if torch.cuda.is_available():
            peers["PyTorch CUDA"] = contest.torch(torch, "cuda")
    return peers


def print_table(ours: Times, peers: dict[str, Times]) -> None:
    print(f"\n| Work | glbackend, ms | {' | '.join(peers)} |")
    print("| --- |" + " --: |" * (1 + len(peers)))
    for name, time in ours.items():
        cells = [f"{times[name] / time:.2f}x" if name in times else "" for times in peers.values()]
        print(f"| {name} | {time:.{3 if time < 1 else 1}f} | {' | '.join(cells)} |")
    # LRNGrad would flatter the mean, and the tiny op times Python.
    counted = [w.name for w in WORKLOADS if w.kernel != "LRNGrad" and w.calls == 1]
    means = [statistics.geometric_mean(t[n] / ours[n] for n in counted) for t in peers.values()]
    print(f"| Geometric mean of the kernels | | {' | '.join(f'{mean:.2f}x' for mean in means)} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--chart", type=Path, default=Path("benchmark.png"), metavar="FILE")
    parser.add_argument("--large", action="store_true", help="add sizes that fill a big GPU")
    arguments = parser.parse_args()

    # So that first predictions really compile, on Mesa and on NVIDIA's driver.
    os.environ.update(MESA_SHADER_CACHE_DISABLE="true", __GL_SHADER_DISK_CACHE="0")
    title = f"{gb.backend().renderer}, {os.environ.get('GLBACKEND_DISPATCH') or 'auto'} dispatch"
    print(title)
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(WORKLOADS + LARGE_WORKLOADS * arguments.large, Path(folder))
        ours = contest.glbackend()
        peers = time_peers(contest)
        print_table(ours, peers)
        print("\n| Property | Measured |\n| --- | --- |")
        for name, figure in properties.measure(Path(folder)):
            print(f"| {name} | {figure} |")
    chart.draw(ours, peers, title, arguments.chart)
    print(f"\nwrote {arguments.chart}")


if __name__ == "__main__":
    main()
