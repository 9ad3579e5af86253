// Times TF.js's WebGL backend in headless Chromium, on the system's EGL driver.
// Reads a job as JSON on standard input, and prints the times and samples of the results as JSON.
import fs from 'node:fs';
import http from 'node:http';
import { createRequire } from 'node:module';
import path from 'node:path';
import { chromium } from 'playwright-core';

// Runs in the page.
async function measure({ workloads, inputShape, runs, samples }) {
  if (!(await tf.setBackend('webgl'))) throw new Error('the WebGL backend did not start');
  const backend = tf.backend();
  const gl = backend.gpgpu.gl;

  // The same numbers as `values` in timing.py.
  const values = (shape, seed) =>
    Float32Array.from({ length: tf.util.sizeFromShape(shape) }, (_, index) => {
      const bits = Math.imul(index + seed * 7919, 0x9e3779b1);
      return (Math.imul(bits ^ (bits >>> 15), 0x85ebca6b) >>> 8) / 2 ** 23 - 1;
    });
  const sample = (data) => [...data.filter((_, i) => i % Math.ceil(data.length / samples) === 0)];
  const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const rename = (object, convert) =>
    Object.fromEntries(Object.entries(object).map(([key, v], i) => [camel(key), convert(v, i)]));
  const time = (call) => {
    const start = performance.now();
    tf.tidy(call);
    return performance.now() - start;
  };
  const steady = (call) =>
    Array.from({ length: 3 + runs }, () => time(call)).slice(3).sort((a, b) => a - b)[runs >> 1];

  tf.neg(tf.ones([33, 33])).dataSync(); // the driver's own start-up is not timed
  const report = { kernels: {} };
  if (inputShape) {
    const model = await tf.loadLayersModel('/model.json');
    const image = values(inputShape, 0);
    let output;
    const predict = () => void (output = model.predict(tf.tensor(image, inputShape)).dataSync());
    report.model = { first: time(predict), steady: steady(predict), result: sample(output) };
  }

  tf.env().set('WEBGL_CPU_FORWARD', false);
  for (const workload of workloads) {
    const inputs = rename(workload.inputs, (shape, seed) => tf.tensor(values(shape, seed), shape));
    const attrs = rename(workload.attrs, (value) => value);
    const run = () => tf.engine().runKernel(workload.kernel, inputs, attrs);
    const total = steady(() => {
      for (let call = 1; call < workload.calls; call++) run().dispose();
      // WebGL's finish() does not wait, but reading one texel does.
      const { texture } = backend.texData.get(run().dataId).texture;
      backend.gpgpu.downloadMatrixFromPackedTexture(texture, 1, 1);
    });
    const result = sample(tf.tidy(() => run().dataSync()));
    report.kernels[workload.name] = { steady: total / workload.calls, result };
    tf.dispose(inputs);
  }
  const debug = gl.getExtension('WEBGL_debug_renderer_info');
  return { ...report, renderer: gl.getParameter(debug.UNMASKED_RENDERER_WEBGL) };
}

const job = JSON.parse(fs.readFileSync(0, 'utf8'));
const files = {
  '/tf.js': createRequire(import.meta.url).resolve('@tensorflow/tfjs/dist/tf.es2017.min.js'),
  '/model.json': path.join(job.modelFolder, 'model.json'),
  '/weights.bin': path.join(job.modelFolder, 'weights.bin'),
};
const server = http.createServer((request, response) => {
  // Only an isolated page gets a precise clock.
  response.setHeader('Cross-Origin-Opener-Policy', 'same-origin');
  response.setHeader('Cross-Origin-Embedder-Policy', 'require-corp');
  if (Object.hasOwn(files, request.url)) return response.end(fs.readFileSync(files[request.url]));
  response.setHeader('Content-Type', 'text/html; charset=utf-8');
  response.end('<script src="/tf.js"></script>');
});
await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));

const browser = await chromium.launch({
  executablePath: job.chromium,
  chromiumSandbox: process.getuid?.() !== 0,
  args: [
    '--use-gl=angle', '--use-angle=gl-egl', '--enable-gpu', '--ignore-gpu-blocklist',
    '--disable-gpu-watchdog', '--disable-quic', '--disable-background-networking',
    '--disable-component-update', '--disable-sync', '--no-first-run',
  ],
});
try {
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  console.log(JSON.stringify(await page.evaluate(measure, job)));
} finally {
  await browser.close();
  server.close();
}
