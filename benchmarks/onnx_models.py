"""Time ONNX models on glbackend, and on ONNX Runtime's WebGPU and CPU providers.

Each engine runs each model in a new process, with an empty shader cache. The WebGPU provider is
left out unless `onnxruntime-ep-webgpu` is installed.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper

from .timing import check, milliseconds, steady, values

Inputs = dict[str, np.ndarray]
Predict = Callable[[Inputs], np.ndarray]


class Timing(NamedTuple):
    first: float  # loading and one prediction
    steady: float
    result: np.ndarray


def resnet18(folder: Path) -> tuple[Path, Inputs]:
    """The usual layers with made-up weights, and batch normalisation folded in."""
    nodes, weights = [], []

    def add(op: str, *inputs: str | np.ndarray, **attrs: Any) -> str:
        names = [x if isinstance(x, str) else f"w{len(nodes)}_{i}" for i, x in enumerate(inputs)]
        pairs = zip(inputs, names, strict=True)
        weights.extend(numpy_helper.from_array(x, n) for x, n in pairs if not isinstance(x, str))
        nodes.append(helper.make_node(op, names, [f"v{len(nodes)}"], **attrs))
        return nodes[-1].output[0]

    def convolve(x: str, channels: tuple[int, int], size: int, stride: int = 1) -> str:
        w = values((*channels[::-1], size, size), len(nodes)) * (3 / channels[0]) ** 0.5 / size
        bias = values(channels[1:], len(nodes)) / 10
        return add("Conv", x, w, bias, strides=[stride] * 2, pads=[size // 2] * 4)

    x = add("Relu", convolve("x", (3, 64), 7, 2))
    x, depth = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        shortcut = x if width == depth else convolve(x, (depth, width), 1, 2)
        inner = add("Relu", convolve(x, (depth, width), 3, width // depth))
        x, depth = add("Relu", add("Add", convolve(inner, (width, width), 3), shortcut)), width
    scores = add("Gemm", add("Flatten", add("GlobalAveragePool", x)), values((512, 1000), 0))

    picture = values((1, 3, 224, 224), 0)
    given = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, picture.shape)
    graph = helper.make_graph(nodes, "resnet", [given], [onnx.ValueInfoProto(name=scores)], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path := folder / "resnet18.onnx")
    return path, {"x": picture}


def minilm(folder: Path) -> tuple[Path, Inputs]:
    ids = np.arange(2000, 2064)[None]
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")), inputs


def on_glbackend(path: Path) -> Predict:
    model = importlib.import_module("glbackend").load_model(path)
    return lambda inputs: model.predict(inputs)[model.outputs[0]].numpy()


def on_cpu(path: Path) -> Predict:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def on_webgpu(path: Path) -> Predict:
    webgpu = importlib.import_module("onnxruntime_ep_webgpu")
    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == webgpu.get_ep_name()]
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices[:1], {})
    session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    return lambda inputs: session.run(None, inputs)[0]


def measure(load: Callable[[Path], Predict], path: Path, inputs: Inputs) -> Timing:
    loaded: list[Predict] = []
    first = milliseconds(lambda: loaded.append(load(path)) or loaded[0](inputs))
    return Timing(first, steady(lambda: loaded[0](inputs))[0], loaded[0](inputs))


def in_new_process(*arguments: Any) -> Timing:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    argparse.ArgumentParser(
        prog="python -m benchmarks.onnx_models", description=__doc__
    ).parse_args()
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    peers = {"ONNX Runtime CPU": on_cpu}
    if importlib.util.find_spec("onnxruntime_ep_webgpu"):
        peers["ONNX Runtime WebGPU"] = on_webgpu
    print("Ratios are the other's time over glbackend's: below 1, glbackend is slower.\n")
    print("| Model | Engine | First, ms | Ratio | Steady, ms | Ratio |")
    print("| --- | --- | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder:
        for name, make in {"ResNet-18": resnet18, "MiniLM, 64 tokens": minilm}.items():
            job = make(Path(folder))
            # It starts empty, as on a user's first run. The engines have no shader in common.
            cache = tempfile.mkdtemp(dir=folder)
            os.environ.update(MESA_SHADER_CACHE_DIR=cache, __GL_SHADER_DISK_CACHE_PATH=cache)
            ours = in_new_process(on_glbackend, *job)
            print(f"| {name} | glbackend | {ours.first:.0f} | | {ours.steady:.1f} | |")
            for peer, load in peers.items():
                try:
                    theirs = in_new_process(load, *job)
                except Exception as error:  # ONNX Runtime's errors have no narrower base
                    print(f"| {name} | {peer} | failed: {str(error).splitlines()[0][:80]} | | | |")
                    continue
                check(f"{peer}'s {name}, or ours,", theirs.result, ours.result)
                first = f"{theirs.first:.0f} | {theirs.first / ours.first:.2f}x"
                later = f"{theirs.steady:.1f} | {theirs.steady / ours.steady:.2f}x"
                print(f"| {name} | {peer} | {first} | {later} |")


if __name__ == "__main__":
    main()
