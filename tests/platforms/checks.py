"""The parts of `make platforms`. Each starts processes of its own, and says whether all passed."""

import os
import subprocess
import sys
from pathlib import Path

from . import installs

ROOT = Path(__file__).parents[2]

# A kernel or two from each family of shaders.
SAMPLE_KERNELS = "Add,Pow,Tanh,FloorDiv,Sum,ArgMax,Cumsum,Transpose,GatherV2,BatchMatMul,LRN,TopK"
CHIPS = [("intel", "tgl"), ("amd", "renoir"), ("intel", "skl"), ("amd", "navi21")]
WINDOWS_TESTS = [
    "tests/device/test_interop.py",
    "tests/device/test_any_toolkit.py",
    "tests/device/test_failures.py",
    "tests/device/test_closed_windows.py",
    "tests/device/test_concurrency.py",
    "tests/viz/test_display.py",
]
# These fork, use POSIX timers, /proc or Xlib, or set variables of Mesa's that wine keeps from it.
NOT_ON_WINDOWS = (
    "fork or interrupts_at_any or llvmpipe or destroyed_under or opengl_33 or legacy_window"
)


def succeeds(*command, **environment):
    settings = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    return subprocess.run(list(map(str, command)), cwd=ROOT, env=settings).returncode == 0


def parity(quick, sample=SAMPLE_KERNELS):
    return ["-m", "glbackend", "parity", *(["--kernel", sample] if quick else [])]


def glslang(quick):
    """Khronos's reference compiler is strict where drivers are lenient."""
    installs.packages("glslang-tools")
    return succeeds(sys.executable, "-m", "tests.platforms.glslang", *["--quick"] * quick)


def spills(quick):
    """Intel's and AMD's real compilers, over stand-ins for their kernel drivers."""
    results = []
    for vendor, chip in CHIPS[: 2 if quick else None]:
        launcher, environment = installs.STAND_INS[vendor](chip)
        script = [sys.executable, "-m", "tests.platforms.spills", vendor, *["--quick"] * quick]
        # Mesa gives no figures for a shader from its cache, or from a driver on another thread.
        environment |= {"MESA_SHADER_CACHE_DISABLE": "true", "GALLIUM_THREAD": "0"}
        results.append(succeeds(*launcher, *script, **environment))
    return all(results)


def es(quick):
    """llvmpipe as a board has it: no desktop OpenGL to speak of, and ES 3.0 or 3.1."""
    results = []
    for level, dispatch in (("3.0", "auto"), ("3.1", "compute")):
        environment = {"MESA_GL_VERSION_OVERRIDE": "3.1", "MESA_GLES_VERSION_OVERRIDE": level}
        command = [sys.executable, *parity(quick, "Add,Sum,GatherV2,BatchMatMul,TopK")]
        results.append(succeeds(*command, **environment, GLBACKEND_DISPATCH=dispatch))
    return all(results)


def arm(quick):
    """The compilers of the Raspberry Pi, Mali and Adreno, under emulation."""
    script = [sys.executable, "-m", "tests.platforms.arm"]
    names = ["Mali"] if quick else ["Mali", "Adreno", "V3D"]  # the last is much the slowest
    results = [succeeds(*script, name, *["--quick"] * quick) for name in names]
    return all(results)


def arithmetic(quick):
    """A GPU's profile and a GPU's rounding, on llvmpipe: see gpu_arithmetic.c."""
    environment = {**installs.gpu_arithmetic(), "force_gl_renderer": "Intel"}
    tests = ["-m", "pytest", "-q", "--numprocesses", "2", "--dist", "worksteal"]
    jobs = [
        ["-m", "tests.platforms.arithmetic"],
        parity(quick, "RealDiv,Pow,Tanh,FloorDiv,LayerNorm,Softmax,ResizeNearestNeighbor"),
        [*tests, *["tests/ops/test_rounding.py"] * quick],
    ]
    results = [succeeds(sys.executable, *job, **environment) for job in jobs]
    return all(results)


def zink(quick):
    """OpenGL over Vulkan over the CPU: a second compiler, whose code does run."""
    installs.packages("mesa-vulkan-drivers", "libvulkan1")
    return succeeds(
        sys.executable,
        *parity(quick),
        VK_ICD_FILENAMES=str(next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))),
        GALLIUM_DRIVER="zink",
        LIBGL_ALWAYS_SOFTWARE="1",
        ZINK_INLINE_UNIFORMS="0",  # with it on, zink itself gives wrong values
        GLBACKEND_DEVICE="zink",  # an error, should Mesa fall back to llvmpipe
        GLBACKEND_DISPATCH="compute",
    )


def wine(quick):
    """Windows's builds of Python, NumPy and moderngl, through WGL."""
    python, environment = installs.windows_python(ROOT)
    chosen = f"not ({NOT_ON_WINDOWS})" + " and (thread or current or gone)" * quick
    tests = ["-m", "pytest", "-q", "-p", "no:cacheprovider", *WINDOWS_TESTS, "-k", chosen]
    # Python starts only if its standard streams are pipes, and wine must end before its display.
    script = 'true | "$@" 2>&1 | cat; status=$?; wineserver --wait; exit $status'
    piped = ["xvfb-run", "--auto-servernum", "bash", "-o", "pipefail", "-c", script, "bash"]
    results = [succeeds(*piped, *python, *job, **environment) for job in (tests, parity(quick))]
    return all(results)
