"""Functions of functions: derivatives, batching and loops."""
