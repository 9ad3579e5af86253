// A page that runs any export. Names and labels go into it as text nodes, never as HTML.

import { load } from './model.js';

const SHOWN_VALUES = 12;
const SHOWN_CLASSES = 5;
const LONGEST_SIDE = 8192; // of a canvas
const MOST_PIXELS = 4096 * 4096; // of a canvas on an iPhone
const OVERSHOOTING = 0.05; // the share of a picture's values that may lie far outside its range
const NUMBER = /^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|Infinity)$|^NaN$/i;

const byId = (id) => document.getElementById(id);
const [status, results, stage, before, after] = ['status', 'results', 'stage', 'before', 'after'].map(byId);
const form = document.querySelector('form');

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const title = ({ name, dtype, shape }) => `${name}: ${dtype}[${shape.join(', ')}]`;

const letThePageDraw = () => new Promise((resolve) => setTimeout(resolve));

function say(text, isError = false) {
  status.textContent = text;
  status.className = isError ? 'error' : '';
}

// Inputs

/** One input of the model: its control, and the place for what is wrong with its value. */
class Field {
  constructor(input) {
    this.input = input;
    this.count = input.shape.reduce((size, side) => size * side, input.dtype === 'complex64' ? 2 : 1);
    this.control = input.isPicture
      ? element('input', { type: 'file', accept: 'image/*,video/*', onchange: () => form.requestSubmit() })
      : element('textarea', { placeholder: this.count === 1 ? 'A number' : `${this.count} numbers, row by row` });
    this.note = element('p', { className: 'error', role: 'alert', hidden: true });
    const label = element('label', {}, element('small', {}, title(input)), this.control);
    byId('inputs').append(element('div', { className: 'field' }, label, this.note));
  }

  /** Gives numbers, an image or a video. It gives nothing if the field is empty or marked as wrong. */
  async read({ mayBeEmpty }) {
    let value, fault = '';
    try {
      value = this.input.isPicture ? await this.openFile() : parseNumbers(this.control.value, this);
      if (!value && !mayBeEmpty) fault = this.input.isPicture ? 'Choose a picture or a video.' : 'This is empty.';
    } catch (error) {
      fault = error.message;
    }
    this.control.ariaInvalid = !!fault;
    Object.assign(this.note, { textContent: fault, hidden: !fault });
    return value;
  }

  async openFile() {
    const [file] = this.control.files;
    if (file === this.file) return this.opened;
    this.opened?.pause?.();
    URL.revokeObjectURL(this.opened?.src);
    this.file = this.opened = undefined;
    if (!file) return;
    const src = URL.createObjectURL(file);
    const isVideo = file.type.startsWith('video/');
    const opened = element(isVideo ? 'video' : 'img', { src, loop: true, playsInline: true });
    await new Promise((resolve) => {
      opened[isVideo ? 'onloadeddata' : 'onload'] = opened.onerror = resolve;
      opened.load?.(); // phones fetch no video before they are told to
    });
    if (!sidesOf(opened)[0]) {
      URL.revokeObjectURL(src);
      throw new Error(`This browser cannot read ${file.name} as a picture or a video.`);
    }
    Object.assign(this, { file, opened });
    return opened;
  }
}

function parseNumbers(text, { count, input }) {
  // Commas part the numbers in "1,2,3" and in "[1,2], [3,4]", but in "1,5 2,5" they may be decimal.
  const [decimal] = text.match(/[+-]?\d+,\d+/) ?? [];
  const lines = text.trim().split(/\s+/);
  const isColumn = input.shape.at(-1) !== 2 && lines.length > 1 && lines.every((line) => /^[+-]?\d+,\d+$/.test(line));
  if (decimal && (isColumn || /\d[ \t;]+[+-]?\d/.test(text))) {
    throw new Error(`Is ${decimal} one number or two? Write ${decimal.replace(',', '.')} or ${decimal.replace(',', ', ')}.`);
  }
  const words = text.replaceAll('\u2212', '-').split(/[\s,;[\]()]+/).filter(Boolean);
  if (!words.length && count) return;
  const numbers = words.map((word) => {
    if (input.dtype === 'bool' && /^(true|false)$/i.test(word)) return +/^t/i.test(word);
    const number = Number(word);
    if (!NUMBER.test(word) || Number.isNaN(number) !== /^nan$/i.test(word)) throw new Error(`"${word}" is not a number.`);
    if (input.dtype === 'int32' && number !== (number | 0)) throw new Error(`${word} is not a whole number of 32 bits.`);
    return number;
  });
  if (numbers.length === count) return numbers;
  throw new Error(`This takes ${count} numbers, not ${numbers.length}.${decimal ? ' Write decimals with a point.' : ''}`);
}

