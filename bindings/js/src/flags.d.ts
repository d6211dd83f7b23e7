// Written by scripts/document-options. Change src/job/option_table.cc instead.

/** Dims by input name. */
export type Shapes = Record<string, readonly number[]>;
/** A number of bytes, or text such as "1.5GB". */
export type Size = number | string;
/** A tensor's elements, or the name of a .npy file. */
export type InputValue = number | bigint | boolean | string | readonly (number | bigint | boolean)[];

/** The flags that also change what `info` says. */
export interface ModelFlags {
  /** Also apply these rules. */
  enableOptimization?: readonly string[];
  /** Suit a converter: one that is built in, or a JSON file. */
  for?: string;
  /** Rewrite these operators into others, or fail. */
  without?: readonly string[];
  /** Rewrite tensors of a higher rank, or fail. */
  maxRank?: number;
  /** Initializers listed as inputs stay inputs. */
  mutableInitializer?: boolean;
  /** Initializers listed as inputs become weights. */
  freezeInitializers?: boolean;
  /** Fix inputs' shapes; a dim of 0 or less is left alone. */
  overwriteInputShape?: Shapes;
  /** Fix named dims in all inputs. */
  setDim?: Record<string, number>;
  /** Take input dims with one name to be equal. */
  trustDimNames?: boolean;
  /** Start the model at these tensors. */
  inputs?: readonly string[];
  /** End the model at these tensors. */
  outputs?: readonly string[];
  /** Make inputs constant, with numbers or a NumPy array. */
  setInput?: Record<string, InputValue>;
  /** Rename inputs, outputs and dims. */
  rename?: Record<string, string>;
  /** Let a fixed batch have any size. */
  dynamicBatch?: boolean;
  /** Let a fixed height, width or length have any size. */
  dynamicDim?: Record<string, string>;
  /** Change a fixed dim only in the input's declaration. */
  noRederiveSizes?: boolean;
  /** Make inputs and outputs of int64 int32. */
  int32Io?: boolean;
  /** Give these inputs and outputs another element type. */
  ioType?: Record<string, string>;
  /** Take the image with its channels last. */
  imageNhwc?: boolean;
  /** Take the image as uint8. */
  imageUint8?: boolean;
  /** Take the image with red and blue swapped. */
  imageBgr?: boolean;
  /** Subtract this from the image, or one number from each channel. */
  imageMean?: number | readonly number[];
  /** Then divide by this, or each channel by its own number. */
  imageScale?: number | readonly number[];
  /** Say which inputs are images. */
  imageInputs?: readonly string[];
  /** Drop these outputs, and what only they need. */
  unusedOutput?: readonly string[];
  /** Inline the model's own functions. */
  inlineFunctions?: boolean;
}

export interface RunFlags {
  /** Skip these rules; the flag alone skips all. */
  skipOptimization?: boolean | readonly string[];
  /** Fewer nodes, in forms that some converters lack. */
  aggressive?: boolean;
  /** Do not bring in operators such as Gelu. */
  noFusedOps?: boolean;
  /** Only rewrites that do not change rounding. */
  exact?: boolean;
  /** Also apply your own rules, written in ONNX text. */
  rules?: readonly string[];
  /** Do not fold constants. */
  skipConstantFolding?: boolean;
  /** Store no larger folded tensor; the flag alone means 1KB. */
  noLargeTensor?: boolean | Size;
  /** Leave every initializer as it is. */
  initializersAsNonConstants?: boolean;
  /** Shapes to store: none, numeric (default) or symbolic. */
  valueInfo?: "none" | "numeric" | "symbolic";
  /** Convert the whole model: float16, float32, fp16 or fp32. */
  dtype?: "float16" | "float32" | "fp16" | "fp32";
  /** Leave the types of inputs and outputs as they are. */
  keepIoTypes?: boolean;
  /** Leave these nodes or operators in float32. */
  keepFloat32?: readonly string[];
  /** Do not run the model to find what would overflow. */
  noMeasureRanges?: boolean;
  /** Convert up or down to this opset, or to the latest. */
  targetOpset?: number | "latest";
  /** Put the weights in a data file, OUTPUT.data. */
  saveAsExternalData?: boolean;
  /** Give a larger result a data file. */
  externalDataThreshold?: Size;
  /** Say which rules fired, and what blocked the rest. */
  explain?: boolean;
  /** List what became of the nodes and values. */
  graphDiff?: boolean;
  /** Store the metrics in the result's metadata. */
  annotate?: boolean;
  /** Run both models this many times and compare them. */
  check?: number;
  /** Check at these shapes; a dim of 0 or less is still chosen. */
  testInputShape?: Shapes;
  /** Check on these NumPy arrays. */
  inputDataPath?: Record<string, string>;
  /** Fill other inputs: random (default), ones, zeros or arange. */
  inputFill?: "random" | "ones" | "zeros" | "arange";
  /** The rtol in an allowed error of atol + rtol * |value|. */
  checkRtol?: number;
  /** The atol in an allowed error of atol + rtol * |value|. */
  checkAtol?: number;
  /** Also give each inner tensor's error, and mark its jumps. */
  layers?: boolean;
  /** Run a model with more weights than this in pieces. */
  checkMemory?: Size;
}
