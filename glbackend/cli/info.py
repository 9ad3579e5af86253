"""List the devices, and the limits of the one in use."""

from __future__ import annotations

import argparse

from .. import __version__
from ..device.headless import devices
from ..engine import backend
from ..glsl import LOOP_BUDGET, MAX_INPUTS
from ..glsl.layout import max_elements


def configure(parser: argparse.ArgumentParser) -> None:
    """There are no options."""


def run(arguments: argparse.Namespace) -> int:
    current = backend()
    context, profile = current.device.context, current.device_profile
    facts = {
        "renderer": context.renderer,
        "OpenGL": context.version,
        "profile": f"{profile.name}, which rests on {profile.basis}",
        "dispatch": current.routes,
        "compute shaders": "yes" if profile.has_compute else "no (they need OpenGL 4.3)",
        "largest texture": f"{profile.max_side} x {profile.max_side}",
        "largest tensor": f"{max_elements(profile.max_side):,} elements",
        "textures a pass": MAX_INPUTS,
        "texels a block": current.max_block_texels,
        "loop budget": f"{LOOP_BUDGET:,} steps an invocation",
    }
    print(f"glbackend {__version__}\n\nDevices (choose one with GLBACKEND_DEVICE):")
    print(*(f"  {device}" for device in devices()), sep="\n")
    print("\nIn use:", *(f"  {name:<17}{value}" for name, value in facts.items()), sep="\n")
    return 0
