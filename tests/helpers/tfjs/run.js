// Reads {script, input} on stdin, runs the script as the body of an async function of
// (tf, disk, input, require) on the CPU backend, and writes what it returns to stdout.
// Tensors travel as {tensor: values, shape, dtype}.
const fs = require('fs');
const tf = require('@tensorflow/tfjs');
const disk = require('./disk.js');

const AsyncFunction = (async () => {}).constructor;

function revive(key, value) {
  if (!value?.tensor) return value;
  return tf.tensor(value.tensor.map(Number), value.shape, value.dtype);
}

function replace(key, value) {
  if (!(value instanceof tf.Tensor)) return value;
  // As text, since JSON has no NaN or infinity.
  return { tensor: Array.from(value.dataSync(), String), shape: value.shape, dtype: value.dtype };
}

async function main() {
  console.log = console.error;
  tf.enableProdMode();
  await tf.setBackend('cpu');
  const { script, input } = JSON.parse(fs.readFileSync(0, 'utf8'), revive);
  const result = await new AsyncFunction('tf', 'disk', 'input', 'require', script)(
    tf, disk, input, require,
  );
  process.stdout.write(JSON.stringify(result ?? null, replace));
}

main();
