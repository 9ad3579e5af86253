"""The `glbackend` command. Each public module here is a subcommand, with `configure` and `run`."""

from __future__ import annotations

import argparse
import importlib
import io
import pkgutil
import signal
import sys
import warnings
from collections.abc import Sequence

from ..common.errors import DeviceError, GLBackendError, ShaderError
from ..common.version import __version__
from ._progress import report


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the console's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: report(f"warning: {message}")
            return int(arguments.run(arguments))
    except (DeviceError, ShaderError) as error:  # these list devices or source, in several lines
        print(f"glbackend: {error}", file=sys.stderr)
    except (GLBackendError, OSError) as error:
        report(str(error))
    except MemoryError as error:
        report(f"out of memory. {error}")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT  # as shells report it
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="glbackend", description="GPU compute on OpenGL.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]:
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser
