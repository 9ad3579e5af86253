// The types of a model that glbackend exported.

/** Row-major values. A complex number is two floats, and a bool is 0 or 1. */
export interface Tensor<Data = Float32Array | Int32Array | Uint8Array> {
  shape: number[];
  data: Data;
}

/** Row-major values, a result of `predict`, or one number for a scalar. */
export type Values = ArrayLike<number | bigint | boolean> | Tensor | number | boolean;

/** A picture, canvas or video is resized to the input's height and width. */
export type Input = Values | TexImageSource;
export type Inputs = Record<string, Input>;

/** The values that stand for black and for white. */
export type Range = [low: number, high: number];

export interface PictureOptions {
  /** By default, the range that the model was exported with. */
  range?: Range;
}

export interface LoadOptions {
  /** The page's own context. Every call leaves its state as it was. */
  gl?: WebGL2RenderingContext;
}

export interface Tiling {
  /** How many pixels apart the tiles start. */
  step: [across: number, down: number];
  /** How many pixels at the start of a tile's result to take from the tile before instead. */
  skip: [across: number, down: number];
}

export interface Description {
  name: string;
  shape: number[];
  dtype: 'float32' | 'int32' | 'bool' | 'complex64';
  /** Whether an input takes a picture, or an output can be drawn. */
  isPicture: boolean;
  /** Of a picture. */
  width?: number;
  height?: number;
  channels?: number;
  /** Whether a picture is cut to this input's shape, and not stretched. */
  crops?: boolean;
  /** Present if tiles of a larger picture give just what the whole would. */
  tiling?: Tiling;
}

export interface Model<In = Inputs, Out = Record<string, Tensor>> {
  readonly inputs: Description[];
  readonly outputs: Description[];
  /** The names of a classifier's classes, if it was exported with them. */
  readonly labels: string[];
  /** The canvas of the model's context. */
  readonly canvas: HTMLCanvasElement | OffscreenCanvas;
  /** Runs the model, and reads its outputs back without blocking the page. */
  predict(inputs: In, options?: PictureOptions): Promise<Out>;
  /** Runs the model, and leaves its outputs on the GPU for `draw`. */
  run(inputs: In, options?: PictureOptions): void;
  /**
   * Draws an output of the latest run, by default the first that is a picture. It fills `canvas`,
   * or in the page's own context the framebuffer and viewport that are current.
   */
  draw(options?: PictureOptions & { output?: keyof Out }): void;
  /** Frees the model's GPU memory. */
  dispose(): void;
}