// Outputs

/** Whole numbers in full, and others in the fewest digits that mean the same float32. */
function format(value) {
  if (Number.isSafeInteger(value) || !Number.isFinite(value)) return `${value}`;
  let digits = 1;
  while (Math.fround(value.toPrecision(digits)) !== value) digits++;
  return `${Number(value.toPrecision(digits))}`;
}

function summary(data) {
  const shown = Array.from(data.subarray(0, SHOWN_VALUES), format).join(', ');
  if (data.length <= SHOWN_VALUES) return shown;
  const best = data.reduce((found, value, index) => (value > data[found] ? index : found), 0);
  return `${shown}, … (the largest is ${format(data[best])}, at ${best})`;
}

/** The best classes, if this is one row of probabilities, or of as many scores as there are labels. */
function ranking({ shape, data }, labels) {
  if (!(data instanceof Float32Array) || data.length < 2 || !shape.includes(data.length)) return;
  const isNamed = labels.length === data.length;
  const areProbabilities = data.every((x) => x >= 0) && Math.abs(data.reduce((a, b) => a + b) - 1) < 1e-2;
  if (!isNamed && !areProbabilities) return;
  const best = [...data.keys()].sort((a, b) => data[b] - data[a]).slice(0, SHOWN_CLASSES);
  const total = data.reduce((sum, score) => sum + Math.exp(score - data[best[0]]), 0);
  const rows = best.map((index) => {
    const score = data[index];
    const share = areProbabilities ? score : Math.exp(score - data[best[0]]) / total;
    const row = element(
      'li',
      {},
      element('span', {}, isNamed ? labels[index] : `class ${index}`),
      element('span', {}, areProbabilities ? `${(100 * score).toFixed(1)}%` : score.toFixed(2)),
    );
    row.style.setProperty('--share', `${100 * share}%`);
    return row;
  });
  return element('ol', {}, ...rows);
}

function showValues(model, drawn, values) {
  const rows = model.outputs.filter((output) => output !== drawn).flatMap((output) => {
    const value = values[output.name];
    return [element('dt', {}, title(output)), element('dd', {}, ranking(value, model.labels) ?? summary(value.data))];
  });
  byId('outputs').replaceChildren(...rows);
}

// Pictures

const sidesOf = (source) => [source.naturalWidth ?? source.videoWidth, source.naturalHeight ?? source.videoHeight];

/** Resizes `canvas`, and fills it with `source` or with a part of that. */
function paint(canvas, [width, height], source, part = []) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
  Object.assign(canvas, { width: Math.round(width * scale) || 1, height: Math.round(height * scale) || 1 });
  const context = canvas.getContext('2d');
  context.imageSmoothingQuality = 'high';
  context.drawImage(source, ...part, 0, 0, canvas.width, canvas.height);
}

/** The smallest size of that aspect that has all the pixels of an input or output. */
const unstretched = ({ width, height }, aspect) => [Math.max(width, height * aspect), Math.max(height, width / aspect)];

function arrange(source, output) {
  stage.parentElement.hidden = !source && !output;
  stage.classList.toggle('compared', !!(source && output));
  before.hidden = !source;
  after.hidden = byId('save').hidden = !output;
}

/** Shows the picture that went in, the one that came out, or both. The model stretches; this undoes that. */
function showPictures(model, input, source, output, range) {
  arrange(source, output);
  let stretch = 1;
  if (source) {
    const [width, height] = sidesOf(source);
    const scale = Math.min(width / input.width, height / input.height);
    const seen = input.crops ? [input.width * scale, input.height * scale] : [width, height];
    const aspect = seen[0] / seen[1];
    stretch = aspect / (input.width / input.height);
    // Beside a result, it has no more detail than the model was given.
    const size = unstretched(output ? input : { width: 640, height: 1 }, aspect);
    paint(before, size, source, [(width - seen[0]) / 2, (height - seen[1]) / 2, ...seen]);
    stage.style.setProperty('--aspect', aspect);
  }
  if (output) {
    const aspect = (stretch * output.width) / output.height;
    model.draw({ range });
    paint(after, unstretched(output, aspect), model.canvas);
    stage.style.setProperty('--aspect', aspect);
  }
}

