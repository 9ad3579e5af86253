// Models on disk, which TF.js leaves to its native Node package.
const fs = require('fs');
const path = require('path');
const tf = require('@tensorflow/tfjs');

/** Load the layers model or graph model in `folder`/model.json. */
async function load(folder) {
  const json = JSON.parse(fs.readFileSync(path.join(folder, 'model.json'), 'utf8'));
  const readWeights = async (manifest) => {
    const shards = manifest.flatMap((group) => group.paths);
    const bytes = Buffer.concat(shards.map((shard) => fs.readFileSync(path.join(folder, shard))));
    return [tf.io.getWeightSpecs(manifest), new Uint8Array(bytes).buffer];
  };
  const handler = { load: () => tf.io.getModelArtifactsForJSON(json, readWeights) };
  return 'node' in json.modelTopology ? tf.loadGraphModel(handler) : tf.loadLayersModel(handler);
}

/** Write a model to `folder`, as model.json and weights.bin. */
function save(model, folder) {
  const write = async ({ weightSpecs, weightData, ...json }) => {
    json.weightsManifest = [{ paths: ['weights.bin'], weights: weightSpecs }];
    const bytes = Buffer.from(tf.io.CompositeArrayBuffer.join(weightData));
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path.join(folder, 'weights.bin'), bytes);
    fs.writeFileSync(path.join(folder, 'model.json'), JSON.stringify(json));
    return {};
  };
  return model.save(tf.io.withSaveHandler(write));
}

/** Load a model and run it on a tensor, or a list or object of tensors. Returns a list. */
async function predict(folder, inputs) {
  const model = await load(folder);
  return [await (model.executeAsync ? model.executeAsync(inputs) : model.predict(inputs))].flat();
}

module.exports = { load, save, predict };
