// A small image classifier with made-up weights, and with the clutter that exporters leave. It is ONNX text.

const CHANNELS = 8;
const CLASSES = 10;

export function exampleFile() {
  const weights = [];
  const weight = (name, dims, mean = 0) => {
    const length = dims.reduce((count, dim) => count * dim);
    const values = Array.from({ length }, (_, index) => (mean + Math.sin(index ** 2 + weights.length) / 4).toFixed(3));
    weights.push(`float[${dims}] ${name} = {${values}}`);
    return name;
  };
  const block = (name, input, inputChannels) => {
    const statistics = ["scale", "bias", "mean", "variance"].map((part) => weight(`${name}_${part}`, [CHANNELS], 0.5));
    return `
      [${name}_pad] ${name}_padded = Pad(${input}, margins)
      [${name}_conv] ${name}_sums = Conv(${name}_padded, ${weight(`${name}_kernel`, [CHANNELS, inputChannels, 3, 3])})
      [${name}_norm] ${name}_normalized = BatchNormalization(${name}_sums, ${statistics})
      [${name}_relu] ${name} = Relu(${name}_normalized)`;
  };
  const nodes = `
    [to_float] pixels = Cast<to = 1>(image)
    ${block("stem", "pixels", 3)}
    ${block("body", "stem", CHANNELS)}
    [pool] pooled = GlobalAveragePool(body)
    [shape] sizes = Shape(pooled)
    [batch_size] count = Gather(sizes, zero)
    [as_list] counts = Unsqueeze(count, first_axis)
    [flat_shape] flat_sizes = Concat<axis = 0>(counts, rest)
    [flatten] features = Reshape(pooled, flat_sizes)
    [dropout] kept = Dropout(features)
    [head_transpose] head_columns = Transpose(${weight("head_weight", [CLASSES, CHANNELS])})
    [head_product] products = MatMul(kept, head_columns)
    [head_add] logits = Add(products, ${weight("head_bias", [CLASSES])})
    [softmax] scores = Softmax(logits)`;
  const text = `<ir_version: 8, opset_import: ["" : 17]>
    example (float[batch, 3, height, width] image) => (float[batch, ${CLASSES}] scores)
    <int64[8] margins = {0, 0, 1, 1, 0, 0, 1, 1}, int64 zero = {0}, int64[1] first_axis = {0}, int64[1] rest = {-1},
     ${weights.join(",\n")}>
    {${nodes}}`;
  return new File([text], "example.onnxtxt");
}
