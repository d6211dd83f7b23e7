"""onnxtrim under onnxslim's names."""

from onnxtrim import slim

# The release whose interface this follows. Callers compare it with the least that they need.
__version__ = "0.1.99+onnxtrim"
__all__ = ["slim"]


def __getattr__(name: str) -> object:
    raise AttributeError(f"module 'onnxslim' has no attribute {name!r}; onnxtrim provides it, and only has slim()")
