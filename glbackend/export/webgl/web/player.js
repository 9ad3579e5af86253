// Runs a model that glbackend exported: fragment shader passes over WebGL 2 textures.
// A tensor is row-major, with four elements to a texel.

/** @import { Inputs, LoadOptions, Model, Range } from './api' */
/** @import { GL, Layout, Manifest, Pass, Port, Program, Texture } from './manifest' */

const FLOATS = 'EXT_color_buffer_float';
const MOST_SHRINKING = 16; // that from_picture.glsl does in its one pass

/** @param {URL} manifestUrl @param {URL} weightsUrl @param {LoadOptions} [options] */
export async function loadModel(manifestUrl, weightsUrl, { gl } = {}) {
	if (gl && !gl.texStorage2D) throw new TypeError('gl must be a WebGL 2 context');
	const weights = download(weightsUrl).then((response) => response.arrayBuffer());
	weights.catch(() => {}); // awaited later, while the shaders compile
	return createModel(gl ?? createContext(), await (await download(manifestUrl)).json(), weights, !!gl);
}

/** @param {GL} gl @param {Manifest} manifest @param {Promise<ArrayBuffer>} arriving @param {boolean} isGuest */
async function createModel(gl, manifest, arriving, isGuest) {
	const { inputs, outputs, labels, passes, loops, checks } = manifest;
	const floats = gl.getExtension(FLOATS);
	const vertexArray = gl.createVertexArray();
	const pixels = gl.createTexture();
	/** @type {Texture[]} */ const textures = [];
	/** @type {Program[]} */ const programs = [];
	/** @type {OffscreenCanvas | undefined} */ let scratch;
	let hasRun = false;
	let isDisposed = false;

	/** @type {Model} */
	const model = {
		inputs,
		outputs,
		labels,
		canvas: gl.canvas,

		run: (values, options) => borrow(() => compute(values, options?.range)),

		async predict(values, options) {
			// The copies are queued at once, so a later call cannot overwrite these results.
			const buffers = borrow(() => {
				compute(values, options?.range);
				return (checks ? [...outputs, checks] : outputs).map((port) => startReading(gl, textures[port.texture], port));
			});
			try {
				await finished();
				verify(buffers[outputs.length]);
				return Object.fromEntries(outputs.map((port, i) => [port.name, finishReading(gl, buffers[i], port)]));
			} finally {
				for (const buffer of buffers) gl.deleteBuffer(buffer);
			}
		},

		draw({ output, range } = {}) {
			const ports = outputs.filter((port) => port.picture);
			const picture = ports.find(({ name }) => name === (output ?? name))?.picture;
			if (!picture) throw new TypeError(`the outputs that can be drawn are ${namesOf(ports)}`);
			if (!hasRun) throw new Error('there is nothing to draw before run() or predict()');
			borrow(() => {
				if (checks) {
					const buffer = startReading(gl, textures[checks.texture], checks);
					try {
						verify(buffer);
					} finally {
						gl.deleteBuffer(buffer);
					}
				}
				if (!isGuest) {
					[gl.canvas.width, gl.canvas.height] = picture.extent;
					gl.bindFramebuffer(gl.FRAMEBUFFER, null);
					gl.viewport(0, 0, ...picture.extent);
				}
				bind(picture, range);
				gl.disable(gl.SCISSOR_TEST);
				gl.drawArrays(gl.TRIANGLES, 0, 3);
			});
		},

		dispose() {
			for (const { handle } of Object.values(programs)) gl.deleteProgram(handle);
			for (const { framebuffer } of textures) gl.deleteFramebuffer(framebuffer);
			for (const { handle } of textures) gl.deleteTexture(handle);
			gl.deleteTexture(pixels);
			gl.deleteVertexArray(vertexArray);
			if (!isGuest) gl.getExtension('WEBGL_lose_context')?.loseContext();
			isDisposed = true;
		},
	};

	async function prepare() {
		checkUsable();
		if (!floats) throw new Error(`this device lacks ${FLOATS}`);
		for (const [name, least] of manifest.limits) {
			if (gl.getParameter(gl[name]) < least) throw new Error(`the model needs a ${name} of ${least}`);
		}
		const compiled = gl.getExtension('KHR_parallel_shader_compile')?.COMPLETION_STATUS_KHR;
		for (const { program } of passes) programs[program] ??= compile(gl, manifest, program);
		gl.flush();
		const weights = await arriving;
		if (weights.byteLength !== manifest.weightBytes) throw new Error('the weights have the wrong size');
		borrow(() => textures.push(...manifest.textures.map((layout) => createTexture(gl, layout, weights))));
		await finished(() => !compiled || programs.every(({ handle }) => gl.getProgramParameter(handle, compiled)));
		if (gl.getError() === gl.OUT_OF_MEMORY) throw new Error('the GPU is out of memory');
		borrow(() => {
			for (const pass of passes) bind(pass);
			for (const { framebuffer, planes, storage } of textures) {
				gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
				if (gl.checkFramebufferStatus(gl.FRAMEBUFFER) === gl.FRAMEBUFFER_COMPLETE) continue;
				throw new Error(`this device cannot draw to ${planes} ${storage} textures at once, as the model does`);
			}
		});
	}

	/** @param {Inputs} values @param {Range} [range] */
	function compute(values, range) {
		const names = Object.keys(values ?? {});
		if (names.length !== inputs.length || inputs.some(({ name }) => !names.includes(name))) {
			throw new TypeError(`the inputs must be an object with the keys ${namesOf(inputs)}`);
		}
		for (const port of inputs) {
			const value = checkInput(port, values[port.name]);
			if (ArrayBuffer.isView(value)) upload(gl, textures[port.texture], value);
			else if (port.picture) {
				bindTexture(gl, gl.TEXTURE_2D, pixels);
				gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE, uploadable(port, value));
				render(port.picture, range);
			}
		}
		const rounds = loops.map(() => 0);
		for (let next = 0; next < passes.length; ) {
			render(passes[next++]);
			for (const [loop, [start, end, count]] of loops.entries()) {
				if (next !== end || start === end) continue;
				rounds[loop] = (rounds[loop] + 1) % count;
				if (!rounds[loop]) continue;
				next = start;
				break;
			}
		}
		hasRun = true;
	}

	/** Throws the error of the first check that has failed. @param {WebGLBuffer} buffer */
	function verify(buffer) {
		if (!checks) return;
		for (const [number, witness] of finishReading(gl, buffer, checks).data.entries()) {
			const [before, after] = checks.messages[number];
			if (witness !== -(2 ** 31)) throw new RangeError(after === null ? before : before + witness + after);
		}
	}

	/** Redraws a picture that is too large, or whose alpha WebGL cannot tell. @param {Port} port @param {any} source */
	function uploadable({ width = 1, height = 1 }, source) {
		const sides = sidesOf(source);
		const limit = gl.getParameter(gl.MAX_TEXTURE_SIZE);
		const [across, down] = [width, height].map((side, axis) => (MOST_SHRINKING * side) / sides[axis]);
		// One scale for both sides keeps the shape, which a crop needs.
		const scale = Math.min(1, limit / Math.max(...sides), Math.sqrt(across * down));
		if (scale === 1 && !(source instanceof ImageBitmap)) return source;
		if (source instanceof ImageData) {
			const whole = new OffscreenCanvas(source.width, source.height);
			contextOf(whole).putImageData(source, 0, 0);
			source = whole;
		}
		scratch ??= new OffscreenCanvas(1, 1);
		[scratch.width, scratch.height] = sides.map((side) => Math.round(side * scale) || 1);
		const context = contextOf(scratch);
		context.imageSmoothingQuality = 'high';
		context.drawImage(source, 0, 0, scratch.width, scratch.height);
		return scratch;
	}

	/** @param {Pass} pass @param {Range} [range] */
	function render(pass, range) {
		bind(pass, range);
		gl.bindFramebuffer(gl.FRAMEBUFFER, textures[pass.output].framebuffer);
		gl.viewport(0, 0, ...pass.viewport);
		gl.enable(gl.SCISSOR_TEST);
		gl.scissor(0, 0, ...pass.extent);
		gl.drawArrays(gl.TRIANGLES, pass.firstVertex, pass.vertices ?? 3);
	}

	/** @param {Pass} pass @param {Range} [range] */
	function bind(pass, range = pass.range) {
		programs[pass.program] ??= compile(gl, manifest, pass.program);
		const program = programs[pass.program];
		program.parameters ??= finishLinking(gl, program, pass.label);
		gl.useProgram(program.handle);
		gl.uniform4iv(program.parameters, pass.parameters);
		if (range) gl.uniform2fv(gl.getUniformLocation(program.handle, 'glb_range'), range);
		for (const [unit, number] of pass.inputs.entries()) {
			gl.activeTexture(gl.TEXTURE0 + unit);
			gl.bindTexture(textures[number].target, textures[number].handle);
		}
		gl.activeTexture(gl.TEXTURE0);
	}

	/** Runs `work` in a plain GL state, then restores the page's. @template T @param {() => T} work */
	function borrow(work) {
		checkUsable();
		const undo = isGuest ? resetState(gl) : [];
		try {
			gl.bindVertexArray(vertexArray);
			return work();
		} finally {
			for (const step of undo.reverse()) step();
		}
	}

	function checkUsable() {
		if (isDisposed) throw new Error('the model was disposed of');
		// A restored context has new extension objects, and none of our textures.
		if (gl.isContextLost() || gl.getExtension(FLOATS) !== floats) {
			throw new Error('the WebGL context was lost; load the model again');
		}
	}

	/** Waits for the GPU, and for `isReady`, without blocking the page. */
	async function finished(isReady = () => true) {
		const fence = /** @type {WebGLSync} */ (gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0));
		const isBusy = () => gl.clientWaitSync(fence, 0, 0) === gl.TIMEOUT_EXPIRED || !isReady();
		gl.flush();
		while (!isDisposed && !gl.isContextLost() && isBusy()) await pause();
		gl.deleteSync(fence);
		checkUsable();
	}

	await prepare().catch((error) => {
		model.dispose();
		throw error;
	});
	return model;
}

