"""Fetches what the checks need, once, into the user's cache. Only `packages` needs root."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "glbackend-platforms"
_INSTALLER = Path(__file__).parents[2] / ".ci" / "install-packages"

# The parts of Mesa's tree that its stand-in for Intel's kernel driver is built from.
_INTEL_SOURCES = [
    "src/intel/tools/intel_noop_drm_shim.c",
    "src/intel/dev/intel_device_info.c",
    "src/drm-shim/device.c",
    "src/drm-shim/drm_shim.c",
    "src/c11/impl/threads_posix.c",
    *(f"src/util/{name}.c" for name in ("anon_file", "futex", "hash_table", "log", "os_misc")),
    *(f"src/util/{name}.c" for name in ("ralloc", "set", "vma")),
]
_INTEL_INCLUDES = ["include", "src", "src/intel", "src/mesa", "src/mapi", "/usr/include/libdrm"]
_INTEL_INCLUDES += ["src/gallium/include", "src/gallium/auxiliary"]
_INTEL_DEFINES = ["_GNU_SOURCE", "MAJOR_IN_SYSMACROS", "HAVE_PTHREAD", "HAVE_STRUCT_TIMESPEC"]
_INTEL_DEFINES += ["HAVE_ENDIAN_H", "HAVE_LINUX_FUTEX_H", "HAVE_MEMFD_CREATE"]


def run(*command, **options):
    """Run quietly. On failure, stop with all that the command printed."""
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", **options)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def packages(*names):
    if subprocess.run(["dpkg", "-s", *names], capture_output=True).returncode:
        print("installing", *names, flush=True)
        run("sh", _INSTALLER, *names)


def cached(name, build, key=""):
    """Return a folder that `build` has filled. It is built again if `key` has changed."""
    folder = CACHE / name
    stamp = folder / "complete"
    if not stamp.exists() or stamp.read_text() != key:
        print(f"setting up {folder}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        stamp.write_text(key)
    return folder


def private_apt(folder, kind, release, *options):
    """Return an apt-get command that knows only this release, and keeps its state in `folder`."""
    query = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Release: bookworm"]
    mirror = run("apt-get", *query).split()[0]
    for part in ("lists/partial", "archives/partial", "none"):
        (folder / part).mkdir(parents=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(f"{kind} {mirror} {release} main\n")
    places = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "none",
        "State::Lists": "lists",
        "State::status": "status",
        "Cache": ".",
    }
    apt = ["apt-get", "-y", *(f"-oDir::{key}={folder / path}" for key, path in places.items())]
    apt += options
    run(*apt, "update")
    return apt


def _build_intel(folder):
    """Debian does not ship this stand-in, but its Mesa source package has the code."""
    packages("gcc", "libc6-dev", "libdrm-dev")
    work = folder / "work"
    run(*private_apt(work, "deb-src", "bookworm"), "source", "--download-only", "mesa", cwd=work)
    run("tar", "xf", next(work.glob("mesa_*.orig.tar.gz")), "--strip-components=1", cwd=work)
    # Mesa's own version of this function would bring in much of the rest of Mesa.
    stub = "int debug_get_bool_option(const char *option, _Bool otherwise) { return otherwise; }"
    (work / "stub.c").write_text(stub)
    flags = [*(f"-I{path}" for path in _INTEL_INCLUDES), *(f"-D{name}" for name in _INTEL_DEFINES)]
    output = ["-shared", "-fPIC", "-o", folder / "shim.so"]
    run("gcc", "-w", *flags, *output, "stub.c", *_INTEL_SOURCES, cwd=work)
    shutil.rmtree(work)


def _unpack_mesa(folder, architecture="amd64", others=()):
    """The other stand-ins come with Debian 13's Mesa, so unpack that beside the system's."""
    work = folder / "work"
    wanted = ["mesa-drm-shim", "libegl1", "libgl1", "libgl1-mesa-dri", *others]
    options = [f"-oAPT::{key}={architecture}" for key in ("Architecture", "Architectures")]
    apt = private_apt(work, "deb", "trixie", *options)
    run(*apt, "install", "--download-only", "--no-install-recommends", *wanted)
    for package in (work / "archives").glob("*.deb"):
        run("dpkg-deb", "--extract", package, folder)
    shutil.rmtree(work)


def intel_stand_in(chip):
    """Return the words to put before a command, and its environment."""
    shim = cached("intel", _build_intel) / "shim.so"
    return [], {"LD_PRELOAD": str(shim), "INTEL_STUB_GPU_PLATFORM": chip}


def amd_stand_in(chip):
    usr = cached("amd", _unpack_mesa) / "usr"
    lib = usr / "lib" / "x86_64-linux-gnu"
    # That Mesa needs its own release's C library, and so its loader.
    loader = [lib / "ld-linux-x86-64.so.2", "--library-path", lib]
    vendor = usr / "share" / "glvnd" / "egl_vendor.d" / "50_mesa.json"
    environment = {"AMDGPU_GPU_ID": chip, "__EGL_VENDOR_LIBRARY_FILENAMES": str(vendor)}
    return [*loader, "--preload", lib / "libamdgpu_noop_drm_shim.so"], environment


STAND_INS = {"intel": intel_stand_in, "amd": amd_stand_in}


def gpu_arithmetic():
    """Return the environment in which llvmpipe rounds as a GPU may."""
    source = Path(__file__).with_name("gpu_arithmetic.c")

    def build(folder):
        packages("gcc", "libc6-dev", "llvm-15-dev")  # the LLVM of Debian 12's Mesa
        llvm = ["-I/usr/lib/llvm-15/include", "-lLLVM-15"]
        run("gcc", "-O1", "-shared", "-fPIC", "-o", folder / "shim.so", source, *llvm)

    folder = cached("arithmetic", build, key=source.read_text("utf-8"))
    # Mesa's cache could not tell these shaders from the usual ones.
    return {"LD_PRELOAD": str(folder / "shim.so"), "MESA_SHADER_CACHE_DIR": str(folder)}


def arm_python(driver):
    """Return the command that runs a bare Python for Arm, on that driver with no GPU under it."""
    packages("qemu-user")

    def unpack(folder):
        _unpack_mesa(folder, "arm64", ["python3"])
        (folder / "lib").symlink_to("usr/lib")

    root = cached("arm", unpack)
    lib = root / "usr" / "lib" / "aarch64-linux-gnu"
    environment = {
        "LD_PRELOAD": lib / f"lib{driver}_noop_drm_shim.so",
        "LD_LIBRARY_PATH": lib,
        "PYTHONHOME": root / "usr",
        "__EGL_VENDOR_LIBRARY_FILENAMES": root / "usr/share/glvnd/egl_vendor.d/50_mesa.json",
    }
    # Each driver then finishes a program when it is linked, and two print its figures.
    debugging = ["V3D_DEBUG=shaderdb,precompile", "BIFROST_MESA_DEBUG=shaderdb"]
    debugging += ["FD_MESA_DEBUG=shaderdb", "MESA_SHADER_CACHE_DISABLE=true"]
    settings = [word for pair in environment.items() for word in ("-E", "{}={}".format(*pair))]
    emulator = ["env", *debugging, "qemu-aarch64", "-L", root, *settings]
    return [*emulator, root / "usr/bin/python3", "-S"]


def windows_python(project):
    """Return the command and environment that run Windows's Python, with `project` importable."""
    packages("wine", "wine64", "xvfb", "xauth")
    settings = tomllib.loads((project / "pyproject.toml").read_text("utf-8"))
    # pip reads environment markers for this system, so it misses colorama.
    needs = [*settings["project"]["dependencies"], "pytest", "hypothesis", "colorama"]

    def install_python(folder):
        if not shutil.which("micromamba"):
            sys.exit("Windows's Python comes from conda-forge: install micromamba first")
        where = ["--prefix", folder / "python", "--platform", "win-64"]
        run("micromamba", "create", "--yes", *where, "--channel", "conda-forge", "python=3.11")

    def install_needs(folder):
        target = ["--platform", "win_amd64", "--python-version", "3.11", "--only-binary", ":all:"]
        run(sys.executable, "-m", "pip", "install", "--target", folder, *target, *needs)

    home = cached("windows", install_python)
    libraries = cached("windows-packages", install_needs, key="\n".join(needs))
    # Tests set PYTHONPATH for their own subprocesses, so the packages are found another way.
    (home / "python/Lib/site-packages/needs.pth").write_text(f"Z:{libraries}\n")
    environment = {
        "PYTHONPATH": f"Z:{project}",
        "PYTHONUNBUFFERED": "1",
        "WINEPREFIX": str(home / "wine"),
        "WINEPATH": f"Z:{home}/python/Library/bin",
        "WINEDEBUG": "-all",
        # No .NET, browser or debugger. Microsoft's C library, as wine 8's is too short for NumPy.
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=;ucrtbase=n,b",
    }
    return ["wine", home / "python" / "python.exe"], environment
