export class OnnxtrimError extends Error {
  name = "OnnxtrimError";

  constructor(kind, message, options) {
    super(message, options);
    this.kind = kind;
  }
}

export const invalidOption = (message) => new OnnxtrimError("invalidOption", message);
export const outOfMemory = (cause) => new OnnxtrimError("outOfMemory", "out of memory", { cause });
