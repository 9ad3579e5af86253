"""List the devices, and the limits of the one in use."""

from __future__ import annotations

import argparse

from ..common.version import __version__
from ..device.context import Context
from ..device.headless import devices
from ..device.tuned import read_tuning, tuning_file, tuning_files
from ..engine import backend
from ..glsl import LOOP_BUDGET, MAX_INPUTS
from ..glsl.layout import max_elements


def configure(parser: argparse.ArgumentParser) -> None:
    """There are no options."""


def run(arguments: argparse.Namespace) -> int:
    current = backend()
    context, profile = current.device.context, current.device_profile
    can = profile.capabilities
    facts = {
        "renderer": context.renderer,
        "API": "OpenGL ES" if context.dialect == "es" else "desktop OpenGL",
        "OpenGL": context.version,
        "profile": f"{profile.name}, which rests on {profile.basis}",
        "tuned": _tuning_state(context),
        "dispatch": current.routes,
        "compute shaders": "yes" if can.has_compute else "no (they need OpenGL 4.3 or ES 3.1)",
        "largest texture": f"{can.max_side} x {can.max_side}",
        "largest tensor": f"{max_elements(can.max_side):,} elements",
        "textures a pass": MAX_INPUTS,
        "texels a block": current.max_block_texels,
        "loop budget": f"{LOOP_BUDGET:,} steps an invocation",
    }
    print(f"glbackend {__version__}\n\nDevices (choose one with GLBACKEND_DEVICE):")
    print(*(f"  {device}" for device in devices()), sep="\n")
    print("\nIn use:", *(f"  {name:<17}{value}" for name, value in facts.items()), sep="\n")
    return 0


def _tuning_state(context: Context) -> str:
    try:
        changed = ", ".join(read_tuning(context)) or "nothing"
    except FileNotFoundError:
        stale = ", only for another driver or version" if tuning_files(context) else ""
        return f"no{stale} (run `glbackend tune`)"
    except (OSError, ValueError) as error:
        return f"no, {tuning_file(context)} is ignored: {error}"
    return f"yes, {tuning_file(context)} changes {changed}"