/** @param {URL} url */
async function download(url) {
	const response = await fetch(url);
	if (!response.ok) throw new Error(`cannot fetch ${url}: HTTP ${response.status}`);
	return response;
}

function createContext() {
	const canvas = globalThis.document?.createElement('canvas') ?? new OffscreenCanvas(1, 1);
	const gl = canvas.getContext('webgl2', { antialias: false, premultipliedAlpha: false });
	if (!gl) throw new Error('this browser has no WebGL 2');
	return gl;
}

/** Waits 1 ms. With no message between them, chained timers take 4 ms. */
function pause() {
	const { port1, port2 } = new MessageChannel();
	port2.postMessage(0);
	return new Promise((resolve) => {
		port1.onmessage = () => setTimeout(resolve, 1);
	}).then(() => port1.close());
}

/** @param {Port[]} ports */
const namesOf = (ports) => JSON.stringify(ports.map((port) => port.name));

/** @param {any} picture @returns {number[]} */
const sidesOf = (picture) =>
	['Width', 'Height'].map(
		(side) =>
			picture[`natural${side}`] ?? picture[`video${side}`] ?? picture[`display${side}`] ?? picture[side.toLowerCase()],
	);

/** @param {OffscreenCanvas} canvas */
function contextOf(canvas) {
	const context = canvas.getContext('2d');
	if (!context) throw new Error(`a picture of ${canvas.width} x ${canvas.height} is too large for this browser`);
	return context;
}