/** Fills `tile` from a place in `source`. Beyond its end, the last row and column repeat. */
function cutTile(tile, source, [x, y]) {
  const [width, height] = [Math.min(tile.width, source.width - x), Math.min(tile.height, source.height - y)];
  const context = tile.getContext('2d');
  context.imageSmoothingEnabled = false;
  context.clearRect(0, 0, tile.width, tile.height);
  context.drawImage(source, -x, -y);
  context.drawImage(tile, width - 1, 0, 1, height, width, 0, tile.width - width, height);
  context.drawImage(tile, 0, height - 1, tile.width, 1, 0, height, tile.width, tile.height - height);
}

/** Runs a picture at its own size, and yields the share that is done after each tile. */
function* showInTiles(model, source, range) {
  const [[input], [output]] = [model.inputs, model.outputs];
  const { step, skip } = input.tiling;
  const scale = [output.width / input.width, output.height / input.height];
  const wanted = sidesOf(source).map((side, axis) => side * scale[axis]);
  const fit = Math.min(1, Math.sqrt(MOST_PIXELS / wanted[0] / wanted[1]), LONGEST_SIDE / Math.max(...wanted));
  paint(before, sidesOf(source).map((side) => Math.floor(side * fit)), source);
  Object.assign(after, { width: before.width * scale[0], height: before.height * scale[1] });
  arrange(source, output);
  stage.style.setProperty('--aspect', before.width / before.height);

  const [columns, rows] = ['width', 'height'].map(
    (side, axis) => 1 + Math.max(0, Math.ceil((before[side] - input[side]) / step[axis])),
  );
  const tile = element('canvas', { width: input.width, height: input.height });
  const context = after.getContext('2d');
  for (let number = 0; number < rows * columns; number++) {
    const start = [(number % columns) * step[0], Math.floor(number / columns) * step[1]];
    cutTile(tile, before, start);
    model.run({ [input.name]: tile });
    model.draw({ range });
    const [left, top] = start.map((place, axis) => place && skip[axis]);
    const size = [output.width - left, output.height - top];
    const place = [start[0] * scale[0] + left, start[1] * scale[1] + top];
    context.clearRect(...place, ...size);
    context.drawImage(model.canvas, left, top, ...size, ...place, ...size);
    yield (number + 1) / (rows * columns);
  }
}

/** Values on another scale, as a depth map's are, give their own range. A filter only overshoots here and there. */
function rangeOf({ data }, usual) {
  const margin = Math.abs(usual[1] - usual[0]);
  const [low, high] = [Math.min(...usual) - margin, Math.max(...usual) + margin];
  let [least, most, far] = [0, -Infinity, 0];
  for (const value of data) {
    if (!Number.isFinite(value)) continue;
    [least, most] = [Math.min(least, value), Math.max(most, value)];
    if (value < low || value > high) far++;
  }
  if (far <= (data instanceof Float32Array ? OVERSHOOTING * data.length : 0)) return usual;
  return [least, most > least ? most : least + 1];
}

/** The model saw the picture over white. This takes the white out of the result, and puts the alpha back. */
function restoreAlpha() {
  const pixelsOf = (canvas) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  if (pixelsOf(before).data.every((value, at) => at % 4 < 3 || value === 255)) return;
  const enlarged = element('canvas');
  paint(enlarged, [after.width, after.height], before);
  const [given, result] = [enlarged, after].map(pixelsOf);
  for (let at = 0; at < result.data.length; at++) {
    const alpha = given.data[at | 3];
    result.data[at] = at % 4 === 3 ? alpha : 255 - ((255 - result.data[at]) * 255) / alpha;
  }
  after.getContext('2d').putImageData(result, 0, 0);
}

function save(file) {
  after.toBlob((blob) => {
    const download = `${file?.name.replace(/\.[^.]*$/, '') ?? 'picture'}-result.png`;
    const link = element('a', { href: URL.createObjectURL(blob), download });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  });
}

// Running

