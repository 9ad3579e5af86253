"""Names every built-in program that runs out of registers on the driver in use.

Mesa's compilers send their figures for each shader to OpenGL's debug output. A program fails if it
spills, or if its registers leave AMD room for only one wave, which then cannot hide any latency.
"""

import ctypes
import re
import sys
from ctypes import c_char_p, c_int, c_ubyte, c_uint, c_void_p

import glbackend as gb
from glbackend.device.plan import Plan

from .programs import large_workloads, small_workloads

DEBUG_OUTPUT, SYNCHRONOUS, ANY = 0x92E0, 0x8242, 0x1100
Listener = ctypes.CFUNCTYPE(None, *[c_uint] * 4, c_int, c_char_p, c_void_p)

SPILLS = re.compile(r"(\d+):\d+ spills:fills|Spilled VGPRs: (\d+)")
WAVES = re.compile(r"Max Waves: (\d+)")


class Figures:
    """Listens to the driver, and charges what it says to the plan being compiled or drawn."""

    def __init__(self, backend):
        self.workload, self.plan = "", None
        self.faults = {}  # by program and stage: the most spills, and where
        self.programs = set()  # those that the driver gave figures for
        self._listener = Listener(self._hear)
        backend.device.call(self._listen, backend.device.context)
        prepare = backend.device.prepare
        prepare_one = self._noting(lambda plan: prepare([plan]))
        backend.device.prepare = lambda plans: [*map(prepare_one, plans)]
        Plan.draw = self._noting(Plan.draw)  # AMD finishes a compile at the first draw

    def _listen(self, context):
        context.load("glDebugMessageCallback", Listener, c_void_p)(self._listener, None)
        control = context.load("glDebugMessageControl", *[c_uint] * 3, c_int, c_void_p, c_ubyte)
        control(ANY, ANY, ANY, 0, None, True)
        for switch in (SYNCHRONOUS, DEBUG_OUTPUT):
            context.load("glEnable", c_uint)(switch)

    def _noting(self, function):
        def noted(plan, *arguments, **options):
            outer, self.plan = self.plan, plan  # waiting draws are issued before a compile
            try:
                return function(plan, *arguments, **options)
            finally:
                self.plan = outer

        return noted

    def _hear(self, source, kind, number, severity, length, message, _):
        text = message.decode(errors="replace")
        if self.plan is None or not (found := SPILLS.search(text)):  # drivers have shaders too
            return
        self.programs.add(self.plan.description.name)
        spills, waves = int(found[1] or found[2]), WAVES.search(text)
        if spills or (waves and int(waves[1]) < 2):
            key = self.plan.description.name, self.plan.stage
            self.faults[key] = max(self.faults.get(key, ()), (spills, self.workload))


def main():
    vendor, backend = sys.argv[1], gb.backend()
    if backend.device_profile.name.lower() != vendor:
        sys.exit(f"the stand-in for {vendor} did not load: this is {backend.renderer}")
    figures = Figures(backend)
    for backend.dispatch in ["auto"] if "--quick" in sys.argv else ["auto", "fragment"]:
        for figures.workload, workload in (*small_workloads(), *large_workloads()):
            workload()
            gb.synchronize()

    print(f"{backend.renderer}: {len(figures.programs)} programs, {len(figures.faults)} at fault")
    for (name, stage), (spills, workload) in sorted(figures.faults.items()):
        fault = f"{spills} spills" if spills else "one wave"
        print(f"  {name:<32}{stage:<10}{fault:<12}in {workload}")
    if not figures.programs:
        sys.exit("the driver reported no figures")
    return bool(figures.faults)


if __name__ == "__main__":
    sys.exit(main())
