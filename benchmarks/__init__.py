"""Times glbackend beside its peers in one run. Start it with `python -m benchmarks`."""
