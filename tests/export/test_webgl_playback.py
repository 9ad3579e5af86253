"""Exports, run in Chromium. test_webgl_parity.py covers the kernels one by one."""

import numpy as np
import pytest
from browser import as_array
from graphs import classifier
from layer_files import layer, load, sequential, source
from picture_networks import onnx_model, upscaler
from PIL import Image

import glbackend as gb

pytestmark = pytest.mark.ci("a browser")

SCALAR = np.float32(0)
PICTURE = np.random.default_rng(0).integers(0, 256, (9, 14, 4), np.uint8)
PICTURE[..., 3] = 255

# Puts PICTURE on a canvas, and defines a way to read any canvas.
PAINT = """
    const pixels = new ImageData(new Uint8ClampedArray(input.pixels), 14, 9);
    const painted = Object.assign(document.createElement('canvas'), { width: 14, height: 9 });
    painted.getContext('2d').putImageData(pixels, 0, 0);
    const pixelsOf = (canvas) => {
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
      copy.drawImage(canvas, 0, 0);
      return new Uint8Array(copy.getImageData(0, 0, canvas.width, canvas.height).data);
    };
"""


def assert_close(found, wanted, tolerance=1e-5):
    wanted = np.asarray(wanted)
    assert found.shape == wanted.shape
    np.testing.assert_allclose(found, wanted, atol=tolerance * np.abs(wanted).max(), rtol=0)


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


def test_pictures_canvases_and_videos_go_in(browser):
    module = browser.export(lambda x: x, np.zeros((1, 9, 14, 3)))
    Image.fromarray(PICTURE).save(module.with_name("picture.png"))
    script = """
        const model = await load();
        const image = Object.assign(new Image(), { src: new URL('picture.png', url) });
        await image.decode();
        const video = Object.assign(document.createElement('video'), { muted: true });
        const early = await failure(() => model.predict({ x: video }));
        video.srcObject = painted.captureStream();
        const repaint = setInterval(() => painted.getContext('2d').putImageData(pixels, 0, 0), 20);
        await video.play();
        await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
        clearInterval(repaint);
        const results = [];
        for (const x of [pixels, painted, image, await createImageBitmap(image), video]) {
          results.push((await model.predict({ x }, { range: [0, 255] })).output);
        }
        return [results, early];
    """
    results, early = browser.run(module, PAINT + script, pixels=PICTURE)
    assert len(results) == 5 and "has not loaded" in early
    for result in results:
        assert_close(as_array(result), PICTURE[None, ..., :3])


@pytest.mark.parametrize(
    ("example", "pixel_range", "convert"),
    [
        (np.zeros((1, 3, 9, 14)), (-1, 1), lambda x: x[..., :3].transpose(0, 3, 1, 2) / 127.5 - 1),
        (np.zeros((1, 9, 14, 4), int), None, lambda x: x),
        (np.zeros((9, 14, 1)), None, lambda x: x[0] @ [[0.299], [0.587], [0.114], [0]] / 255),
        (
            np.zeros((1, 20, 5, 4)),
            None,
            lambda x: gb.resize_bilinear(x / 255, (20, 5), half_pixel_centers=True),
        ),
    ],
)
def test_a_picture_fits_the_input(browser, example, pixel_range, convert):
    module = browser.export(lambda x: x, example, pixel_range=pixel_range)
    script = "return (await (await load()).predict({ x: painted })).output"
    found = browser.run(module, PAINT + script, pixels=PICTURE)
    assert_close(as_array(found, found["data"].dtype), convert(PICTURE[None]))


def test_results_are_drawn_with_no_readback(browser):
    def variants(x):
        first = gb.transpose(x, (0, 3, 1, 2))
        return {"sum": x.sum(), "negative": 1 - x, "first": gb.round(first * 255).astype("int32")}

    script = """
        const model = await load();
        const early = await failure(() => model.draw());
        WebGL2RenderingContext.prototype.readPixels = null;
        model.run({ x: painted });
        const choices = [undefined, { output: 'first' }, { output: 'negative', range: [1, 0] }];
        return [early, choices.map((options) => model.draw(options) ?? pixelsOf(model.canvas))];
    """
    module = browser.export(variants, np.zeros((1, 9, 14, 3)))
    early, (negative, *others) = browser.run(module, PAINT + script, pixels=PICTURE)
    assert "nothing to draw" in early
    assert (negative.reshape(9, 14, 4)[..., :3] == 255 - PICTURE[..., :3]).all()
    assert [item.tobytes() for item in others] == [PICTURE.tobytes()] * 2


