"""Writes the small models that the manual's examples use: python examples/models.py FOLDER

Their graphs are as an exporter would write them, and their weights are random.
"""

import math
import sys
from pathlib import Path

import numpy as np
import onnx

Weights = dict[str, tuple[int, ...]]  # Shapes by name.

CNN = """
cnn (float[batch, 3, 32, 32] image) => (float[batch, 16384] features)
<int64 zero = {0}, int64[1] first = {0}, int64[1] rest = {-1}>
{
  [conv1] conv1_out = Conv<pads = [1, 1, 1, 1]>(image, filters)
  [bn1] bn1_out = BatchNormalization(conv1_out, scale, bias, mean, variance)
  [relu1] relu1_out = Relu(bn1_out)

  # x.view(x.size(0), -1)
  shape = Shape(relu1_out)
  size = Gather(shape, zero)
  sizes = Unsqueeze(size, first)
  target = Concat<axis = 0>(sizes, rest)
  [flatten] features = Reshape(relu1_out, target)
}
"""
CNN_WEIGHTS: Weights = {"filters": (16, 3, 3, 3), "scale": (16,), "bias": (16,), "mean": (16,), "variance": (16,)}

ENCODER = """
encoder (int64[batch, seq] ids) => (float[batch, seq, 64] hidden)
<
  int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[2] heads = {4, 16}, int64[1] width = {64},
  float root = {4}
>
{
  shape = Shape(ids)
  batch_size = Gather(shape, zero)
  length = Gather(shape, one)
  batch_sizes = Unsqueeze(batch_size, first)
  lengths = Unsqueeze(length, first)
  split_shape = Concat<axis = 0>(batch_sizes, lengths, heads)
  merged_shape = Concat<axis = 0>(batch_sizes, lengths, width)

  words = Gather(word_table, ids)
  positions = Range(zero, length, one)
  places = Gather(place_table, positions)
  x = Add(words, places)

  q = MatMul(x, q_weight)
  k = MatMul(x, k_weight)
  v = MatMul(x, v_weight)
  q_split = Reshape(q, split_shape)
  k_split = Reshape(k, split_shape)
  v_split = Reshape(v, split_shape)
  q_heads = Transpose<perm = [0, 2, 1, 3]>(q_split)
  k_heads = Transpose<perm = [0, 2, 3, 1]>(k_split)
  v_heads = Transpose<perm = [0, 2, 1, 3]>(v_split)
  products = MatMul(q_heads, k_heads)
  scores = Div(products, root)
  shares = Softmax<axis = -1>(scores)
  mixed = MatMul(shares, v_heads)
  turned = Transpose<perm = [0, 2, 1, 3]>(mixed)
  merged = Reshape(turned, merged_shape)
  attended = MatMul(merged, out_weight)

  residual = Add(x, attended)
  hidden = LayerNormalization(residual, scale, bias)
}
"""
ENCODER_WEIGHTS: Weights = {
    "word_table": (1000, 64),
    "place_table": (512, 64),
    **{f"{name}_weight": (64, 64) for name in ("q", "k", "v", "out")},
    "scale": (64,),
    "bias": (64,),
}

DETECTOR = """
detector (float[1, 3, 64, 64] image) => (int64[found, 3] detections)
<int64[3] rows = {1, 6, 64}, int64[2] parts = {4, 2}, int64[1] most = {10}, float[1] overlap = {0.5}>
{
  [stem] stem_out = Conv<strides = [8, 8]>(image, stem_filters, stem_bias)
  [activation] features = Softsign(stem_out)
  [head] head_out = Conv(features, head_filters)
  [flatten] cells = Reshape(head_out, rows)
  [split] corners, logits = Split<axis = 1>(cells, parts)
  [transpose] boxes = Transpose<perm = [0, 2, 1]>(corners)
  [sigmoid] scores = Sigmoid(logits)
  [nms] detections = NonMaxSuppression(boxes, scores, most, overlap)
}
"""
DETECTOR_WEIGHTS: Weights = {"stem_filters": (16, 3, 8, 8), "stem_bias": (16,), "head_filters": (6, 16, 1, 1)}


def build(graph: str, weights: Weights) -> onnx.ModelProto:
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + graph)
    random = np.random.RandomState(0)  # Its numbers are the same in every release of NumPy.
    for name, shape in weights.items():
        if len(shape) == 1:
            values = random.uniform(0.5, 1.5, shape)  # A variance must be positive.
        else:
            values = random.normal(0, 1 if name.endswith("table") else math.prod(shape[1:]) ** -0.5, shape)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
    return model


def write_models(folder: Path) -> None:
    models = {
        "cnn": build(CNN, CNN_WEIGHTS),
        "encoder": build(ENCODER, ENCODER_WEIGHTS),
        "detector": build(DETECTOR, DETECTOR_WEIGHTS),
        # As from a faulty converter: the Softmax runs along the wrong axis.
        "faulty_encoder": build(ENCODER.replace("Softmax<axis = -1>", "Softmax<axis = 1>"), ENCODER_WEIGHTS),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_models(Path(sys.argv[1]))
