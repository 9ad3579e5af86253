"""Gives every shader that glbackend can generate to glslangValidator."""

import subprocess
import sys
import tempfile
from pathlib import Path

import glbackend as gb
from glbackend.device.programs import transfer_shader
from glbackend.glsl.includes import load
from glbackend.glsl.target import Target
from tests.helpers.hardware import HARDWARE

from .programs import large_workloads, small_workloads, watch_plans

FILES_A_CALL = 200


def generate(quick):
    """Return each shader's text, with its program's name and its stage's suffix."""
    shaders, backend = {}, gb.backend()

    def keep(plan):
        for shader in (plan.shader(), plan.shader(plan.target._replace(dialect="es"))):
            suffix = {"compute": "comp", "vertex": "vert"}.get(plan.stage, "frag")
            shaders[shader.text] = plan.description.name, suffix
            if suffix == "frag":
                shaders[shader.vertex_text] = plan.description.name, "vert"

    def run(workloads, *dispatches):
        for backend.dispatch in dispatches:
            for _, workload in workloads():
                workload()

    watch_plans(keep)
    run(small_workloads, "fragment", "compute", *["auto"] * (not quick))
    for backend.device_profile in [HARDWARE["Intel"]] if quick else HARDWARE.values():
        run(large_workloads, "fragment", "auto")

    for name in ("from_texture", "to_texture", "measure"):
        for dialect in ("gl", "es"):
            shaders[transfer_shader(name, dialect).text] = name, "frag"
    for name, suffix in (("box", "vert"), ("picture", "frag"), ("curve", "frag")):
        shaders[f"{Target('fragment').preamble}\n{load(f'viz/{name}.glsl').text}"] = name, suffix
    return shaders


def main():
    shaders, failed = generate("--quick" in sys.argv), False
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for number, (text, (name, suffix)) in enumerate(shaders.items()):
            stem = "".join(filter(str.isalnum, name))[:60]
            files.append(f"{stem}-{text.split()[1]}-{number}.{suffix}")
            Path(folder, files[-1]).write_text(text, "utf-8")
        for start in range(0, len(files), FILES_A_CALL):
            command = ["glslangValidator", *files[start : start + FILES_A_CALL]]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                failed = True
                report(done.stdout + done.stderr, set(files))
    print(f"{len(shaders):,} shaders: {'some are refused' if failed else 'all valid'}")
    return failed


def report(log, files):
    """The log names every file, and follows a faulty one with its errors."""
    current = None
    for line in filter(None, log.splitlines()):
        if line in files:
            current = line
        else:
            print(f"{current}: {line}")


if __name__ == "__main__":
    sys.exit(main())