function start(model) {
  const fields = model.inputs.map((input) => new Field(input));
  const shown = fields.find(({ input }) => input.isPicture);
  const drawn = model.outputs.find((output) => output.isPicture);
  const prompt = shown
    ? 'Choose a picture or a video, or drop one here. It stays on your device.'
    : 'Give the model its numbers.';
  let runs = Promise.resolve();
  let latest = 0;
  let range; // of the picture that is drawn

  function clear() {
    results.hidden = true;
    byId('outputs').replaceChildren();
  }

  /** Runs take turns, or a slow one could replace the results of a later one. */
  function enqueue(work) {
    runs = runs.then(work).catch((error) => {
      clear();
      shown?.opened?.pause?.();
      say(`Error: ${error.message}`, true);
    });
  }

  async function runFrame(inputs) {
    const needsValues = model.outputs.some((output) => output !== drawn);
    const pending = needsValues ? model.predict(inputs) : model.run(inputs);
    // At once, while a video still shows the frame that went in.
    try {
      showPictures(model, shown?.input, shown?.opened, drawn, range);
    } finally {
      showValues(model, drawn, await pending);
    }
    results.hidden = false;
  }

  /** Runs on each new frame, and skips those that arrive meanwhile. */
  function follow(video, inputs, turn) {
    const [play, time] = [byId('play'), byId('time')];
    let isWaiting = false;
    function update() {
      if (turn !== latest || isWaiting) return;
      isWaiting = true;
      enqueue(async () => {
        isWaiting = false;
        time.value = video.currentTime;
        if (turn === latest && video.readyState >= video.HAVE_CURRENT_DATA) await runFrame(inputs);
      });
    }
    function onFrame() {
      update();
      if (turn === latest) video.requestVideoFrameCallback(onFrame);
    }
    video.onseeked = update;
    time.max = Number.isFinite(video.duration) ? video.duration : 0;
    time.oninput = () => { video.currentTime = time.value; };
    play.onclick = () => (video.paused ? video.play() : video.pause());
    video.onplay = video.onpause = () => { play.textContent = video.paused ? 'Play' : 'Pause'; };
    onFrame();
    video.play().catch(video.onpause); // a browser may want a tap first
  }

  async function submit(turn, mayBeEmpty) {
    const values = await Promise.all(fields.map((field) => field.read({ mayBeEmpty })));
    const video = shown?.opened?.videoWidth && shown.opened;
    byId('play').hidden = byId('time').hidden = !video;
    if (!values.every(Boolean)) {
      clear();
      if (video) video.pause();
      return say(prompt);
    }
    const inputs = Object.fromEntries(model.inputs.map(({ name }, i) => [name, values[i]]));
    const at = ({ width, height }) => `, at ${width} × ${height} pixels`;
    say('Running…');
    await letThePageDraw();
    const began = performance.now();
    // The whole picture decides the range of all its tiles, and a first frame that of all frames.
    const outputs = await model.predict(inputs);
    range = drawn && rangeOf(outputs[drawn.name], drawn.picture.range);
    if (video) {
      follow(video, inputs, turn);
      return say(`Running on each frame${at(shown.input)}.`);
    }
    showValues(model, drawn, outputs);
    if (shown?.input.tiling) await runInTiles(turn);
    else showPictures(model, shown?.input, shown?.opened, drawn, range);
    if (turn !== latest) return clear();
    if (shown && shown.input.channels < 4 && shown.input.channels === drawn?.channels) restoreAlpha();
    results.hidden = false;
    const size = shown ? at(shown.input.tiling ? before : shown.input) : '';
    const isShrunk = shown?.input.tiling && before.width < shown.opened.naturalWidth;
    const note = isShrunk ? ' The photo was shrunk, since a browser cannot hold a larger result.' : '';
    say(`Ran in ${(performance.now() - began).toFixed(0)} ms${size}.${note}`);
  }

  async function runInTiles(turn) {
    let drawnAt = performance.now();
    byId('save').disabled = true;
    try {
      for (const share of showInTiles(model, shown.opened, range)) {
        results.hidden = false;
        if (performance.now() - drawnAt < 100) continue;
        say(`Running: ${Math.floor(100 * share)}%`);
        await letThePageDraw();
        drawnAt = performance.now();
        if (turn !== latest) return;
      }
    } finally {
      byId('save').disabled = false;
    }
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    const turn = ++latest;
    // Choosing a file runs the model too, and then the other fields may still be to come.
    enqueue(() => submit(turn, !event.submitter));
  };
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    if (!shown || !event.dataTransfer.files.length || event.target.type === 'file') return;
    event.preventDefault();
    shown.control.files = event.dataTransfer.files;
    form.requestSubmit();
  };
  byId('divider').oninput = ({ target }) => stage.style.setProperty('--divider', `${target.value}%`);
  byId('save').onclick = () => save(shown?.file);
  byId('run').hidden = !!shown && fields.length === 1;
  form.hidden = false;
  say(prompt);
}

load().then(start).catch((error) => say(`Error: ${error.message}`, true));
