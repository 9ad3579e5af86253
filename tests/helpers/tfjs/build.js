// Short ways to build layers models with repeatable weights and inputs.
const tf = require('@tensorflow/tfjs');

let seed = 0;
const uniform = (shape, low, high) => tf.randomUniform(shape, low, high, 'float32', ++seed);

/** A Sequential model of `layers`, for inputs of [batch, ...shape]. */
function chain(shape, ...layers) {
  layers[0].batchInputShape = [null, ...shape];
  return tf.sequential({ layers });
}

/** A functional model: `connect` gets an input of each shape, and returns the outputs. */
function graph(shapes, connect) {
  const inputs = shapes.map((shape) => tf.input({ shape }));
  return tf.model({ inputs, outputs: connect(...inputs) });
}

/** Replace the initial weights, whose zeros and ones would hide mistakes. */
function randomize(model) {
  for (const weight of model.weights) {
    const [low, high] = weight.name.includes('variance') ? [0.5, 1.5] : [-0.6, 0.6];
    weight.write(uniform(weight.shape, low, high));
  }
}

/** A batch of 2 for each of the model's inputs, with 5 for any other open size. */
function inputsFor(model) {
  const sized = (shape) => shape.map((size, axis) => size ?? (axis ? 5 : 2));
  return model.inputs.map((input) => uniform(sized(input.shape), -2, 2));
}

module.exports = { chain, graph, randomize, inputsFor };
