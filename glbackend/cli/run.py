"""Run a TensorFlow.js model on pictures or .npy files."""

from __future__ import annotations

import argparse
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..dtypes import FLOAT32, Array
from ..errors import ArgumentError
from ..models import InputSpec, load_model
from ..models.document import printable
from ..pictures import read_picture, write_picture
from ..shapes import as_int

_CHANNELS = (1, 3, 4)
_SHOWN_ROWS = 8
_SHOWN_VALUES = 8


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="the model's JSON file, or its folder")
    add("inputs", nargs="+", metavar="INPUT", help="a picture or .npy file, or NAME=FILE")
    add("--size", type=_size, metavar="HxW", help="resize pictures (default: as the model needs)")
    add(
        "--range",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="the values of black and white (default: 0 1, or 0 255 for integer inputs)",
    )
    add("--output", action="append", metavar="NAME", help="an output or inner node; may repeat")
    add("--top", type=int, metavar="K", help="print the K best classes (default: 5 of a softmax)")
    add("--labels", type=Path, metavar="FILE", help="class names, one on each line")
    add("--out", type=Path, metavar="FILE", help="save the outputs (.npz), or one as a picture")


def run(arguments: argparse.Namespace) -> int:
    top = None if arguments.top is None else as_int(arguments.top, "--top", minimum=1)
    if arguments.range and arguments.range[0] == arguments.range[1]:
        raise ArgumentError("--range needs two different values")
    labels = _read_labels(arguments.labels) if arguments.labels else []
    model = load_model(arguments.model)
    runs = _assign_files(model.inputs, arguments.inputs)
    if out := arguments.out:
        _check_destination(out, runs)

    saved: dict[str, Array] = {}
    for number, files in enumerate(runs):
        inputs = {spec.name: _read_input(file, spec, arguments) for spec, file in files.items()}
        results = model.predict(inputs, arguments.output)
        if len(runs) > 1:
            print(*files.values())
        for name, result in results.items():
            values = result.numpy()
            print(printable(f"{name}: {_summarize(values)}"))
            for line in _best_classes(values, top, labels):
                print(printable(line))
            if out:
                saved[f"{number}/{name}" if len(runs) > 1 else name] = values
    if out:
        _save(out, saved, arguments.range)
        print(f"wrote {out}")
    return 0


def _size(text: str) -> tuple[int, int]:
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.isdecimal() and int(side) for side in sides):
        raise argparse.ArgumentTypeError(f"expected HEIGHTxWIDTH or one side, got {text!r}")
    return int(sides[0]), int(sides[-1])


def _read_labels(file: Path) -> list[str]:
    return file.read_text(encoding="utf-8-sig", errors="replace").splitlines()


def _assign_files(specs: Sequence[InputSpec], words: list[str]) -> list[dict[InputSpec, Path]]:
    """One dict for each prediction: a model with one input runs on each file in turn."""
    by_name = {spec.name: spec for spec in specs}
    parts = [word.partition("=") for word in words]
    given = [
        (by_name[name], Path(file)) if file and name in by_name else (None, Path(word))
        for word, (name, _, file) in zip(words, parts, strict=True)
    ]
    if len(specs) == 1:
        return [{specs[0]: file} for _, file in given]
    files = {spec: file for spec, file in given if spec}
    unnamed = [file for spec, file in given if not spec]
    if not len(given) == len(files) + len(unnamed) == len(specs):
        wanted = " and ".join(map(str, specs)) or "no inputs"
        raise ArgumentError(f"the model takes {wanted}; got {', '.join(words)}")
    return [files | dict(zip([s for s in specs if s not in files], unnamed, strict=True))]


def _check_destination(out: Path, runs: list[dict[InputSpec, Path]]) -> None:
    if not out.parent.is_dir():
        raise ArgumentError(f"cannot write {out}: there is no such folder")
    if any(file.resolve() == out.resolve() for files in runs for file in files.values()):
        raise ArgumentError(f"--out would overwrite the input {out}")


def _read_input(file: Path, spec: InputSpec, arguments: argparse.Namespace) -> Array:
    if file.suffix.lower() != ".npy":
        return _read_pixels(file, spec, arguments.size, arguments.range)
    try:
        array = np.asarray(np.lib.format.open_memmap(file, mode="r"))  # never unpickles
    except ValueError as error:
        raise ArgumentError(f"cannot read the array {file}: {error}") from None
    return array[None] if spec.shape and array.ndim == len(spec.shape) - 1 else array


