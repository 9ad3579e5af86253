"""The library's version, where the lowest layers can read it."""

__version__ = "0.3.0"
