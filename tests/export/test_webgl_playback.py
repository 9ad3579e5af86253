"""Exports, run in Chromium. test_webgl_parity.py covers the kernels one by one."""

import control_flow
import numpy as np
import onnx_graphs
import pytest
from browser import as_array, assert_close
from graphs import classifier
from layer_files import layer, load, sequential, source
from picture_networks import onnx_model, upscaler

import glbackend as gb

pytestmark = pytest.mark.ci("a browser")

SCALAR = np.float32(0)


def layers_model(folder):
    layers = sequential(source((5,)), layer("Dense", "a", units=3, activation="softmax"))
    return load(
        folder, layers, {"a/kernel": np.arange(15.0).reshape(5, 3) / 9, "a/bias": [1, 0, 2]}
    )


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda folder: gb.load_model(classifier().write(folder)), (2, 6, 6, 3)),
        (layers_model, (4, 5)),
        (lambda _: onnx_model(), (1, 3, 10, 12)),
    ],
)
def test_models_match(browser, rng, tmp_path, make, shape):
    model, x = make(tmp_path), rng.random(shape)
    inputs = {model.inputs[0].name: x}
    found = browser.predict(browser.export(model, x * 0), inputs)
    assert list(found) == model.outputs
    for name, wanted in model.predict(inputs).items():
        assert_close(found[name], wanted)


def test_packed_weights_match(browser, rng):
    weights = {
        "half": rng.normal(size=(32, 64)).astype(np.float16),
        "bytes": rng.integers(-128, 128, (64, 64), np.int8),
        "nibbles": rng.integers(0, 256, (70, 2, 16), np.uint8),
        "scale": np.float32(0.01),
        "scales": rng.random(140, np.float32),
    }
    body = """a = Cast<to=1>(half) b = DequantizeLinear(bytes, scale) p = MatMul(x, a)
        q = MatMul(p, b)
        y = com.microsoft.MatMulNBits<K=64, N=70, bits=4, block_size=32>(q, nibbles, scales)"""
    inputs = {"x": rng.random((1, 32), np.float32)}
    message = onnx_graphs.build(body, inputs, weights=weights)
    found = browser.predict(browser.export(onnx_graphs.load(message), inputs), inputs)
    assert_close(found["y"], onnx_graphs.reference(message, inputs)["y"])


@pytest.mark.ci("torch")
def test_a_pytorch_module_matches(browser):
    import torch

    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.GELU(), torch.nn.Flatten())
    x = torch.rand(1, 3, 8, 8)
    (found,) = browser.predict(browser.export(module, x), {"input": x.numpy()}).values()
    assert_close(found, module(x).detach())


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("float16", 3e-3)])
def test_a_network_with_textures_of_several_planes(browser, rng, precision, tolerance):
    x = rng.random((1, 90, 70, 3))
    found = browser.predict(browser.export(upscaler, x * 0, precision=precision), {"x": x})
    assert_close(found["output"], upscaler(gb.tensor(x)), tolerance)


def test_a_training_step_takes_its_own_results(browser, rng):
    def step(weights, x, y):
        loss, slope = gb.value_and_grad(lambda w: gb.mean((gb.tanh(x @ w) - y) ** 2))(weights)
        return {"weights": weights - 0.5 * slope, "loss": loss}

    given = {"weights": rng.random((5, 2)), "x": rng.normal(size=(9, 5)), "y": rng.random((9, 2))}
    script = """
        const model = await load();
        let results = input;
        for (let i = 0; i < 10; i++) {
          results = await model.predict({ ...input, weights: results.weights });
        }
        return results;
    """
    found = browser.run(browser.export(step, given), script, **given)
    wanted = given = gb.tree_map(gb.tensor, given)
    for _ in range(10):
        wanted = step(wanted["weights"], given["x"], given["y"])
    for name, item in wanted.items():
        assert_close(as_array(found[name]), item)


