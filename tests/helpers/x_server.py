"""A virtual X server."""

import subprocess
from contextlib import contextmanager


@contextmanager
def x_server():
    """Yields the name of a display of its own."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x768x24", "-nolisten", "tcp"]
    # Without -noreset the server restarts as each client leaves, and may turn the next one away.
    with subprocess.Popen([*command, "-noreset"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()
