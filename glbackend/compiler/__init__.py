"""Records a function as a graph, rewrites that into few passes, and replays them."""

from .function import jit, trace

__all__ = ["jit", "trace"]
