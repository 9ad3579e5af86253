"""Gives an Arm driver's compiler the programs that its profile picks, and names any that spill.

The shaders are generated here, and only their compiling is emulated.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import glbackend as gb
from glbackend.device.families import profile_for
from tests.helpers.hardware import HARDWARE

from . import installs
from .programs import large_workloads, small_workloads, watch_plans

DRIVERS = {"V3D": "v3d", "Mali": "panfrost", "Adreno": "freedreno"}
SPILLS = re.compile(r"(\d+):\d+ spills:fills")
COMPILER = Path(__file__).with_name("arm_compiler.py")


def generate(profile, quick):
    """Every program with its label, or only the first of each shader file and block in layers."""
    programs = {}

    def keep(plan):
        shader, description = plan.shader(), plan.description
        sources = {"compute": shader.text}
        if plan.stage != "compute":
            sources = {"vertex": shader.vertex_text, "fragment": shader.text}
        file = description.body and description.body.source.name
        key = (file, description.block_texels) if quick else shader.text
        programs.setdefault(key, (f"{description.name[:40]} in {workload}", sources))

    watch_plans(keep)
    gb.backend().device_profile = profile
    for workload, run in (*large_workloads(), *(() if quick else small_workloads())):  # noqa: B007
        run()
    return list(programs.values())


def compile_all(name, programs):
    """Yield the driver's facts, and then each program's, with all that was printed meanwhile."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(programs, file)
        file.flush()
        command = [*installs.arm_python(DRIVERS[name]), COMPILER, file.name]
        printed = ""
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as job:
            for line in job.stderr:
                if line.startswith("@{"):
                    yield json.loads(line[1:]), printed
                printed = "" if line.startswith("@{") else printed + line
    if job.returncode:
        sys.exit(f"{name}'s compiler ended with {job.returncode}:\n{printed[-2000:]}")


def main():
    name, profile = sys.argv[1], HARDWARE[sys.argv[1]]
    programs = generate(profile, "--quick" in sys.argv)
    answers = compile_all(name, programs)
    driver, _ = next(answers)
    can = profile.capabilities
    limits = {limit: getattr(can, limit) for limit in driver["limits"]}
    faults = figures = 0
    if profile_for(driver["renderer"], "", can) != profile or driver["limits"] != limits:
        faults += 1
        print(f"  expected {name} with {limits}, got {driver}", flush=True)
    for answer, printed in answers:
        spills = list(map(int, SPILLS.findall(printed)))
        figures += bool(spills)
        if fault := answer["error"] or (any(spills) and f"{max(spills)} spills"):
            faults += 1
            print(f"  {answer['program']}: {fault}", flush=True)
    print(f"{driver['renderer']}: {len(programs)} programs, {faults} at fault")
    if name != "Adreno" and figures < len(programs):  # Adreno's compiler prints none
        sys.exit(f"the driver gave figures for only {figures}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
