"""Writes an export's files.

The player, the manifest and the weights are named by their content, and model.js names them. So
replacing model.js is the one switch from an old export to a new one, and caches never mix the two.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from pathlib import Path

from ...common.errors import ArgumentError
from ...common.files import replace_with_parts, replacing
from .passes import Json

WEB = Path(__file__).with_name("web")

_PART_NAME = r"player-[0-9a-f]{16}\.js|manifest-[0-9a-f]{16}\.json|weights-[0-9a-f]{16}\.bin"
_ARRAYS = {"int32": "Int32Array", "bool": "Uint8Array"}

_MODULE = """\
// A model that glbackend exported. model.d.ts describes it.
import {{ loadModel }} from './{}';

export function load(options) {{
  const manifest = new URL('./{}', import.meta.url);
  const weights = new URL('./{}', import.meta.url);
  return loadModel(manifest, weights, options);
}}
"""


def write_folder(folder: Path, manifest: Json, weights: bytes) -> Path:
    contents = {
        "player-{}.js": _player().encode(),
        "manifest-{}.json": json.dumps(manifest, separators=(",", ":")).encode(),
        "weights-{}.bin": weights,
    }
    parts = {
        name.format(hashlib.sha256(data).hexdigest()[:16]): data for name, data in contents.items()
    }
    module, page = folder / "model.js", folder / "index.html"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not page.exists():  # it suits any model, and one that is there may be the user's own
            with replacing(page) as stream:
                stream.write(_page().encode())
        # The types are written first, and take their place only once the model has.
        with replacing(folder / "model.d.ts") as stream:
            stream.write(_declarations(manifest).encode())
            stream.flush()
            os.fsync(stream.fileno())
            text = _MODULE.format(*parts).encode()
            replace_with_parts(module, text, parts=parts, part_name=_PART_NAME)
    except OSError as error:
        raise ArgumentError(f"cannot write the folder {folder}: {error.strerror}") from None
    return module


def _source(name: str) -> str:
    return (WEB / name).read_text(encoding="utf-8")


def _player() -> str:
    """Without its indents, and its comments, which name types in files that an export lacks."""
    return re.sub(r"(?ms)/\*\*.*?\*/\s*|^\t*// .*?\n|^\s+|(?<=;) // .*?$", "", _source("player.js"))


def _page() -> str:
    """One file, so that users can keep it or replace it as a whole."""
    page = _source("index.html")
    page = page.replace("<style></style>", f"<style>\n{_source('page.css')}</style>")
    return page.replace("</script>", f"\n{_source('page.js')}</script>")


def _declarations(manifest: Json) -> str:
    def members(ports: list[Json], types: list[str]) -> list[str]:
        # A name appears only as a JSON string, which is a TypeScript string too.
        return [
            f"  /** {port['dtype']}{list(port['shape'])} */\n  {json.dumps(port['name'])}: {kind};"
            for port, kind in zip(ports, types, strict=True)
        ]

    inputs, outputs = manifest["inputs"], manifest["outputs"]
    arrays = [_ARRAYS.get(port["dtype"], "Float32Array") for port in outputs]
    lines = [
        _source("api.d.ts"),
        "export interface ModelInputs {",
        *members(inputs, ["Input" if port["isPicture"] else "Values" for port in inputs]),
        "}\n\nexport interface ModelOutputs {",
        *members(outputs, [f"Tensor<{array}>" for array in arrays]),
        "}\n",
        "export function load(options?: LoadOptions): Promise<Model<ModelInputs, ModelOutputs>>;\n",
    ]
    return "\n".join(lines)
