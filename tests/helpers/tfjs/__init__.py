"""Runs scripts on real TensorFlow.js. Tests reach this through the `tfjs` fixture."""

import json
import subprocess
from pathlib import Path

import numpy as np
from filelock import FileLock

FOLDER = Path(__file__).parent


def install():
    with FileLock(FOLDER / "install.lock"):  # parallel workers get here at once
        if not (FOLDER / "node_modules" / ".package-lock.json").exists():  # npm writes it last
            _call(["npm", "install", "--no-package-lock", "--ignore-scripts", "--no-audit"])


def run(script, input=None):
    """Run `script`, the body of an async function of (tf, disk, input), and return its result.

    Arrays in `input` arrive as tensors, paths as text, and tensors come back as arrays.
    """
    request = json.dumps({"script": script, "input": input}, default=_encode)
    return json.loads(_call(["node", "run.js"], request), object_hook=_decode)


def _call(command, stdin=""):
    done = subprocess.run(command, cwd=FOLDER, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stderr[-3000:]}"
    return done.stdout


def _encode(value):
    if isinstance(value, Path):
        return str(value)
    array = np.asarray(value)
    dtype = {"f": "float32", "i": "int32", "u": "int32", "b": "bool"}[array.dtype.kind]
    values = [json.dumps(item) for item in array.astype(np.float64).ravel().tolist()]
    return {"tensor": values, "shape": array.shape, "dtype": dtype}


def _decode(value):
    if "tensor" not in value:
        return value
    return np.array(value["tensor"], np.float64).astype(value["dtype"]).reshape(value["shape"])
