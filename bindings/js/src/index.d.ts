import type { ModelFlags, RunFlags } from "./flags.js";

export type { InputValue, Shapes, Size } from "./flags.js";
/** A serialized model, or another file. Bytes are not copied, so they must not change during a call. */
export type Data = Uint8Array | ArrayBuffer | Blob;
/** A file on disk, in Node.js. */
export type Path = string | URL;
export type Stage = "Reading" | "Rewriting" | "Checking" | "Writing";

/** Options that also change what `info` says. Most options are flags of the command, in camel case. */
export interface ModelOptions extends ModelFlags {
  /** Is asked often. True ends the call with an error of the kind "cancelled". */
  shouldCancel?: () => boolean;
  /** More options, as the words of a command line. With it, messages name options by their flags. */
  flags?: readonly string[];
}

export interface InfoOptions extends ModelOptions {
  /** Lists the computed tensors with one of these in their names. `*` stands for any text. */
  tensors?: readonly string[];
  /** Adds a page that draws the graph. */
  html?: boolean;
}

/** For a model that is given as data. */
export interface DataOptions {
  /** The files beside the model: its external data by location, and those that other options name. */
  files?: Record<string, Data>;
  /** What messages call the model; a File's own name by default. With `.onnxtxt`, it is read as ONNX text. */
  name?: string;
  /** Is told the name of the model or of one of `files`, each time it is opened. */
  onOpen?: (name: string) => void;
}

export interface CheckProgress {
  /** As in "Running the original". */
  step: string;
  /** How many of the step's runs or pieces are done. */
  done: number;
  /** 0 if it is not known. */
  total: number;
}

export interface RuntimeOptions {
  /** The URL of onnxruntime-web's `ort-wasm-simd-threaded.mjs`, or `false` to go without. */
  runtime?: false | string | URL;
  /** The threads that the check runs on. By default one for each core, in Node.js and in an isolated page. */
  checkThreads?: number;
  /** Is told each step of the check as it begins. */
  onCheckProgress?: (progress: CheckProgress) => void;
}

export interface CheckOptions extends RuntimeOptions, CheckFlags, Pick<ModelOptions, "shouldCancel"> {}
type CheckFlags = Pick<
  RunFlags,
  "check" | "layers" | "testInputShape" | "inputDataPath" | "inputFill" | "checkRtol" | "checkAtol" | "checkMemory"
>;

export interface RunOptions extends ModelOptions, RunFlags, RuntimeOptions {
  /** Gets the serialized model each time the built-in rewrites have settled. Returns a new one, or nothing to end. */
  rewriter?: (model: Uint8Array<ArrayBuffer>) => Uint8Array | undefined | void;
  /** Adds the report as a page, and implies `explain` and `graphDiff`. */
  html?: boolean;
  /** Is told each stage as it begins. A run that turns out to need the runtime begins again. */
  onProgress?: (stage: Stage) => void;

  /** onnxsim's name for a list in `skipOptimization`. */
  skipOptimizers?: readonly string[];
  /** onnxsim's opposite of `skipConstantFolding`. */
  constantFolding?: boolean;
  /** onnxsim's option. `false` is `valueInfo: "none"`. */
  shapeInference?: boolean;
  /** onnxsim's name for `noLargeTensor`. */
  tensorSizeThreshold?: number;
  /** onnxsim's name for `targetOpset`. 0 or less keeps the opset. */
  targetOpsetVersion?: number;
  /** onnxsim's name for `annotate`. */
  annotateModelInfo?: boolean;
}

export interface SimplifyOptions extends RunOptions, DataOptions {
  /** The name that you will save the result under, which its data file is named after. "simplified.onnx" by default. */
  outputName?: string;
  /** Is told how many bytes the result has so far. */
  onWritten?: (bytes: number) => void;
  /** Adds `trace`, and a summary to `text`. */
  profile?: boolean;
}

export interface FileOptions extends RunOptions {
  /** Writes a Chrome trace, to this file if one is named, and adds a summary to `text`. */
  profile?: boolean | string;
}

/** A cost. For a formula of the input dims, `value` holds at `example_sizes`. */
export interface Figure {
  value: number;
  formula: string | null;
  omitted_nodes: number;
}

export interface ModelSummary {
  /** Nodes by operator. An initializer counts as a Constant. */
  operators: Record<string, number>;
  /** Without initializers. */
  nodes: number;
  /** In bytes, with external data. */
  size: number;
  parameters: number;
  macs: Figure;
  flops: Figure;
  memory_access: Figure;
  memory_footprint: Figure;
  compute_density: Figure;
  example_sizes: Record<string, number>;
}

export interface TensorInfo {
  name: string;
  /** As in "float[batch, 3, 224, 224]". */
  type: string;
  /** Each dim's size, else its name, else null. Null unless it is a tensor of known rank. */
  dims: (number | string | null)[] | null;
}

/** Nodes of one operator that a target refuses for one reason. Without nodes it is about the whole model. */
export interface Refusal {
  op_type: string;
  nodes: string[];
  reason: string;
  /** Only what remains after a run has one. */
  remedy: string;
}

/** A prediction of what a target refuses before a run, and of what remains after it. */
export interface TargetReport {
  name: string;
  source: string;
  source_version: string;
  tested: boolean;
  refused: Refusal[];
  lowerings: Record<string, number>;
  remaining: Refusal[];
}

