"""Exports in Chromium: pictures in and out, and the page's own context."""

import numpy as np
import pytest
from browser import as_array, assert_close
from media_files import swapped_profile
from picture_networks import upscaler
from PIL import Image

import glbackend as gb
from glbackend.pictures import read_picture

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
            np.zeros((1, 20, 15, 4)),
            None,
            lambda x: gb.resize_bilinear(x / 255, (20, 15), half_pixel_centers=True),
        ),
    ],
)
def test_a_picture_fits_the_input(browser, example, pixel_range, convert):
    module = browser.export(lambda x: x, example, pixel_range=pixel_range)
    script = "return (await (await load()).predict({ x: painted })).output"
    found = browser.run(module, PAINT + script, pixels=PICTURE)
    assert_close(as_array(found, found["data"].dtype), convert(PICTURE[None]))


@pytest.mark.parametrize(
    ("shape", "crop"),
    [((40, 60, 3), False), ((9, 7, 3), True), ((9, 7, 4), False), ((9, 7, 1), False)],
)
def test_a_file_is_read_as_python_reads_it(browser, rng, shape, crop):
    channels = shape[2]
    mean, std = (0.4, 0.5, 0.6, 0)[:channels], 2
    module = browser.export(lambda x: x, np.zeros(shape), crop=crop, mean=mean, std=std)
    pixels = rng.integers(30, 220, (40, 60, 4), np.uint8)
    pixels[..., 3] = np.linspace(100, 255, 60)
    Image.fromarray(pixels).save(module.with_name("clear.png"))
    Image.fromarray(pixels[..., :3]).save(
        module.with_name("odd.png"), icc_profile=swapped_profile()
    )
    script = """
        const model = await load(), results = [];
        for (const name of ['clear.png', 'odd.png']) {
          const image = Object.assign(new Image(), { src: new URL(name, url) });
          await image.decode();
          const bitmaps = ['premultiply', 'none'].map(
            (premultiplyAlpha) => createImageBitmap(image, { premultiplyAlpha }));
          for (const x of [image, ...await Promise.all(bitmaps)]) {
            results.push([name, (await model.predict({ x })).output]);
          }
        }
        return results;
    """
    for name, result in browser.run(module, script):
        wanted = read_picture(module.with_name(name), channels, shape[:2], crop=crop)
        np.testing.assert_allclose(as_array(result) * std + mean, wanted, atol=2.5 / 255)


def test_a_picture_larger_than_a_texture_is_shrunk(browser):
    script = """
        const gl = new OffscreenCanvas(1, 1).getContext('webgl2'), model = await load({ gl });
        const wide = new OffscreenCanvas(gl.getParameter(gl.MAX_TEXTURE_SIZE) + 2, 2);
        const context = wide.getContext('2d');
        context.fillStyle = '#3366ff';
        context.fillRect(0, 0, wide.width, 2);
        const results = [];
        for (const x of [wide, context.getImageData(0, 0, wide.width, 2)]) {
          await model.predict({ x: painted });
          results.push((await model.predict({ x })).output);
        }
        return results;
    """
    module = browser.export(lambda x: x, np.zeros((1, 9, 14, 3)))
    for result in browser.run(module, PAINT + script, pixels=PICTURE):
        assert_close(as_array(result), np.tile([0.2, 0.4, 1], (1, 9, 14, 1)), 1 / 255)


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
