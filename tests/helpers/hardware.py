"""Each family's profile with the limits that its drivers report, to run or to compile here."""

from contextlib import contextmanager
from dataclasses import replace

import glbackend as gb
from glbackend.device import families
from glbackend.device.profile import Capabilities
from glbackend.engine.backends import using_profile

_DESKTOP = Capabilities(max_side=16_384, has_compute=True)
LIMITS = {
    families.NVIDIA: _DESKTOP,
    families.AMD: _DESKTOP,
    families.INTEL: _DESKTOP,
    families.APPLE: Capabilities(max_side=16_384),
    families.V3D: Capabilities("es", 4096, 4, True, largest_group=256),
    families.MALI: Capabilities("es", 16_384, 8, True, largest_group=256),
    families.ADRENO: Capabilities("es", 16_384, 8, True),
    families.GENERIC: Capabilities("es", 2048, 4, True, largest_group=128, shared_bytes=16_384),
}
HARDWARE = {profile.name: replace(profile, capabilities=can) for profile, can in LIMITS.items()}


@contextmanager
def imitating(name):
    """Mesa's desktop contexts take ES shaders too. Workarounds stay those of the real driver."""
    with using_profile(HARDWARE[name]):
        yield gb.backend().device_profile
