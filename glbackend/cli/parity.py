"""Check every kernel, gradient and route on this GPU and driver against float64 references."""

from __future__ import annotations

import argparse
import difflib
import json
import math
import platform
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ..common.errors import ArgumentError
from ..common.files import as_path, replacing
from ..common.version import __version__
from ..engine import backend
from ._destination import check_destination

if TYPE_CHECKING:
    from ..parity import Result

_MOST_NAMED = 12


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--kernel", action="append", metavar="K", help="only these; repeat it, or use commas")
    add("--routes", action="store_true", help="only the routes of large work, and any --kernel")
    add("--json", type=as_path, metavar="FILE", help="also write the results to this file")


def run(arguments: argparse.Namespace) -> int:
    from .. import parity  # slow to import, for the other commands

    is_whole = not (arguments.kernel or arguments.routes)
    names = _choose(arguments.kernel, parity.ROWS) if is_whole or arguments.kernel else []
    if arguments.json:
        check_destination(arguments.json)
    facts, limits = _facts(), parity.TOLERANCES
    print(f"{facts['renderer']}, OpenGL {facts['version']}, dispatch: {facts['dispatch']}\n")
    kernels = _table("kernel", names, parity.check_kernel, limits)
    routes = parity.routes_of(backend().device_profile) if is_whole or arguments.routes else []
    route_limits = {check: limits[check] for check in ("values", "baked")}
    tables = {
        "kernels": kernels,
        "routes": _table("route", routes, parity.check_route, route_limits),
    }

    results = [result for table in tables.values() for result in table]
    failed = [result for result in results if not result.passed]
    for result in failed:
        print("", *result.failures, sep="\n")
    print("\nFor a report:", *(f"  {name:<10}{value}" for name, value in facts.items()), sep="\n")
    print(f"  {'checked':<10}{len(kernels)} kernels and {len(routes)} routes")
    if failed:
        more = f", and {len(failed) - _MOST_NAMED} more" * (len(failed) > _MOST_NAMED)
        print(f"  {'failed':<10}{'; '.join(item.kernel for item in failed[:_MOST_NAMED])}{more}")
    print(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    if arguments.json:
        report = {**facts, "tolerances": limits, "passed": not failed}
        report |= {kind: {r.kernel: _as_json(r) for r in table} for kind, table in tables.items()}
        with replacing(arguments.json) as stream:
            stream.write(json.dumps(report, indent=1).encode() + b"\n")
    return 1 if failed else 0


def _facts() -> dict[str, Any]:
    profile, context = backend().device_profile, backend().device.context
    return {
        "glbackend": f"{__version__}, on Python {platform.python_version()}",
        "system": f"{platform.system()} {platform.release()}, {platform.machine()}",
        "renderer": context.renderer,
        "version": context.version,
        "profile": profile.name + ", tuned" * (profile.costs != context.profile.costs),
        "dispatch": str(profile.routes),
    }


def _table(
    unit: str, items: Sequence[Any], check: Callable[[Any], Result], limits: dict[str, float]
) -> list[Result]:
    if not items:
        return []
    width = max(38, 103 - 13 * len(limits))
    print(f"{'worst error of':<{width}}" + "".join(f"{name:>13}" for name in limits))
    print(f"{'(allowed)':<{width}}" + "".join(f"{limit:13.0e}" for limit in limits.values()))
    results = []
    for item in tqdm(items, unit=unit, leave=False, disable=None):
        results.append(result := check(item))
        errors = (f"{result.errors[name]:.1e}" if name in result.errors else "-" for name in limits)
        cells = "".join(f"{error:>13}" for error in errors)
        tqdm.write(f"{result.kernel:<{width}}{cells}  {'ok' if result.passed else 'FAILED'}")
    print()
    return results


def _as_json(result: Result) -> dict[str, Any]:
    # JSON has no infinity, which stands for an exception or a misplaced NaN.
    errors = {name: e if math.isfinite(e) else None for name, e in result.errors.items()}
    return {"passed": result.passed, "errors": errors, "failures": result.failures}


def _choose(options: list[str] | None, known: Collection[str]) -> list[str]:
    names = [name.strip() for option in options or () for name in option.split(",")]
    for name in names:
        if name not in known:
            hint = "".join(f"; try {close}" for close in difflib.get_close_matches(name, known, 1))
            raise ArgumentError(f"no kernel is named {name!r}{hint}")
    return list(dict.fromkeys(names)) or sorted(known)
