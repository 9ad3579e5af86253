"""Guards against fork: a child inherits the driver's state but not its threads, and would hang."""

import os

from ..common.errors import DeviceError


class _Process:
    has_driver = False
    is_forked = False


def check_process() -> None:
    if _Process.is_forked:
        raise DeviceError(
            "this process was forked after its parent started using OpenGL, which does not "
            "survive a fork. Start workers with spawn: multiprocessing.get_context('spawn')"
        )


def note_driver_use() -> None:
    check_process()
    _Process.has_driver = True


def _after_fork() -> None:
    _Process.is_forked = _Process.has_driver


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