export interface ModelInfo extends ModelSummary {
  ir_version: number;
  opsets: Record<string, number>;
  inputs: TensorInfo[];
  outputs: TensorInfo[];
  costliest_nodes: { op_type: string; name: string; macs: Figure; memory_access: Figure }[];
  largest_weights: { name: string; type: string; bytes: number }[];
  target?: TargetReport;
  /** Those that the option `tensors` finds. `graph` is the path to a subgraph, or empty. */
  tensors?: { name: string; type: string; op_type: string; graph: string }[];
  html?: string;
}

export interface NodeEntry {
  op_type: string;
  name: string;
  inputs: string[];
  outputs: string[];
  /** The path to a subgraph or function. Empty for the main graph. */
  graph: string;
}

export interface ValueEntry {
  name: string;
  graph: string;
  differences?: string[];
}

/** What became of a node of the first model. */
export interface NodeFate {
  node: NodeEntry;
  fate: "kept" | "changed" | "fused" | "replaced" | "merged" | "folded" | "removed";
  /** A rule or an edit. Empty for a kept node, and where no run was recorded. */
  rule: string;
  /** Indices of `sources`. */
  into: number[];
  text: string;
}

/** Where a node of the second model comes from. */
export interface NodeSource {
  node: NodeEntry;
  state: "kept" | "changed" | "new";
  rule: string;
  /** Indices of `fates`. */
  from: number[];
  text: string;
}

export interface GraphDiff {
  fates: NodeFate[];
  sources: NodeSource[];
  removed_nodes: NodeEntry[];
  added_nodes: NodeEntry[];
  changed_nodes: { before: NodeEntry; after: NodeEntry; differences: string[] }[];
  removed_values: ValueEntry[];
  added_values: ValueEntry[];
  changed_values: ValueEntry[];
}

/** A tensor of the original against its counterpart in the other model, over all runs. */
export interface LayerError {
  name: string;
  other_name: string;
  op_type: string;
  node: string;
  cosine: number;
  relative_error: number;
  largest_error: number;
  /** Those that are NaN or infinite in only one model. */
  lost_elements: number;
  paired_by: "name" | "structure";
  jumps: boolean;
}

export interface CheckReport {
  verdict: "passed" | "failed" | "undecided";
  /** Why it did not pass. */
  reason: string;
  /** The inputs' shapes in each run. */
  runs: string[];
  /** The error is null where shapes, types or NaNs differ. */
  outputs: { name: string; largest_error: number | null; passed: boolean }[];
  /** The rewrites after which the check fails. */
  culprits: { rule: string; node: string }[];
  notes: string[];
  /** With the option `layers`. `first_jump` is an index into `tensors`, which are in graph order. */
  layers?: { tensors: LayerError[]; first_jump: number | null; unpaired: number };
}

/** What the command prints with `--json`. */
export interface Report {
  before: ModelSummary;
  after: ModelSummary;
  rules_fired: Record<string, number>;
  notes: string[];
  check?: CheckReport;
  /** Then `before` describes the part of the original that a cut leaves. */
  cut?: true;
  /** A remedy is the words to add to a command line, and the flags to drop from it. */
  obstacles?: { nodes: number; text: string; add: string[]; drop: string[] }[];
  target?: TargetReport;
  diff?: GraphDiff;
}

export interface Outcome {
  report: Report;
  /** What the command prints. */
  text: string;
  /** One page that needs no other file. */
  html?: string;
}

export interface Simplified<Contents> extends Outcome {
  model: Contents;
  /** The result's external data by location, to be saved beside it. Empty when the model holds its weights. */
  files: Record<string, Contents>;
  /** In Chrome's trace format. */
  trace?: string;
}

export interface RuleInfo {
  name: string;
  family: string;
  tier: string;
  /** "before -> after" */
  summary: string;
  onnxsim_names: string[];
  /** `exact` turns it off. */
  rounds: boolean;
  /** `noFusedOps` turns it off. */
  fuses_op: boolean;
}

/** What a call rejects with, unless one of your callbacks threw. Its message is one line that names the cause. */
export class OnnxtrimError extends Error {
  readonly kind: "invalidModel" | "invalidOption" | "io" | "cancelled" | "callbackFailed" | "outOfMemory" | "internal";
  /** The data file that the model lacks, if that is the cause. For a model given as data, it is a key for `files`. */
  readonly missingFile?: string;
}

/** Bytes give bytes. A Blob gives Blobs, and in a browser's worker it is read in place. */
export function simplify(model: Blob, options?: SimplifyOptions): Promise<Simplified<Blob>>;
export function simplify(
  model: Uint8Array | ArrayBuffer,
  options?: SimplifyOptions,
): Promise<Simplified<Uint8Array<ArrayBuffer>>>;

/** In Node.js. Weights that stay as they are are never loaded. `output` may be `input`. */
export function simplifyFile(input: Path, output: Path, options?: FileOptions): Promise<Outcome>;

/** A model's inputs, outputs, operators and costs. It reads no weights. */
export function info(model: Data | Path, options?: InfoOptions & DataOptions): Promise<ModelInfo>;

/** Runs two models on the same inputs, 3 times unless `check` says otherwise, and compares them. */
export function check(
  original: Data | Path,
  other: Data | Path,
  options?: CheckOptions & Pick<DataOptions, "files">,
): Promise<{ report: CheckReport; text: string }>;

/** The nodes and values in which two models differ. */
export function diff(before: Data, after: Data, options?: Pick<DataOptions, "files">): Promise<GraphDiff>;
export function diff(before: Path, after: Path): Promise<GraphDiff>;

export function listRules(): Promise<RuleInfo[]>;
export function versions(): Promise<{ onnxtrim: string }>;