/** @param {string} dtype */
const arrayFor = (dtype) => (dtype === 'int32' || dtype === 'bool' ? Int32Array : Float32Array);

/** @param {Port} port @param {any} given */
function checkInput({ name, shape, dtype, size, picture }, given) {
	const refusal = (got = 'something else') =>
		new TypeError(`the input "${name}" takes ${size} values, ${dtype}[${shape}]; got ${got}`);
	if (picture && given && sidesOf(given)[0] !== undefined) {
		if (given.readyState < 2 || sidesOf(given).includes(0)) throw refusal('a picture that has not loaded, or is empty');
		return /** @type {TexImageSource} */ (given);
	}
	if (given?.shape && `${given.shape}` !== `${shape}`) throw refusal(`[${given.shape}]`);
	const values = given?.shape ? given.data : typeof given === 'object' ? given : [given];
	if (values?.length !== size) throw refusal(values?.length);
	const Type = arrayFor(dtype);
	if (values instanceof Type && dtype !== 'bool') return values;
	const numbers = Float64Array.from(values, (item) => {
		const number = Number(item);
		const fits = dtype === 'int32' ? number === (number | 0) : Number.isNaN(number) === Number.isNaN(item);
		if (!fits) throw refusal(`the value ${item}`);
		return dtype === 'bool' ? +!!number : number;
	});
	return new Type(numbers);
}

