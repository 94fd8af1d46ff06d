"""Handing data of any kind to Rust."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _files, _keywords, _texts
from ._columns import LevelColumn, NumberColumn, missing_kind
from ._frameworks import is_a, is_sparse
from ._native import Runner
from ._tables import TableForm, is_frame

# The rows of a sparse matrix that are made dense hold about this many cells, unless the budget calls for more.
DENSE_CELLS = 20_000_000


class Forms:
    """How the user holds their data, so that their model gets its inputs likewise."""

    def __init__(
        self, names: list[str] | None, settings: Mapping[str, Any], is_for_python: bool = False
    ) -> None:
        self.text_columns = _keywords.names_in(settings, "text")
        self.table = TableForm(_keywords.names_in(settings, "categorical") + self.text_columns)
        # The data, if it was a sequence of texts.
        self.texts: Any = None
        # For the columns of an array.
        self.names = names
        self.settings, self.is_for_python = dict(settings), is_for_python
        self.images: Any = None
        self.is_tensor = False
        self.is_from_text = False

    def give(self, runner: Runner, key: str, data: Any, labels: Any = None) -> None:
        if isinstance(data, str | os.PathLike):
            if labels is not None:
                raise TypeError(f"label must name a column, since {key} is a path")
            return _keywords.assign(runner, key, data)
        if is_a(data, "torch", "Tensor"):
            data, self.is_tensor = as_array(data), self.is_tensor or key == "data"
        if _texts.are_texts(data):
            # A proxy's one column may have any name, but not that of a column of another type.
            column = f"<{key}>"
            if key == "data":
                column = [*self.text_columns, *(self.names or []), _texts.COLUMN][0]
                self.texts, self.text_columns = data, [column]
                _keywords.assign(runner, "text", [column])
            data = _texts.as_frame(data, column)
        if not (is_frame(data) or is_sparse(data) or isinstance(data, np.ndarray)):
            raise TypeError(
                f"{key} must be a pandas or Polars frame, a NumPy array, a SciPy sparse matrix, a list of texts or a path, "
                f"not {type(data).__name__}"
            )
        data = np.asarray(data) if isinstance(data, np.ndarray) else data
        if not 2 <= len(data.shape) <= 4:
            raise ValueError(f"{key} has the shape {data.shape}; a table has 2 dimensions, and images 3 or 4")
        named = None if labels is None else _labels(labels, data.shape[0])
        if is_sparse(data):
            data, named = self._rows_in_use(runner, key, data, named)
        if not isinstance(data, np.ndarray) or data.ndim == 2 and "shape" not in self.settings:
            origin = "frame" if self.is_for_python and key == "data" else "program"
            return runner.set_table(key, self.table.convert(data, key, self.names), origin, None, named)
        if data.dtype.kind not in "iufb" or data.size == 0:
            raise ValueError(
                f"{key} must hold pixels, but has the dtype {data.dtype} and the shape {data.shape}"
            )
        if self.images is None:
            self.images = data
        are_floats = data.dtype != np.uint8
        values = data.astype(np.float32 if are_floats else np.uint8, copy=False).tobytes()
        return runner.set_images(key, list(data.shape), values, are_floats, named)

    def give_file(self, runner: Runner, path: str, known_levels: Mapping[str, list[Any]]) -> None:
        """Gives the data's file as pandas reads it, if it is a table."""
        extras = _keywords.names_in(self.settings, "ignore") + [str(self.settings.get("label"))]
        file = None if "shape" in self.settings else _files.read(runner, path, self.names, extras)
        if file is None:
            return _keywords.assign(runner, "data", path)
        for name in self.table.categorical:
            # pandas would read the level 007 as 7. Here the user, the model or a `?` says that it is text.
            is_text = any(isinstance(level, str) for level in known_levels.get(name, []))
            if name in file.numbers_as_text and (is_text or "?" in file.numbers_as_text[name]):
                file.written[name] = file.numbers_as_text.pop(name)
                file.frame[name] = [text or None for text in file.written[name]]
        for name in set(self.text_columns) & set(file.written):
            # As text, neither "" nor "NA" is a missing value.
            file.frame[name] = file.written[name]
        converted = self.table.convert(file.frame, "data")
        for column in converted.columns:
            form = self.table.columns[column.name]
            if isinstance(form, LevelColumn) and column.name not in self.text_columns:
                column.texts = file.written.get(column.name, column.texts)
            elif isinstance(form, NumberColumn) and column.name in file.numbers_as_text:
                column.texts, form.has_texts = file.numbers_as_text[column.name], True
        self.is_from_text = file.is_text
        return runner.set_table("data", converted, "text" if file.is_text else "frame", path, None)

    def _rows_in_use(
        self, runner: Runner, key: str, matrix: Any, labels: list[str] | None
    ) -> tuple[Any, list[str] | None]:
        """A random sample of a large sparse matrix, since Rust holds rows dense."""
        rows, width = matrix.shape
        needed = 2 * max(_keywords.count(self.settings.get(name)) for name in ("budget", "score_rows"))
        count = max(DENSE_CELLS // max(width, 1), needed)
        if rows <= count:
            return matrix, labels
        seed = _keywords.count(self.settings.get("split_seed"))
        chosen = np.sort(np.random.RandomState(seed).permutation(rows)[:count])
        runner.add_note(
            f"{count:,} of the {rows:,} rows of {key} are used, drawn at random, since each is made dense"
        )
        return type(matrix)(matrix.tocsr()[chosen]), labels and [labels[row] for row in chosen]

    def white(self, is_for_torch: bool) -> float:
        """A PyTorch module takes bytes as `ToTensor` leaves them."""
        if self.images is None or is_for_torch and self.images.dtype.kind != "f":
            return 1.0
        return 255.0 if self.images.dtype == np.uint8 or self.images.max() > 1 else 1.0

    def laid_out(self, pixels: Any, is_for_torch: bool) -> Any:
        """From images by channel, row and column to the user's own order."""
        sizes = None if self.images is None else self.images.shape[1:]
        if sizes is not None and len(sizes) == 1:
            return pixels.reshape(len(pixels), -1)
        if sizes is None or is_for_torch:
            return pixels
        if len(sizes) == 2:
            return pixels[:, 0] if pixels.shape[1] == 1 else pixels
        are_channels_last = sizes[2] in (1, 3) or sizes[2] in (2, 4) and sizes[0] >= 5
        return np.ascontiguousarray(pixels.transpose(0, 2, 3, 1)) if are_channels_last else pixels


def as_array(value: Any) -> Any:
    if is_a(value, "torch", "Tensor"):
        value = value.detach().cpu()
        return (value.float() if value.element_size() == 2 and value.is_floating_point() else value).numpy()
    return np.asarray(value.toarray() if is_sparse(value) else value)


def _labels(labels: Any, count: int) -> list[str]:
    array = as_array(labels)
    if array.ndim == 2 and len(array) == count and array.shape[1] > 1:
        classes = _one_hot_classes(array)
        # `pandas.get_dummies` names each column for its class.
        return [str(labels.columns[each] if is_frame(labels) else each) for each in classes]
    if array.shape not in [(count,), (count, 1)]:
        raise ValueError(f"label must name a column or hold {count} labels, but has the shape {array.shape}")
    array = array.reshape(count)
    for position, label in enumerate(array.tolist()):
        if missing_kind(label) is not None or label == "":
            raise ValueError(f"label is missing at position {position}")
    return [str(label) for label in (array if array.dtype == np.float32 else array.tolist())]


def _one_hot_classes(array: Any) -> list[int]:
    """The position of each row's class. Smoothed labels count for their highest value."""
    if array.dtype.kind in "iufb":
        numbers = array.astype(np.float64)
        is_one_hot = (
            np.isclose(numbers.sum(axis=1), 1, atol=0.01)
            & (numbers.max(axis=1) > 0.5)
            & (numbers.min(axis=1) >= 0)
        )
        if is_one_hot.all():
            return list(numbers.argmax(axis=1))
        raise ValueError(
            f"label has the shape {array.shape}, and row {is_one_hot.argmin()} is not one-hot; give one class for each input"
        )
    raise ValueError(f"label has the shape {array.shape}; give one class for each input")
