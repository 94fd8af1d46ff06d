"""Telling whose object something is, without importing anyone."""

import sys


def is_a(value: object, module: str, name: str) -> bool:
    """A module that was never imported has made no objects."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def comes_from(value: object, *packages: str) -> bool:
    return any(kind.__module__.partition(".")[0] in packages for kind in type(value).__mro__)


def name_of(value: object) -> str:
    return str(getattr(value, "__name__", type(value).__name__))


def is_sparse(value: object) -> bool:
    return is_a(value, "scipy.sparse", "spmatrix") or is_a(value, "scipy.sparse", "sparray")


def is_keras(value: object) -> bool:
    """Keras 2 lives in packages of its own."""
    return comes_from(value, "keras", "tf_keras") and hasattr(value, "layers")