/** Does not wait. @param {GL} gl @param {Manifest} manifest @param {number} number */
function compile(gl, { programs, sources }, number) {
	const { stages, samplers } = programs[number];
	const handle = gl.createProgram();
	const [, fragment] = [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].map((kind, stage) => {
		const shader = /** @type {WebGLShader} */ (gl.createShader(kind));
		gl.shaderSource(shader, sources[stages[stage]]);
		gl.compileShader(shader);
		gl.attachShader(handle, shader);
		gl.deleteShader(shader); // once the program goes
		return shader;
	});
	gl.linkProgram(handle);
	return { handle, fragment, samplers };
}

/** @param {GL} gl @param {Program} program @param {string} label */
function finishLinking(gl, { handle, fragment, samplers }, label) {
	if (!gl.getProgramParameter(handle, gl.LINK_STATUS)) {
		throw new Error(`${label} does not compile: ${gl.getShaderInfoLog(fragment) || gl.getProgramInfoLog(handle)}`);
	}
	gl.useProgram(handle);
	for (const [unit, name] of samplers.entries()) gl.uniform1i(gl.getUniformLocation(handle, name), unit);
	return gl.getUniformLocation(handle, 'glb_parameters');
}

/** @param {GL} gl @param {number} target @param {WebGLTexture} handle */
function bindTexture(gl, target, handle) {
	gl.bindTexture(target, handle);
	for (const name of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(target, name, gl.NEAREST);
	for (const name of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(target, name, gl.CLAMP_TO_EDGE);
}

/** Each plane is a draw buffer. @param {GL} gl @param {Layout} layout @param {ArrayBuffer} weights */
function createTexture(gl, layout, weights) {
	const { width, height, planes, storage, type, content } = layout;
	const target = planes > 1 ? gl.TEXTURE_2D_ARRAY : gl.TEXTURE_2D;
	const handle = gl.createTexture();
	const texture = { ...layout, handle, target, framebuffer: gl.createFramebuffer() };
	const slots = Array.from({ length: planes }, (_, plane) => gl.COLOR_ATTACHMENT0 + plane);
	bindTexture(gl, target, handle);
	gl.bindFramebuffer(gl.FRAMEBUFFER, texture.framebuffer);
	if (planes > 1) {
		gl.texStorage3D(target, 1, gl[storage], width, height, planes);
		for (const [plane, slot] of slots.entries()) gl.framebufferTextureLayer(gl.FRAMEBUFFER, slot, handle, 0, plane);
		gl.drawBuffers(slots);
	} else {
		gl.texStorage2D(target, 1, gl[storage], width, height);
		gl.framebufferTexture2D(gl.FRAMEBUFFER, slots[0], target, handle, 0);
	}
	const Type = { FLOAT: Float32Array, HALF_FLOAT: Uint16Array, INT: Int32Array }[type];
	if (content) upload(gl, texture, new Type(weights, ...content));
	return texture;
}

/** @param {GL} gl @param {Texture} texture @param {any} values */
function upload(gl, { handle, target, width, format, type }, values) {
	const rows = Math.ceil(values.length / (4 * width));
	const padded = new values.constructor(4 * width * rows);
	padded.set(values);
	gl.bindTexture(target, handle);
	gl.texSubImage2D(target, 0, 0, 0, width, rows, gl[format], gl[type], padded);
}

/** @param {GL} gl @param {Texture} texture @param {Port} port */
function startReading(gl, { framebuffer, width, format, type }, { size }) {
	const rows = Math.ceil(size / (4 * width)) || 1;
	const buffer = gl.createBuffer();
	gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
	gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
	gl.bufferData(gl.PIXEL_PACK_BUFFER, 16 * width * rows, gl.STREAM_READ);
	gl.readPixels(0, 0, width, rows, gl[format], gl[type], 0);
	return buffer;
}

/** @param {GL} gl @param {WebGLBuffer} buffer @param {Port} port */
function finishReading(gl, buffer, { shape, dtype, size }) {
	const data = new (arrayFor(dtype))(size);
	const before = gl.getParameter(gl.PIXEL_PACK_BUFFER_BINDING);
	gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
	gl.getBufferSubData(gl.PIXEL_PACK_BUFFER, 0, data);
	gl.bindBuffer(gl.PIXEL_PACK_BUFFER, before);
	return { shape: [...shape], data: dtype === 'bool' ? Uint8Array.from(data) : data };
}

/** Clears what would disturb a pass, and returns the steps that restore it. @param {GL} gl */
function resetState(gl) {
	/** @type {(() => void)[]} */ const undo = [];
	/** @param {number} name @param {Function} set @param {number[]} first */
	const keep = (name, set, ...first) => {
		const value = gl.getParameter(name);
		undo.push(() => set.call(gl, ...first, ...(value?.length ? value : [value])));
	};
	keep(gl.ACTIVE_TEXTURE, gl.activeTexture);
	for (let unit = 14; unit >= 0; unit--) {
		gl.activeTexture(gl.TEXTURE0 + unit);
		keep(gl.TEXTURE_BINDING_2D, gl.bindTexture, gl.TEXTURE_2D);
		keep(gl.TEXTURE_BINDING_2D_ARRAY, gl.bindTexture, gl.TEXTURE_2D_ARRAY);
		keep(gl.SAMPLER_BINDING, gl.bindSampler, unit);
		keep(gl.ACTIVE_TEXTURE, gl.activeTexture);
		gl.bindSampler(unit, null);
	}
	keep(gl.CURRENT_PROGRAM, gl.useProgram);
	keep(gl.VERTEX_ARRAY_BINDING, gl.bindVertexArray);
	keep(gl.DRAW_FRAMEBUFFER_BINDING, gl.bindFramebuffer, gl.DRAW_FRAMEBUFFER);
	keep(gl.READ_FRAMEBUFFER_BINDING, gl.bindFramebuffer, gl.READ_FRAMEBUFFER);
	keep(gl.PIXEL_PACK_BUFFER_BINDING, gl.bindBuffer, gl.PIXEL_PACK_BUFFER);
	keep(gl.PIXEL_UNPACK_BUFFER_BINDING, gl.bindBuffer, gl.PIXEL_UNPACK_BUFFER);
	keep(gl.VIEWPORT, gl.viewport);
	keep(gl.SCISSOR_BOX, gl.scissor);
	keep(gl.COLOR_WRITEMASK, gl.colorMask);
	gl.bindBuffer(gl.PIXEL_UNPACK_BUFFER, null);
	gl.colorMask(true, true, true, true);
	for (const name of [gl.BLEND, gl.CULL_FACE, gl.DEPTH_TEST, gl.STENCIL_TEST, gl.SCISSOR_TEST, gl.RASTERIZER_DISCARD]) {
		const set = gl.isEnabled(name) ? gl.enable : gl.disable;
		undo.push(() => set.call(gl, name));
		gl.disable(name);
	}
	const packing = [gl.PACK_ROW_LENGTH, gl.PACK_SKIP_ROWS, gl.PACK_SKIP_PIXELS];
	const unpacking = [gl.UNPACK_ROW_LENGTH, gl.UNPACK_SKIP_ROWS, gl.UNPACK_SKIP_PIXELS];
	for (const name of [...packing, ...unpacking, gl.UNPACK_FLIP_Y_WEBGL, gl.UNPACK_PREMULTIPLY_ALPHA_WEBGL]) {
		keep(name, gl.pixelStorei, name);
		gl.pixelStorei(name, 0);
	}
	keep(gl.UNPACK_COLORSPACE_CONVERSION_WEBGL, gl.pixelStorei, gl.UNPACK_COLORSPACE_CONVERSION_WEBGL);
	gl.pixelStorei(gl.UNPACK_COLORSPACE_CONVERSION_WEBGL, gl.BROWSER_DEFAULT_WEBGL);
	return undo;
}
