"""Each rewrite is a function from graph to graph that leaves no unused node behind."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from ..graph import Graph
from .cleanup import share_repeats
from .constants import compute_constants, fold_constants, inline_scalars
from .epilogue_order import order_epilogues
from .epilogues import fuse_epilogues
from .lowering import choose_routes, lower_operations, lower_updates
from .maps import fuse_chains, fuse_maps, fuse_maps_in_place
from .moves import compose_moves, sink_moves
from .packing import keep_weights_packed
from .reading import fold_moves, gather_operands
from .storage import arrange_results, store_halves
from .variants import unify_epilogues
from .winograd import use_winograd

Rewrite = Callable[[Graph], Graph]

# These work on symbols too, so they run once for a whole family of sizes.
GENERAL_REWRITES: tuple[Rewrite, ...] = (
    # While nodes still say what they are.
    share_repeats,
    fuse_chains,
    sink_moves,
    use_winograd,
    lower_operations,
    compose_moves,
    share_repeats,
    fold_moves,
    # From here on, nodes are maps and programs.
    keep_weights_packed,
    fold_constants,
    inline_scalars,
    # A map is cheapest as an epilogue, so it gets that chance before a later move absorbs it.
    fuse_maps_in_place,
    fuse_epilogues,
    fuse_maps,
    fuse_epilogues,
    order_epilogues,
    unify_epilogues,
)

# These run for each size.
EXACT_REWRITES: tuple[Rewrite, ...] = (
    inline_scalars,
    choose_routes,
    gather_operands,
    # The order of the passes is final, so their textures can be settled.
    lower_updates,
    arrange_results,
    store_halves,
    compute_constants,
)


def optimise(graph: Graph) -> Graph:
    """`graph` must have no unused nodes: see `cleanup.drop_unused`."""
    return reduce(lambda graph, rewrite: rewrite(graph), GENERAL_REWRITES, graph)


def finish(graph: Graph) -> Graph:
    """Make an optimised graph, which has no symbols, ready to run."""
    return reduce(lambda graph, rewrite: rewrite(graph), EXACT_REWRITES, graph)
