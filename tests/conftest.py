import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tfjs as tfjs_runner
from hypothesis import HealthCheck, settings
from x_server import x_server

import glbackend as gb

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keep the user's tuning from the tests, and from the programs that they start."""
    cache = tempfile.TemporaryDirectory(prefix="glbackend-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["GLBACKEND_CACHE_DIR"] = cache.name


def pytest_addoption(parser):
    parser.addoption("--ci", action="store_true", help="run the tests marked ci, and only those")


def pytest_collection_modifyitems(config, items):
    chosen = {True: [], False: []}
    for item in items:
        chosen[bool(item.get_closest_marker("ci")) == config.getoption("--ci")].append(item)
    config.hook.pytest_deselected(items=chosen[False])
    items[:] = chosen[True]


def pytest_terminal_summary(terminalreporter, config):
    """Say what is left out. It reads the files, since parallel workers do the collecting."""
    if config.getoption("--ci"):
        return
    for path in sorted(Path(__file__).parent.rglob("test_*.py")):
        if needs := sorted(set(re.findall(r'mark\.ci\("([^"]+)"', path.read_text("utf-8")))):
            name = path.relative_to(config.rootpath)
            terminalreporter.write_line(
                f"left to .ci/run: tests in {name} that need {', '.join(needs)}"
            )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def no_programs():
    """For tests that count programs: once the cache is full, its size shows no new compile.

    It also keeps to one shader stage, since "auto" compiles small passes for another.
    """
    backend = gb.backend()
    backend.dispatch = "fragment"
    backend.synchronize()
    backend.device.call(backend.device.programs.clear)
    yield
    backend.dispatch = os.environ.get("GLBACKEND_DISPATCH") or "auto"


@pytest.fixture(params=["fragment", "compute"])
def dispatch(request):
    """Runs the test on each dispatch path that the driver has."""
    backend = gb.backend()
    if request.param == "compute" and not backend.device.context.profile.capabilities.has_compute:
        pytest.skip("this driver has no compute shaders")
    backend.dispatch = request.param
    yield request.param
    backend.dispatch = os.environ.get("GLBACKEND_DISPATCH") or "auto"


@pytest.fixture(scope="session")
def display():
    """The name of a virtual X server's display."""
    if sys.platform != "linux":  # windows open on the desktop
        yield ""
        return
    if not shutil.which("Xvfb") and not os.environ.get("CI"):
        pytest.skip("needs Xvfb")
    with x_server() as name:
        yield name


@pytest.fixture(scope="session")
def tfjs():
    """`tfjs(script, input)` runs a script on real TF.js, which npm installs on first use."""
    if not (shutil.which("node") and shutil.which("npm")) and not os.environ.get("CI"):
        pytest.skip("comparing with real TF.js needs node and npm")
    tfjs_runner.install()
    return tfjs_runner.run
