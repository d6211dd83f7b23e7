"""Operators whose schemas the user has registered with onnx.defs.register_schema()."""

import onnx

# onnx's own schemas name the C++ file that defines them.
_MADE_IN_PYTHON = "unknown"
_OWN_DOMAINS = {"", "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training", "ai.onnx.training"}

_imported: set[tuple[str, str, int]] = set()


def _is_custom(schema: onnx.defs.OpSchema) -> bool:
    return schema.file == _MADE_IN_PYTHON or schema.domain not in _OWN_DOMAINS


def _key(schema: onnx.defs.OpSchema) -> tuple[str, str, int]:
    return schema.domain, schema.name, schema.since_version


def import_onnx_schemas() -> int:
    """Takes note of the custom schemas that are registered with onnx now, and returns how many of them are new.

    Runs find such schemas by themselves. With import_custom_schemas=False they use only those noted here.
    """
    new = {_key(schema) for schema in onnx.defs.get_all_schemas_with_history() if _is_custom(schema)} - _imported
    _imported.update(new)
    return len(new)


def knows(domain: bytes, op_type: bytes, version: int, imports: bool) -> bool:
    wanted = op_type.decode(errors="replace"), version, domain.decode(errors="replace")
    if not onnx.defs.has(*wanted):
        return False
    schema = onnx.defs.get_schema(*wanted)
    return _is_custom(schema) and (imports or _key(schema) in _imported)


def infer(model: bytes) -> bytes | None:
    try:
        inferred: bytes = onnx.shape_inference.infer_shapes(model).SerializeToString()
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return None
    return inferred
