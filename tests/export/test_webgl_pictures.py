"""Exports in Chromium: pictures in and out, the page's own context, and the page that we write."""

import numpy as np
import pytest
from browser import as_array, assert_close
from picture_networks import upscaler
from PIL import Image

import glbackend as gb

pytestmark = pytest.mark.ci("a browser")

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


def open_page(browser, function, examples):
    """Open an export's own page, and wait for the run that it starts with."""
    module = browser.export(function, examples)
    browser.page.goto(browser.url_of(module.with_name("index.html")))
    browser.page.get_by_text("Ran in").wait_for()
    return browser.page


def test_the_page_reads_a_typed_zero_as_false(browser):
    page = open_page(browser, lambda flags: gb.where(flags, 7, 5), np.zeros(3, bool))
    page.locator("textarea").fill("0 1 2")
    page.locator("button").click()
    assert page.locator("dd", has_text="7").text_content() == "5, 7, 7"


def test_the_page_ends_on_its_latest_run(browser, tmp_path):
    page = open_page(browser, lambda x, picture: x, (np.zeros(1), np.zeros((9, 14, 3))))
    Image.fromarray(PICTURE).save(tmp_path / "picture.png")
    page.evaluate("""() => {
        const decode = createImageBitmap, outputs = document.getElementById('outputs');
        globalThis.shown = [];
        new MutationObserver(() => shown.push(outputs.lastChild.textContent))
          .observe(outputs, { childList: true });
        globalThis.createImageBitmap = async (...given) => {
          globalThis.createImageBitmap = decode;
          await null;  // a form ignores a submission made during another
          document.querySelector('textarea').value = '2';
          document.querySelector('form').requestSubmit();
          await new Promise((resolve) => setTimeout(resolve, 200));  // so this run is the slower
          return decode(...given);
        };
    }""")
    page.locator("input").set_input_files(tmp_path / "picture.png")
    page.wait_for_function("shown.length === 2")
    assert page.evaluate("shown") == ["0", "2"]