def _read_pixels(
    file: Path, spec: InputSpec, size: tuple[int, int] | None, span: Sequence[float] | None
) -> Array:
    shape = spec.shape or (None, None, None, 3)
    # The axes are batch, height, width and channels, some of which a model may do without.
    if len(shape) == 4 and shape[3] not in (None, *_CHANNELS) and shape[1] in _CHANNELS:
        axes = "nchw"
    elif len(shape) == 3:
        axes = "hwc" if shape[2] in _CHANNELS else "nhw"
    else:
        axes = "nhwc"
    if spec.shape == () or len(shape) != len(axes):
        raise ArgumentError(f"the model takes {spec}, which is not a picture; give a .npy file")
    sizes = dict(zip(axes, shape, strict=True))
    channels = sizes.get("c", 1) or 3
    if size is None and (sizes["h"] or sizes["w"]):
        height, width = read_picture(file).shape[:2]
        size = sizes["h"] or height, sizes["w"] or width
    low, high = span or (0, 1 if spec.dtype is FLOAT32 else 255)
    pixels = read_picture(file, channels, size)[None] * (high - low) + low
    arranged: Array = np.einsum(f"nhwc->{axes}", pixels)
    return arranged if spec.dtype is FLOAT32 else arranged.round().astype(np.int32)


def _summarize(values: Array) -> str:
    text = f"shape {values.shape}, {values.dtype}"
    if values.size <= _SHOWN_VALUES or values.dtype.kind not in "fib":
        shown = values.ravel()
        return f"{text}, {np.array2string(shown, 200, 5, separator=', ', threshold=_SHOWN_VALUES)}"
    return f"{text}, min {values.min():.5g}, mean {values.mean():.5g}, max {values.max():.5g}"


def _best_classes(values: Array, top: int | None, labels: Sequence[str]) -> list[str]:
    if values.dtype.kind != "f" or not values.ndim or not values.size or values.shape[-1] < 2:
        return []
    rows = values.reshape(-1, values.shape[-1])
    are_probabilities = rows.min() >= 0 and np.allclose(rows.sum(1), 1, atol=1e-3)
    if len(rows) > _SHOWN_ROWS or not (top or labels or are_probabilities):
        return []
    if labels and len(labels) < rows.shape[1]:
        return [f"  --labels names {len(labels)} classes, and this output has {rows.shape[1]}"]
    return [
        f"  {f'row {number}  ' if len(rows) > 1 else ''}{row[best]:.4f}  "
        + (f"{labels[best]} ({best})" if labels else f"class {best}")
        for number, row in enumerate(rows)
        for best in np.argsort(-row, kind="stable")[: top or 5]
    ]


def _save(out: Path, arrays: dict[str, Array], span: Sequence[float] | None) -> None:
    if out.suffix.lower() == ".npz":
        # np.savez takes names as keywords, so it cannot write an output called "file".
        with zipfile.ZipFile(out, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                    np.save(stream, array.astype(bytes) if array.dtype.kind == "O" else array)
        return
    if len(arrays) != 1:
        raise ArgumentError(
            f"a picture holds one output of one input, and there are {list(arrays)}; "
            "choose one with --output, or write a .npz file"
        )
    (values,) = arrays.values()
    values = values[0] if values.ndim > 2 and len(values) == 1 else values
    if values.dtype.kind not in "fib":
        raise ArgumentError(f"values of dtype {values.dtype} are not a picture")
    if values.ndim == 3 and values.shape[2] > 4 and len(values) in _CHANNELS:
        values = values.transpose(1, 2, 0)
    low, high = span or (0, 1)
    values = values.astype(np.float32)
    # Filters overshoot a little. Masks and depth maps have ranges of their own, so stretch those.
    least, most, margin = values.min(initial=np.inf), values.max(initial=-np.inf), abs(high - low)
    if least < min(low, high) - margin or most > max(low, high) + margin:
        low, high = min(least, 0), most if most > least else least + 1
    write_picture(out, (values - low) / ((high - low) or 1))
