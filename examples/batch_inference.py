"""Run a TF.js model over a big array on many workers, with dask.distributed.

    pip install ".[dask]"
    python examples/batch_inference.py MODEL inputs.npy --out results.npz --workers 4

Each worker process opens one context on a device of its own, and loads the model once. Dask does
the scheduling, and runs a batch again if its worker dies. With --scheduler, the model's path must
be valid on every worker.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from dask.distributed import Client, LocalCluster, Worker, WorkerPlugin, as_completed, get_worker
from tqdm import tqdm

import glbackend as gb


class ChooseDevice(WorkerPlugin):
    """Deals a machine's GPUs out to its workers by their numbers. It runs again after a restart."""

    def setup(self, worker: Worker) -> None:
        devices = gb.devices()
        usable = [device for device in devices if not device.is_software] or devices
        number = str(worker.name).rpartition("-")[2]
        chosen = usable[int(number) % len(usable) if number.isdigit() else 0]
        os.environ.setdefault("GLBACKEND_DEVICE", str(chosen.index))  # read at the first op


def predict(model_path: str, batch: np.ndarray) -> dict[str, np.ndarray]:
    models = vars(get_worker()).setdefault("glbackend_models", {})
    if model_path not in models:
        models[model_path] = gb.load_model(model_path)
    model = models[model_path]
    outputs = model.predict({model.inputs[0].name: batch})
    return {name: tensor.numpy() for name, tensor in outputs.items()}


def local_cluster(workers: int) -> LocalCluster:
    """Dask spawns its workers, which OpenGL needs: it does not survive a fork."""
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )


def predict_all(
    client: Client, model_path: Path, inputs: np.ndarray, batch_size: int
) -> dict[str, np.ndarray]:
    client.register_plugin(ChooseDevice())
    # Batches go inside their tasks. Scattered data would be lost with the worker that held it.
    futures = [
        client.submit(predict, str(model_path.resolve()), inputs[start : start + batch_size])
        for start in range(0, len(inputs), batch_size)
    ]
    for _ in tqdm(as_completed(futures), total=len(futures), unit="batch"):
        pass
    results = client.gather(futures)
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path, help="a .npy file whose first axis is the batch")
    parser.add_argument("--out", type=Path, default=Path("results.npz"))
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--workers", type=int, default=2, help="for a cluster on this machine")
    parser.add_argument("--scheduler", help="the address of a running cluster, instead")
    arguments = parser.parse_args()

    inputs = np.load(arguments.inputs)
    if not inputs.ndim or not len(inputs) or arguments.batch_size < 1:
        parser.error("there must be at least one input, and one in each batch")
    with Client(arguments.scheduler or local_cluster(arguments.workers)) as client:
        results = predict_all(client, arguments.model, inputs, arguments.batch_size)
    np.savez(arguments.out, **results)
    print(f"wrote {arguments.out}: " + ", ".join(f"{k} {v.shape}" for k, v in results.items()))


if __name__ == "__main__":
    main()
