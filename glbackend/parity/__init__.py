"""Checks every kernel and gradient on this machine's driver against float64 references."""

from . import rows  # noqa: F401 - importing it fills the table
from .check import TOLERANCES, Result, check_kernel
from .routes import check_route, routes_of
from .table import ROWS

__all__ = ["ROWS", "TOLERANCES", "Result", "check_kernel", "check_route", "routes_of"]