def test_every_kind_of_result_keeps_its_bits(browser):
    odd = np.array([0x7FC00001, 0xFFC12345, 0x80000000, 0x7F800000, 1], np.uint32).view(np.float32)
    given = {"x": odd, "n": np.array([-(2**31), 2**31 - 1]), "flag": np.array(True)}
    given |= {"z": np.array([1 + 2j, 3j]), "empty": np.zeros((0, 3))}

    def kinds(x, n, flag, z, empty):
        return {
            **{"same": x, "prefix": x[:2], "moved": x[::-1], "constant": gb.tensor(odd)},
            **{"chosen": gb.where(flag, odd, x * 2), "nan": gb.where(flag, np.nan, x)},
            **{"n": n - n % 2, "not": ~flag, "z": z * z, "empty": empty + 1, "count": gb.tensor(7)},
        }

    found = browser.predict(browser.export(kinds, gb.tree_map(np.zeros_like, given)), given)
    for name, wanted in kinds(**gb.tree_map(gb.tensor, given)).items():
        assert (found[name].shape, found[name].tobytes()) == (
            wanted.shape,
            wanted.numpy().tobytes(),
        )


def test_inputs_as_pages_have_them(browser):
    module = browser.export(
        lambda x, n, scale: x * n * scale, (np.ones(2), np.ones(2, int), SCALAR)
    )
    script = """
        const model = await load();
        const good = { x: new Float32Array([9, 1, 2]).subarray(1), n: [3, 4], scale: 2 };
        const forms = [{}, { x: new Uint8Array([1, 2]), n: new BigInt64Array([3n, 4n]) },
                       { x: { shape: [2], data: new Float64Array([1, 2]) }, scale: [2] }];
        const faults = [{ x: [1] }, { n: [1.5, 2] }, { n: [2 ** 31, 0] }, { x: ['a', 1] },
                        { x: null }, { x: { shape: [1, 2], data: [1, 2] } },
                        { x: new ImageData(1, 2) }, { y: 1 }];
        const messages = [];
        for (const fault of faults) {
          messages.push(await failure(() => model.predict({ ...good, ...fault })));
        }
        messages.push(await failure(() => model.predict()), await failure(() => model.draw()));
        const results = await Promise.all(forms.map((form) => model.predict({ ...good, ...form })));
        return [results.map(({ output }) => [...output.data]), messages];
    """
    results, messages = browser.run(module, script)
    assert results == [[6, 16]] * 3
    wanted = ['"x" takes 2 values, float32[2]; got 1', "got the value 1.5", "value 2147483648"]
    wanted += ["the value a", '"x" takes', "got [1,2]", '"x" takes']
    wanted += ['keys ["x","n","scale"]'] * 2 + ["can be drawn are []"]
    assert [part for part, text in zip(wanted, messages, strict=True) if part not in text] == []


def test_calls_that_overlap_keep_their_own_results(browser):
    script = """
        const model = await load();
        let hasYielded = false;
        setTimeout(() => { hasYielded = true; });
        const results = await Promise.all([1, 2, 3].map((x) => model.predict({ x })));
        return [results.map(({ output }) => output.data[0]), hasYielded];
    """
    assert browser.run(browser.export(gb.square, SCALAR), script) == [[1, 4, 9], True]


def test_a_lost_context_is_reported(browser):
    script = """
        const canvas = document.createElement('canvas'), gl = canvas.getContext('webgl2');
        const control = gl.getExtension('WEBGL_lose_context'), model = await load({ gl });
        const event = (name) => new Promise((resolve) => canvas.addEventListener(name, (event) => {
          event.preventDefault();
          setTimeout(resolve);
        }));
        const lost = event('webglcontextlost'), pending = failure(() => model.predict({ x: 1 }));
        control.loseContext();
        const messages = [await pending, await failure(() => load({ gl }))];
        await lost;
        control.restoreContext();
        await event('webglcontextrestored');
        messages.push(await failure(() => model.predict({ x: 1 })));
        const again = await load({ gl }), { output } = await again.predict({ x: 3 });
        again.dispose();
        return [messages, output.data[0], await failure(() => again.predict({ x: 1 }))];
    """
    messages, nine, disposed = browser.run(browser.export(gb.square, SCALAR), script)
    assert messages == ["the WebGL context was lost; load the model again"] * 3
    assert (nine, disposed) == (9, "the model was disposed of")


