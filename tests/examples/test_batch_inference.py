"""The dask example, on a cluster on loopback."""

import json
import os
import runpy
import signal

import numpy as np
import pytest
from dask.distributed import Client, WorkerPlugin
from support import ROOT, run_python

EXAMPLE = ROOT / "examples" / "batch_inference.py"
KERNEL = np.arange(6, dtype=np.float32).reshape(3, 2)
INPUTS = np.arange(120, dtype=np.float32).reshape(40, 3)


@pytest.fixture
def model(tmp_path):
    dense = {"name": "dense", "units": 2, "use_bias": False, "batch_input_shape": [None, 3]}
    layers = [{"class_name": "Dense", "config": dense}]
    weights = [{"name": "dense/kernel", "shape": [3, 2], "dtype": "float32"}]
    document = {
        "modelTopology": {"class_name": "Sequential", "config": {"layers": layers}},
        "weightsManifest": [{"paths": ["weights.bin"], "weights": weights}],
    }
    (tmp_path / "model.json").write_text(json.dumps(document))
    (tmp_path / "weights.bin").write_bytes(KERNEL.tobytes())
    return tmp_path


def test_the_script_gives_every_result_in_order(model):
    np.save(model / "inputs.npy", INPUTS)
    done = run_python(EXAMPLE, model, "inputs.npy", "--batch-size", 7, cwd=model)
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load(model / "results.npz")["dense"], INPUTS @ KERNEL)


def test_a_killed_worker_loses_no_result(model):
    victim = model / "victim"

    class KillOneWorker(WorkerPlugin):
        """The first worker to finish three batches dies, with those results in its memory."""

        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += (start, finish) == ("executing", "memory")
            if self.finished == 3:
                try:
                    victim.symlink_to(str(os.getpid()))  # atomic, so only one worker succeeds
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    example = runpy.run_path(str(EXAMPLE))
    with example["local_cluster"](2) as cluster, Client(cluster) as client:
        client.register_plugin(KillOneWorker())
        results = example["predict_all"](client, model, INPUTS, 2)
        client.wait_for_workers(2, timeout=60)
        chosen = client.run(lambda: (os.getpid(), os.environ.get("GLBACKEND_DEVICE"))).values()
    np.testing.assert_array_equal(results["dense"], INPUTS @ KERNEL)
    assert int(os.readlink(victim)) not in dict(chosen)
    assert len(chosen) == 2 and all(device for _, device in chosen)
