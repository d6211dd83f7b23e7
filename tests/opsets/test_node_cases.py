"""A slice of ONNX's own operator tests, converted."""

import collections

import pytest

from tests.harness.node_cases import cases_by_operator, check_each
from tests.opsets.node_cases import check_case

# Every so many of the operator's cases.
SLICE = {
    "AffineGrid": 2,
    "Attention": 9,
    "CausalConvWithState": 6,
    "GRU": 1,
    "GatherND": 1,
    "GeGLU": 2,
    "Gemm": 1,
    "GroupNormalization": 1,
    "GroupedMatMul": 3,
    "HammingWindow": 1,
    "HannWindow": 1,
    "LSTM": 1,
    "LinearAttention": 8,
    "LogCumSumExp": 3,
    "MeanVarianceNormalization": 1,
    "NegativeLogLikelihoodLoss": 4,
    "Pack": 3,
    "Resize": 2,
    "ScatterND": 1,
    "SoftmaxCrossEntropyLoss": 6,
    "SwiGLU": 1,
    "Unpack": 3,
}


@pytest.mark.parametrize("operator", SLICE)
def test_converted(operator):
    chosen = [case for case in cases_by_operator()[operator] if "_expanded" not in case.name][:: SLICE[operator]]
    counts = collections.Counter()
    check_each(operator, lambda case: case in chosen and counts.update(check_case(case, stops=[29])))
    assert counts["in_runtime"] + counts["in_reference"] > 0