def test_what_a_device_or_a_server_lacks_is_reported(browser):
    script = """
        const lacking = (method, name, answer) => {
          const gl = new OffscreenCanvas(1, 1).getContext('webgl2'), real = gl[method].bind(gl);
          gl[method] = (asked) => (asked === (gl[name] ?? name) ? answer : real(asked));
          return failure(() => load({ gl }));
        };
        const messages = [
          await lacking('getExtension', 'EXT_color_buffer_float', null),
          await lacking('getParameter', 'MAX_TEXTURE_SIZE', 64),
          await lacking('getExtension', 'KHR_parallel_shader_compile', null) ?? 'loads',
          await failure(() => load({ gl: new OffscreenCanvas(1, 1).getContext('webgl') })),
        ];
        const gl = new OffscreenCanvas(1, 1).getContext('webgl2');
        gl.checkFramebufferStatus = () => gl.FRAMEBUFFER_UNSUPPORTED;
        messages.push(await failure(() => load({ gl })));
        const real = fetch;
        for (const status of [200, 404]) {
          const page = new Response('<html>', { status });
          globalThis.fetch = async (url) => (`${url}`.endsWith('.bin') ? page : real(url));
          messages.push(await failure(load));
        }
        OffscreenCanvas.prototype.getContext = HTMLCanvasElement.prototype.getContext = () => null;
        return [...messages, await failure(load)];
    """
    messages = browser.run(browser.export(gb.relu, np.zeros(9999)), script)
    wanted = ["lacks EXT_color_buffer_float", "MAX_TEXTURE_SIZE of 128", "loads", "WebGL 2 context"]
    wanted += ["cannot draw to 1 RGBA32F", "wrong size", "HTTP 404", "no WebGL 2"]
    assert [part for part, text in zip(wanted, messages, strict=True) if part not in text] == []


def test_it_runs_in_a_worker(browser):
    script = """
        const code = `const model = await (await import('${url}')).load();
                      postMessage((await model.predict({ x: 3 })).output.data[0]);`;
        const source = URL.createObjectURL(new Blob([code], { type: 'text/javascript' }));
        const worker = new Worker(source, { type: 'module' });
        return new Promise((resolve, reject) => {
          worker.onmessage = ({ data }) => resolve(data);
          worker.onerror = reject;
        });
    """
    assert browser.run(browser.export(gb.square, SCALAR), script) == 9


def test_a_models_branch_follows_the_data(browser, tmp_path):
    model = gb.load_model(control_flow.branched()[0].write(tmp_path))
    exported = browser.export(model, np.zeros(2))
    for x, wanted in (([1, 2], [7, 8]), ([4, 5], [-4, -5])):
        (found,) = browser.predict(exported, {"x": np.float32(x)}).values()
        assert_close(found, np.float32(wanted), 1e-6)


def test_a_scan_and_its_gradient_are_loops_of_a_fixed_size(browser, rng, tmp_path):
    w = gb.tensor(rng.normal(size=(6, 6)) / 3)

    def total(xs):
        def step(pair, x):
            new = gb.tanh(pair[0] @ w + x)
            return (pair[1], new), new

        ys = gb.scan(step, (xs[0], xs[1]), xs)[1]
        return (ys * ys).sum(), ys

    both, xs = gb.grad(total, has_aux=True), rng.normal(size=(211, 1, 6)).astype("f")
    found = browser.predict(browser.export(both, xs * 0), {"xs": xs})
    for got, wanted in zip(found.values(), both(xs), strict=True):
        assert_close(got, wanted, 1e-4)

    def size(length):
        folder = gb.export_webgl(both, np.zeros((length, 1, 6), "f"), tmp_path / str(length)).parent
        return sum(path.stat().st_size for path in folder.iterdir())

    assert size(20_000) < 1.3 * size(500)


def test_a_check_fails_in_the_browser_too(browser):
    def totals(x):
        return gb.fori_loop(0, 100, lambda i, total: gb.numpy.sum([total, x]), 0)

    module = browser.export(totals, np.int32(0))
    assert browser.predict(module, {"x": np.int32(3)})["output"] == 300
    script = "const model = await load(); return failure(() => model.predict({ x: 2 ** 25 }));"
    assert "the sum does not fit in int32" in browser.run(module, script)
