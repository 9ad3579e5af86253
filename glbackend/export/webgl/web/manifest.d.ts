// What manifest.py writes for the player, and the player's own records.

import type { Description, Range } from './api';

export type GL = WebGL2RenderingContext;

export interface Manifest {
  /** The least that the device must allow. */
  limits: ['MAX_TEXTURE_SIZE' | 'MAX_DRAW_BUFFERS' | 'MAX_FRAGMENT_UNIFORM_VECTORS', number][];
  weightBytes: number;
  /** GLSL. No text is here twice. */
  sources: string[];
  /** `stages` holds the numbers of the vertex source and of the fragment source. */
  programs: { stages: number[]; samplers: string[] }[];
  textures: Layout[];
  passes: Pass[];
  /** The passes from `start` up to `end` run `count` times. An inner loop comes before its outer one. */
  loops: [start: number, end: number, count: number][];
  /** For each check, the lowest int32 or else a value at which it failed, which goes between the texts. */
  checks?: Port & { messages: [before: string, after: string | null][] };
  inputs: Port[];
  outputs: Port[];
  labels: string[];
}

export interface Layout {
  width: number;
  height: number;
  planes: number;
  storage: 'RGBA32F' | 'RGBA16F' | 'RGBA32I';
  format: 'RGBA' | 'RGBA_INTEGER';
  type: 'FLOAT' | 'HALF_FLOAT' | 'INT';
  /** Where a constant's values are among the weights. */
  content?: [byteOffset: number, count: number];
}

/** One draw. Programs and textures are given by their numbers. */
export interface Pass {
  label: string;
  program: number;
  /** Floats are given as their bits, which JSON keeps even for NaN. */
  parameters: number[];
  inputs: number[];
  output: number;
  /** The pixels to compute. The viewport may be larger: see shaders/runtime/vertex.glsl. */
  extent: [number, number];
  viewport: [number, number];
  firstVertex: number;
  /** Three, unless the pass overwrites only some runs of its output. */
  vertices?: number;
  /** Of a pass to or from a picture. */
  range?: Range;
}

/** An input or an output. */
export interface Port extends Description {
  /** In 32-bit words. */
  size: number;
  texture: number;
  /** The pass that fills an input from a picture, or that draws an output as one. */
  picture?: Pass;
}

export interface Texture extends Layout {
  handle: WebGLTexture;
  framebuffer: WebGLFramebuffer;
  target: number;
}

export interface Program {
  handle: WebGLProgram;
  fragment: WebGLShader;
  samplers: string[];
  /** Undefined until the program is known to have linked. */
  parameters?: WebGLUniformLocation | null;
}
