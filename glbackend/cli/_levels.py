"""The options that say which values a model expects of a picture."""

from __future__ import annotations

import argparse
from typing import Any


def add_range_option(options: argparse._ActionsContainer) -> None:
    options.add_argument(
        "--range",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="the values of black and white (default: 0 1, or 0 255 for integer inputs)",
    )


def add_statistics_options(options: argparse._ActionsContainer) -> None:
    per_channel: dict[str, Any] = {"type": _numbers, "metavar": "R,G,B"}
    options.add_argument("--mean", help="subtract this from pictures, after --range", **per_channel)
    options.add_argument("--std", help="then divide them by this deviation", **per_channel)


def statistics_in(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"mean": arguments.mean or 0.0, "std": arguments.std or 1.0}


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        message = f"expected one number, or one for each channel, got {text!r}"
        raise argparse.ArgumentTypeError(message) from None
