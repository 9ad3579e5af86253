"""Gives intermediate values whose lives do not overlap the same texture."""

from __future__ import annotations

from collections import defaultdict

from ..engine import Backend
from ..engine.storage import Storage
from ..glsl.layout import Layout
from .graph import Node


def assign_textures(
    backend: Backend, nodes: list[Node], results: set[Storage]
) -> tuple[list[Layout], dict[Storage, int]]:
    """Return the textures that a replay needs, and which of them each pass writes.

    A value may use the top rows of a taller texture. Results get textures of their own.
    """
    last_use = {operand.value: i for i, node in enumerate(nodes) for operand in node.inputs}
    layouts: list[Layout] = []
    assigned: dict[Storage, int] = {}
    free: dict[Layout, list[int]] = defaultdict(list)  # by everything but the height

    for position, node in enumerate(nodes):
        description = node.description
        wanted = backend.layout_for(description.size, node.dtype, description.block_texels)
        choices = free[wanted._replace(height=0)]
        if choices and node.output not in results:
            # The shortest that is tall enough, or else the tallest, which then grows.
            spares = [(layouts[choice].height - wanted.height, choice) for choice in choices]
            _, slot = min((pair for pair in spares if pair[0] >= 0), default=max(spares))
            choices.remove(slot)
            layouts[slot] = max(layouts[slot], wanted)
        else:
            slot = len(layouts)
            layouts.append(wanted)
        assigned[node.output] = slot
        for value in dict.fromkeys(operand.value for operand in node.inputs):
            if last_use[value] == position and value in assigned and value not in results:
                free[layouts[assigned[value]]._replace(height=0)].append(assigned[value])
    return layouts, assigned
