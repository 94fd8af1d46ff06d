"""Reading what a model returns as labels, probabilities, logits or numbers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _outputs
from ._data import as_array
from ._tables import is_frame

SLACK = 1e-3


@dataclass
class Answers:
    labels: list[str] | None = None
    classes: list[str] = field(default_factory=list)
    # `width` float32 values an input. A lone one belongs to the second of two classes.
    scores: bytes = b""
    width: int = 0
    are_logits: bool = False
    numbers: list[float] | None = None


class Reader:
    def __init__(self, kind: str | None) -> None:
        if kind not in (None, "probabilities", "logits"):
            raise ValueError(f"scores must be 'probabilities' or 'logits', not {kind!r}")
        # Unless it is stated, the first answers settle it.
        self.kind = kind
        self.classes: dict[str, Any] = {}

    def any(self, output: Any, count: int, is_network: bool) -> Answers:
        array = _checked(output, count)
        is_lone = array.shape[1] == 1
        if is_frame(output) and len(set(map(str, output.dtypes))) > 1:
            raise TypeError(
                f"the model must return labels or scores, not both: its frame has {list(output.columns)}"
            )
        if is_lone and array.dtype.kind != "f":
            return Answers(self.labels(array, count))
        if self.kind is None and is_lone and not is_network and np.array_equal(array, array.round()):
            self.kind = "labels"
        if self.kind == "labels":
            if not np.array_equal(array, array.round()):
                raise ValueError(
                    "the model gave whole numbers and then fractions; if they are scores, say which with scores=, "
                    "or if it is a regressor, pass task='regression'"
                )
            return Answers(self.labels(array, count))
        if self.kind is None and is_lone and not is_network and not _are_shares(array):
            raise ValueError(
                "the model gives numbers that are neither classes nor probabilities; if they are logits, pass scores='logits', "
                "or if it is a regressor, task='regression'"
            )
        if self.kind is None and not is_lone and _outputs.are_tags(array):
            _outputs.position_of(None, _outputs.column_names(output, array.shape[1]))
        return self.scores(array, count, list(output.columns) if is_frame(output) and not is_lone else None)

    def numbers(self, output: Any, count: int) -> Answers:
        """None counts as NaN, which Rust refuses, as it does infinity."""
        array = _checked(output, count)
        if array.shape[1] > 1:
            _outputs.position_of(None, _outputs.column_names(output, array.shape[1]))
        import pandas

        try:
            numbers = np.where(pandas.isna(array), np.nan, array).astype(np.float64)
        except (TypeError, ValueError) as cause:
            raise ValueError(
                f"a regressor must return numbers, and the model gave {array[0, 0]!r}"
            ) from cause
        return Answers(numbers=numbers[:, 0].tolist())

    def labels(self, output: Any, count: int) -> list[str]:
        array = _checked(output, count)
        if array.shape[1] != 1:
            raise ValueError(
                f"the model gave labels of the shape {array.shape}, where one an input is needed"
            )
        import pandas

        if pandas.isna(array).any():
            raise ValueError("the model gave None or NaN as a label")
        if isinstance(array[0, 0], dict | list | set | tuple):
            raise TypeError(
                f"the model must return labels or scores, not a {type(array[0, 0]).__name__} for each input"
            )
        return self._named(array[:, 0].tolist())

    def scores(self, output: Any, count: int, classes: Any = None, kind: str | None = None) -> Answers:
        array = _checked(output, count)
        if array.dtype.kind not in "iufb" or np.isnan(array).any() or np.isposinf(array).any():
            raise ValueError(f"the model's scores must be finite numbers, but begin with {array[0]!r}")
        width, array = array.shape[1], array.astype(np.float32)
        if self.kind is None:
            add_up = width == 1 or np.allclose(array.sum(axis=1), 1, atol=10 * SLACK)
            self.kind = kind or ("probabilities" if _are_shares(array) and add_up else "logits")
        if self.kind == "probabilities" and not _are_shares(array):
            raise ValueError("the model gave scores outside 0 to 1; if they are logits, pass scores='logits'")
        names = self._named(range(max(width, 2)) if classes is None else np.asarray(classes).tolist())
        if len(names) == 1:
            raise ValueError(f"the model knows only the class {names[0]!r}, so there is nothing to copy")
        if len(names) != max(width, 2):
            raise ValueError(f"the model gave {width} scores an input for {len(names)} classes")
        return Answers(None, names, array.tobytes(), width, self.kind == "logits")

    def _named(self, classes: Any) -> list[str]:
        names = [str(each) for each in classes]
        self.classes.update(zip(names, classes, strict=True))
        return names


def _checked(output: Any, count: int) -> Any:
    """With a row an input."""
    try:
        array = as_array(output)
    except ValueError as cause:
        raise ValueError(
            "the model's output has no one shape; audit one output of a model at a time"
        ) from cause
    if array.dtype == object and all(isinstance(each, float | np.floating) for each in array.flat):
        array = array.astype(np.float64)
    if array.ndim == 0 and count > 1:
        raise TypeError(f"the model must return labels or scores for a batch, not {type(output).__name__}")
    # A convolution leaves the shape [inputs, classes, 1, 1].
    if any(size != 1 for size in array.shape[2:]) or array.size == 0 or count > 1 and len(array) != count:
        raise ValueError(f"the model's output has the shape {array.shape} for {count} inputs")
    return array.reshape(count, -1)


def _are_shares(array: Any) -> bool:
    return bool(((array >= -SLACK) & (array <= 1 + SLACK)).all())
