"""onnxtrim.model_info under onnxsim's name."""

from onnxtrim.model_info import *  # noqa: F403
