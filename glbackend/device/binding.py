"""Which OpenGL context is current on this thread, asked of the window system itself.

moderngl neither tells nor restores this, and a GL call under the wrong context fails silently.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ..common.errors import DeviceError
from .window_systems import WindowSystem, window_systems


class Binding(NamedTuple):
    """A context together with the display and surfaces that it was current on."""

    system: WindowSystem
    context: int
    surfaces: tuple[Any, ...]

    def bind(self) -> None:
        if not self.system.bind(self.context, *self.surfaces):
            raise DeviceError(
                "cannot make the OpenGL context current: it is current on another thread, "
                "or it has been destroyed"
            )

    def unbind(self) -> None:
        self.system.unbind(*self.surfaces)

    @property
    def has_window(self) -> bool:
        return bool(self.system.has_window(self.context, *self.surfaces))

    def watch(self) -> Callable[[], bool]:
        """Return a test of whether `bind` can still be tried without crashing."""
        return self.system.watch(self.context, *self.surfaces)


def current_binding() -> Binding | None:
    for system in window_systems():
        if context := system.current_context():
            return Binding(system, context, system.current_surfaces())
    return None


def switch(old: Binding | None, new: Binding | None) -> None:
    """Replace the current context. GLX and EGL each need the other to be unbound first."""
    if old is not None and (new is None or new.system is not old.system):
        old.unbind()
    if new is not None:
        new.bind()


def restore(current: Binding | None, previous: Binding | None) -> None:
    """Switch back. A context that was released while current dies once unbound: leave none then."""
    try:
        switch(current, previous)
    except DeviceError:
        switch(current_binding(), None)
