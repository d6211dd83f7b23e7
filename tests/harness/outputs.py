"""Comparing what two runs gave."""

import numpy as np

# Relative; a tenth of it is allowed absolutely. Attributes are float32, which limits what double can keep.
TOLERANCES = {"float16": 1e-2, "bfloat16": 4e-2, "float32": 1e-4, "float64": 1e-6}


def difference(expected, actual, rtol=None, atol=None):
    """Says how two outputs, or lists of them, differ; None when they agree. Shapes and types must be the same."""
    if isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            return f"{len(actual)} values for {len(expected)}"
        found = (difference(e, a, rtol, atol) for e, a in zip(expected, actual, strict=True))
        return next((f"value {index}: {text}" for index, text in enumerate(found) if text), None)
    if type(expected) is not type(actual):
        return f"{type(actual).__name__} for {type(expected).__name__}"
    if not isinstance(expected, np.ndarray):
        return None if expected == actual else f"{actual} for {expected}"
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        return f"{actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind != "O" and expected.tobytes() == actual.tobytes():
        return None
    same = _same_elements(expected, actual, rtol, atol)
    if same.all():
        return None
    first = tuple(int(i) for i in np.argwhere(~same)[0])
    return f"{(~same).sum()} of {same.size} elements differ: {actual[first]} for {expected[first]} at {list(first)}"


def _same_elements(expected, actual, rtol, atol):
    if "float" not in expected.dtype.name:
        return np.asarray(expected == actual)
    by_type = TOLERANCES.get(expected.dtype.name, 0)
    rtol = by_type if rtol is None else rtol
    atol = by_type / 10 if atol is None else atol
    return np.asarray(np.isclose(actual.astype(float), expected.astype(float), rtol, atol, equal_nan=True))
