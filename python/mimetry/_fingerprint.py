"""Telling whether a model is the one that a run folder was made for."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._frameworks import comes_from, is_a, is_keras

# These differ between two fits that give the same model.
TIMINGS = ("cv_results_", "refit_time_")


def fingerprint(model: Any) -> str:
    """A hash of the weights, where a framework gives them. A resume also asks about stored queries."""
    parts = list(_weights(model))
    return hashlib.sha256(b"".join(parts)).hexdigest() if parts else "python"


def _weights(model: Any) -> Iterator[bytes]:
    if is_keras(model):
        yield from _state(model.get_weights())
    elif comes_from(model, "catboost") and hasattr(model, "get_leaf_values"):
        yield model.get_leaf_values().tobytes()
    elif is_a(model, "torch.nn", "Module"):
        import torch

        for each in model.state_dict().values():
            if torch.is_tensor(each) and not each.is_quantized:
                yield each.cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes()
    elif comes_from(model, "xgboost") and hasattr(model, "save_model"):
        yield (model if is_a(model, "xgboost", "Booster") else model.get_booster()).save_raw()
    elif comes_from(model, "lightgbm") and hasattr(model, "predict"):
        yield (model if is_a(model, "lightgbm", "Booster") else model.booster_).model_to_string().encode()
    elif is_a(model, "sklearn.tree._tree", "Tree"):
        yield from _state([model.feature, model.threshold, model.value])
    elif type(model).__module__.startswith("sklearn."):
        # A pickle would also hold counters, and change with which objects are shared.
        state = getattr(model, "__dict__", {})
        yield from _state([state[name] for name in sorted(state) if name not in TIMINGS])


def _state(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray) and value.dtype.names:
        yield from _state([value[name] for name in value.dtype.names])
    elif isinstance(value, np.ndarray):
        yield from _state(value.tolist()) if value.dtype == object else [value.tobytes()]
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _state(each)
    elif isinstance(value, str | int | float | np.generic):
        yield str(value).encode()
    # A search keeps the estimator that it was given, unfitted.
    elif getattr(value, "__sklearn_is_fitted__", lambda: True)():
        yield from _weights(value)
