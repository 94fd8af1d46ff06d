"""Models of text, and data that is a sequence of texts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._columns import missing_kind, values_of
from ._frameworks import is_a
from ._tables import split

# The name of the one column that a sequence of texts becomes.
COLUMN = "text"
BATCH = 32


def are_texts(data: Any) -> bool:
    """Whether it is a list, a Series or a flat array, with strings and at most missing values beside them."""
    if isinstance(data, np.ndarray) and data.ndim == 1 or is_series(data):
        data = values_of(data)
    if not isinstance(data, list | tuple):
        return False
    present = [cell for cell in data if missing_kind(cell) is None]
    return bool(present) and all(isinstance(cell, str) for cell in present)


def is_series(data: Any) -> bool:
    return is_a(data, "pandas", "Series") or is_a(data, "polars", "Series")


def as_frame(texts: Any, column: str) -> Any:
    import pandas

    cells = list(texts) if isinstance(texts, list | tuple) else values_of(texts)
    return pandas.DataFrame({column: pandas.Series(cells, dtype=object)})


def of_only_column(table: Any) -> list[str]:
    """A missing text is empty."""
    _, columns = split(table)
    if len(columns) > 1:
        names = [name for name, _ in columns]
        raise ValueError(
            f"the model takes one column of text, and data has {names}; name the others as label= or ignore="
        )
    return ["" if missing_kind(cell) else str(cell) for cell in values_of(columns[0][1])]


def shaped_like(texts: list[str], given: Any) -> Any:
    """As the same kind of sequence as the user's own."""
    if is_series(given):
        return type(given)(texts).rename(given.name)
    return np.array(texts, dtype=object) if isinstance(given, np.ndarray) else texts


def takes_texts(model: Any) -> bool:
    """Whether the model says itself that it takes a sequence of texts, and not a table."""
    while is_a(model, "sklearn.base", "BaseEstimator"):
        if type(model).__name__ in ("CountVectorizer", "TfidfVectorizer", "HashingVectorizer"):
            return True
        parts = getattr(model, "steps", None) or getattr(model, "transformer_list", None)
        model = parts[0][1] if parts else getattr(model, "best_estimator_", getattr(model, "estimator", None))
    return is_pipeline(model)


def is_pipeline(model: Any) -> bool:
    return is_a(model, "transformers.pipelines.text_classification", "TextClassificationPipeline")


def run_pipeline(pipeline: Any, texts: list[str]) -> Any:
    """A frame with a column of scores for each class."""
    import pandas

    # Texts of a like length need little padding.
    order = np.argsort([len(text) for text in texts], kind="stable")
    batch_size = BATCH if pipeline.tokenizer.pad_token is not None else 1
    replies = pipeline([texts[at] for at in order], top_k=None, truncation=True, batch_size=batch_size)
    classes = [label for _, label in sorted(pipeline.model.config.id2label.items())]
    scores = pandas.DataFrame([{each["label"]: each["score"] for each in reply} for reply in replies], order)
    return scores.sort_index()[classes]


def labels_among(output: Any) -> Any:
    """A pipeline that the user's own function calls gives a label and its score for each text."""
    is_of_a_pipeline = isinstance(output, list) and all(
        isinstance(each, Mapping) and each.keys() == {"label", "score"} for each in output
    )
    return [each["label"] for each in output] if is_of_a_pipeline else output