def test_the_pages_context_keeps_its_state(browser):
    script = """
        const canvas = new OffscreenCanvas(40, 18), gl = canvas.getContext('webgl2');
        const program = gl.createProgram();
        for (const kind of [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER]) {
          const shader = gl.createShader(kind);
          gl.shaderSource(shader, 'void main() {}');
          gl.compileShader(shader);
          gl.attachShader(program, shader);
        }
        gl.linkProgram(program);
        gl.useProgram(program);
        for (let unit = 0; unit < 16; unit++) {
          gl.activeTexture(gl.TEXTURE0 + unit);
          gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
          gl.bindTexture(gl.TEXTURE_2D_ARRAY, gl.createTexture());
          gl.bindSampler(unit, gl.createSampler());
        }
        gl.bindBuffer(gl.PIXEL_PACK_BUFFER, gl.createBuffer());
        gl.bindBuffer(gl.PIXEL_UNPACK_BUFFER, gl.createBuffer());
        gl.bindFramebuffer(gl.READ_FRAMEBUFFER, gl.createFramebuffer());
        gl.bindVertexArray(gl.createVertexArray());
        const names = Object.keys(WebGL2RenderingContext);
        for (const name of names) {
          if (/^(BLEND|CULL_FACE|.*_TEST|RASTERIZER_DISCARD)$/.test(name)) gl.enable(gl[name]);
          if (/^(UN)?PACK_(?!ALIGN|COLOR)/.test(name)) gl.pixelStorei(gl[name], 3);
        }
        gl.blendFunc(gl.ZERO, gl.ZERO);
        gl.cullFace(gl.FRONT_AND_BACK);
        gl.depthFunc(gl.NEVER);
        gl.colorMask(false, true, false, true);
        gl.scissor(1, 1, 1, 1);
        gl.viewport(12, 0, 28, 18);

        // Every parameter that the context answers, whether or not the player knows of it.
        const asked = names.filter((name) => {
          gl.getParameter(gl[name]);
          return !gl.getError() && !name.startsWith('IMPLEMENTATION');
        });
        const snapshot = () => {
          const found = asked.map((name) => [name, gl.getParameter(gl[name])]);
          for (let unit = 0; unit < 16; unit++) {
            gl.activeTexture(gl.TEXTURE0 + unit);
            const bindings = asked.filter((name) => name.includes('BINDING'));
            found.push(...bindings.map((name) => [name, gl.getParameter(gl[name])]));
          }
          return found.map(([name, value]) => [name, value?.join?.() ?? value]);
        };
        const before = snapshot(), changed = [];
        const compare = () => snapshot().forEach(([name, value], i) => {
          if (value !== before[i][1]) changed.push(name);
        });

        const model = await load({ gl });
        compare();
        const pending = model.predict({ x: painted });
        compare();
        const { output } = await pending;
        await failure(() => model.run({ x: [1] }));
        model.draw();
        const drawn = pixelsOf(canvas);
        model.dispose();
        compare();
        return { output, drawn, changed, asked: asked.length, error: gl.getError() };
    """
    module = browser.export(upscaler, np.zeros((1, 9, 14, 3)))
    found = browser.run(module, PAINT + script, pixels=PICTURE)
    assert (found["changed"], found["error"]) == ([], 0) and found["asked"] > 100
    wanted = upscaler(gb.tensor(PICTURE[None, ..., :3] / 255)).numpy()
    assert_close(as_array(found["output"]), wanted)
    drawn = found["drawn"].reshape(18, 40, 4)
    assert np.abs(drawn[:, 12:, :3] - 255 * wanted[0].clip(0, 1)).max() < 0.6
    assert not drawn[:, :12].any()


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
    wanted += ["wrong size", "HTTP 404", "no WebGL 2"]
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


def test_the_page_runs_the_model_and_shows_names_as_text(browser, tmp_path):
    name = "</script><b id=made>bold</b>"

    def function(inputs):
        return {name: inputs[name] * 2, "__proto__": 1 - inputs["__proto__"]}

    module = browser.export(function, {name: np.zeros(2), "__proto__": np.zeros((9, 14, 3))})
    Image.fromarray(PICTURE).save(tmp_path / "picture.png")
    page = browser.page
    page.goto(browser.url_of(module.with_name("index.html")))
    page.locator("textarea").fill("1.5, -4")
    page.locator("input").set_input_files(tmp_path / "picture.png")
    page.get_by_text("3, -8").wait_for()
    assert page.locator("dt").first.text_content() == f"{name}: float32[2]"
    assert not page.locator("#made").count()
    page.locator("canvas").screenshot(path=tmp_path / "shown.png")
    shown = np.asarray(Image.open(tmp_path / "shown.png").convert("RGB"))
    wanted = (255 - PICTURE[..., :3]).tobytes()
    # The canvas may start within a pixel, and then the screenshot has one more row.
    assert wanted in (shown[:9].tobytes(), shown[-9:].tobytes())
