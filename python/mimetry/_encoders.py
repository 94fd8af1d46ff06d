"""The levels that a scikit-learn model's own encoders know."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ._frameworks import is_a


def known_levels(model: Any) -> dict[str, list[Any]]:
    """By a column's name, for each column that reaches an encoder as the user has it."""
    return dict(_of_step(getattr(model, "best_estimator_", model), None))


def _of_step(step: Any, names: Any) -> Iterator[tuple[str, list[Any]]]:
    names = getattr(step, "feature_names_in_", names)
    if is_a(step, "sklearn.pipeline", "Pipeline"):
        # An imputer changes no level. Any other step may.
        steps = [each for _, each in step.steps if not is_a(each, "sklearn.impute", "SimpleImputer")]
        yield from _of_step(steps[0], names) if steps else ()
    elif is_a(step, "sklearn.compose", "ColumnTransformer"):
        for _, part, _ in getattr(step, "transformers_", []):
            yield from _of_step(part, None)
    elif _is_encoder(step) and names is not None and len(names) == len(step.categories_):
        for name, levels in zip(names, step.categories_, strict=True):
            yield str(name), np.asarray(levels).tolist()


def _is_encoder(step: Any) -> bool:
    return type(step).__module__.startswith("sklearn.preprocessing.") and hasattr(step, "categories_")
