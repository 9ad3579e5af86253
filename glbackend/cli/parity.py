"""Check every kernel and gradient on this GPU and driver against float64 references."""

from __future__ import annotations

import argparse
import difflib
import json
import math
from collections.abc import Collection

from tqdm import tqdm

from ..common.errors import ArgumentError
from ..common.files import as_path, replacing
from ..engine import backend
from ._destination import check_destination


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--kernel", action="append", metavar="K", help="only these; repeat it, or use commas")
    add("--json", type=as_path, metavar="FILE", help="also write the results to this file")


def run(arguments: argparse.Namespace) -> int:
    from ..parity import ROWS, TOLERANCES, check_kernel  # slow to import, for the other commands

    names = _choose(arguments.kernel, ROWS)
    if arguments.json:
        check_destination(arguments.json)
    current = backend()
    version = current.device.context.version
    print(f"{current.renderer}, OpenGL {version}, dispatch: {current.routes}\n")
    print(f"{'worst error of':<38}" + "".join(f"{check:>13}" for check in TOLERANCES))
    print(f"{'(allowed)':<38}" + "".join(f"{limit:13.0e}" for limit in TOLERANCES.values()))

    results = []
    for name in tqdm(names, unit="kernel", leave=False, disable=None):
        results.append(result := check_kernel(name))
        errors = (f"{result.errors[c]:.1e}" if c in result.errors else "-" for c in TOLERANCES)
        cells = "".join(f"{error:>13}" for error in errors)
        tqdm.write(f"{name:<38}{cells}  {'ok' if result.passed else 'FAILED'}")

    failed = [result for result in results if not result.passed]
    for result in failed:
        print("", *result.failures, sep="\n")
    print(f"\n{len(results) - len(failed)} passed, {len(failed)} failed")
    if arguments.json:
        kernels = {
            result.kernel: {
                "passed": result.passed,
                # JSON has no infinity, which stands for an exception or a misplaced NaN.
                "errors": {c: e if math.isfinite(e) else None for c, e in result.errors.items()},
                "failures": result.failures,
            }
            for result in results
        }
        report = {
            "renderer": current.renderer,
            "version": version,
            "dispatch": str(current.routes),
            "tolerances": TOLERANCES,
            "passed": not failed,
            "kernels": kernels,
        }
        with replacing(arguments.json) as stream:
            stream.write(json.dumps(report, indent=1).encode() + b"\n")
    return 1 if failed else 0


def _choose(options: list[str] | None, known: Collection[str]) -> list[str]:
    names = [name.strip() for option in options or () for name in option.split(",")]
    for name in names:
        if name not in known:
            hint = "".join(f"; try {close}" for close in difflib.get_close_matches(name, known, 1))
            raise ArgumentError(f"no kernel is named {name!r}{hint}")
    return list(dict.fromkeys(names)) or sorted(known)
