"""Runs scripts in headless Chromium, on pages that a server on localhost serves from one folder."""

import base64
import functools
import os
import shutil
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

import glbackend as gb

_FLAGS = [
    *("--disable-quic", "--disable-background-networking", "--disable-component-update"),
    *("--use-gl=angle", "--ignore-gpu-blocklist", "--enable-gpu", "--disable-gpu-watchdog"),
    "--enable-unsafe-swiftshader",
]
_ARRAYS = {"Float32Array": np.float32, "Int32Array": np.int32, "Uint8Array": np.uint8}

# Arrays cross as their bytes, since JSON would lose NaN and the sign of zero.
_WRAPPER = """async (given) => {
  const map = (value, convert) => convert(value) ?? (
    Array.isArray(value) ? value.map((item) => map(item, convert))
    : value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, map(item, convert)]))
      : value);
  const decode = (value) => value?.array$
    && new globalThis[value.array$](Uint8Array.fromBase64(value.bytes).buffer);
  const encode = (value) => ArrayBuffer.isView(value)
    ? { array$: value.constructor.name, bytes: new Uint8Array(value.buffer).toBase64() } : null;
  const { url, ...input } = map(given, decode);
  const { load } = url ? await import(url) : {};
  const failure = async (call) => {
    try { await call(); } catch (error) { return error.message; }
  };
  return map(await (async () => { SCRIPT })(), encode);
}"""


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Browser:
    def __init__(self, page, root, origin):
        self.page, self._root, self._origin = page, root, origin
        self._exports = 0

    def export(self, source, examples, **options):
        """Export to a new folder that is served, and return the path of its model.js."""
        self._exports += 1
        return gb.export_webgl(source, examples, self._root / str(self._exports), **options)

    def url_of(self, path):
        return f"{self._origin}/{path.relative_to(self._root).as_posix()}"

    def run(self, module, script, **values):
        """Run the body of an async function in a new page. It sees the export's `load`, the
        `values` as `input`, and `failure(call)`, which gives the message that `call` throws."""
        self.page.goto(f"{self._origin}/empty.html")
        given = {"url": self.url_of(module), **gb.tree_map(_encoded, values)}
        return _decoded(self.page.evaluate(_WRAPPER.replace("SCRIPT", script), given))

    def predict(self, module, inputs):
        script = """
            const model = await load();
            const results = await model.predict(input.inputs);
            model.dispose();
            return model.outputs.map(({ name, dtype }) => [name, dtype, results[name]]);
        """
        found = self.run(module, script, inputs=inputs)
        return {name: as_array(result, dtype) for name, dtype, result in found}


def as_array(result, dtype="float32"):
    return result["data"].view(dtype).reshape(result["shape"])


def assert_close(found, wanted, tolerance=1e-5):
    wanted = np.asarray(wanted)
    assert found.shape == wanted.shape
    np.testing.assert_allclose(found, wanted, atol=tolerance * np.abs(wanted).max(), rtol=0)


@contextmanager
def open_browser(root):
    """GLBACKEND_TEST_ANGLE=swiftshader takes Chromium's own renderer in place of the system's."""
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "there is no chromium on PATH; install it, or set CHROMIUM"
    (root / "empty.html").write_text('<!doctype html><link rel="icon" href="data:,">')
    flags = [*_FLAGS, f"--use-angle={os.environ.get('GLBACKEND_TEST_ANGLE', 'gl-egl')}"]
    handler = functools.partial(_Handler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as driver:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = driver.chromium.launch(executable_path=program, args=flags).new_page()
            yield Browser(page, root, f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()


def _encoded(value):
    if not isinstance(value, (np.ndarray, np.generic, gb.Tensor)):
        return value
    array = np.asarray(value)
    if array.dtype.kind == "c":
        array = array.astype(np.complex64).reshape(-1).view(np.float32)
    name = {"f": "Float32Array", "i": "Int32Array"}.get(array.dtype.kind, "Uint8Array")
    return {
        "array$": name,
        "bytes": base64.b64encode(array.astype(_ARRAYS[name]).tobytes()).decode(),
    }


def _decoded(value):
    def decode(item):
        if not is_array(item):
            return item
        return np.frombuffer(base64.b64decode(item["bytes"]), _ARRAYS[item["array$"]])

    def is_array(item):
        return isinstance(item, dict) and "array$" in item

    return gb.tree_map(decode, value, is_leaf=is_array)
