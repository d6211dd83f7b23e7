// Written by scripts/document-options. Change src/job/option_table.cc instead.

// What joins a name to its value.
export const SEPARATORS = {
  overwriteInputShape: ":",
  setDim: "=",
  setInput: "=",
  rename: "=",
  dynamicDim: "=",
  ioType: "=",
  testInputShape: ":",
  inputDataPath: ":",
  inputShape: ":",
};
