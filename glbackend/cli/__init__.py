"""The `glbackend` command. Each module here is a subcommand, with `configure` and `run`."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import GLBackendError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="glbackend", description="GPU compute on OpenGL.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        command = commands.add_parser(found.name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except (GLBackendError, OSError) as error:
        print(f"glbackend: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
