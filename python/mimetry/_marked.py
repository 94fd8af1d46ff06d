"""The wrappers that `protect` puts around a Python model. They hold none of the user's rows, and no master key."""

import json
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _keywords
from ._columns import NumberColumn, values_of
from ._data import Forms, as_array
from ._models import Model
from ._native import Runner
from ._report import Printed
from ._tables import is_frame

Floats = NDArray[np.float64]
MOST_CACHED = 1000


class _Tilt:
    """As `Tilt::to_json` gives it, with a table for each column."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self.offset, self.is_factor = np.array(stored["offset"]), stored["is_factor"]
        self.columns: list[tuple[dict[str, Any], Floats]] = []
        weights = np.array(stored["weights"])  # [features, outputs]
        for column in stored["columns"]:
            width = len(column["levels"]) if "levels" in column else len(column["knots"]) - 1
            table, weights = np.vstack([0 * self.offset, weights[:width]]), weights[width:]
            self.columns.append((column, table if "levels" in column else table.cumsum(axis=0)))

    def of(self, cells: list[Any]) -> Floats:
        """`[rows, outputs]`, from the cells of each of its columns."""
        total = np.tile(self.offset, (len(cells[0]), 1))
        for own, (column, table) in zip(cells, self.columns, strict=True):
            if "levels" in column:
                total += table[_level_numbers(own, column["levels"])]
            else:
                numbers = _numbers(own)
                numbers = np.where(np.isnan(numbers), column["usual"], numbers)
                total += np.column_stack([np.interp(numbers, column["knots"], values) for values in table.T])
        return total


class _Marked:
    def __init__(
        self, hosted: Model, stored: dict[str, Any], protection: Printed, key_file: str | None
    ) -> None:
        self.model, self.protection, self.key_file = hosted.model, protection, key_file
        self._names, self._positions, self._threshold = (
            hosted.columns,
            stored["positions"],
            stored["threshold"],
        )
        self._tilt = _Tilt(stored["tilt"])
        self._tilts_of_clients: dict[str, _Tilt] = {}
        # A new one, since the old has the user's rows.
        self._hosted = Model(
            hosted.model, Forms(None, {}), {"task": "regression"} if hosted.gives_numbers else {}
        )
        self._hosted.reader, self._hosted.score_output = hosted.reader, hosted.score_output
        self._hosted.output, self._hosted.forms.is_tensor = hosted.output, hosted.forms.is_tensor
        for name in ("feature_names_in_", "n_features_in_"):
            if hasattr(self.model, name):
                setattr(self, name, getattr(self.model, name))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_tilts_of_clients": {}}

    def _tilt_for(self, rows: Any, client: object) -> Floats:
        tilt = self._tilt if client is None else self._tilt_of(_client_id(client))
        return tilt.of(self._cells(rows))

    def _tilt_of(self, client: str) -> _Tilt:
        if (tilt := self._tilts_of_clients.get(client)) is None:
            runner = Runner()
            for key, value in _keywords.flatten({"key_file": self.key_file, "client": [client]}):
                _keywords.assign(runner, key, value)
            tilt = _Tilt(
                json.loads(runner.tilt_of_client(self.protection.key_hash, self.protection.strength))
            )
            if len(self._tilts_of_clients) >= MOST_CACHED:
                self._tilts_of_clients = {}
            self._tilts_of_clients[client] = tilt
        return tilt

    def _cells(self, rows: Any) -> list[Any]:
        """The columns that the tilt depends on: by their names, or else by their places."""
        if is_frame(rows):
            own = {str(name): name for name in rows.columns}
            if all(self._names[position] in own for position in self._positions):
                return [rows[own[self._names[position]]] for position in self._positions]
        array = np.array(rows, dtype=object) if isinstance(rows, list) else as_array(rows)
        if array.ndim != 2 or array.shape[1] != len(self._names):
            raise ValueError(
                f"the watermark is for rows of the columns {self._names}, and these have the shape {array.shape}"
            )
        return [array[:, position] for position in self._positions]


class MarkedClassifier(_Marked):
    """Answers as `model` does, with the watermark.

    Attributes:
        model: The unmarked model.
        protection: What the watermark changes.
        key_file: It is read only when a call names a new `client`, who is then added to the list beside it.
    """

    @property
    def classes_(self) -> NDArray[Any]:
        own = getattr(self.model, "classes_", None) if self._hosted.output is None else None
        return np.asarray(list(self._hosted.reader.classes.values()) if own is None else own)

    def predict_proba(self, rows: Any, *, client: object = None) -> Floats:
        """A column for each of `classes_`. With `client`, they have that client's own mark."""
        weights = self._unmarked(rows) * np.exp(self._tilt_for(rows, client))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def predict(self, rows: Any, *, client: object = None) -> NDArray[Any]:
        scores = self.predict_proba(rows, client=client)
        leader = scores.argmax(axis=1) if self._threshold is None else scores[:, 1] >= self._threshold
        return np.asarray(self.classes_[leader.astype(np.intp)])

    def __call__(self, rows: Any, *, client: object = None) -> Floats:
        return self.predict_proba(rows, client=client)

    def _unmarked(self, rows: Any) -> Floats:
        """The probabilities, or a multiple of each row of them."""
        # The general way would also call `predict`, and so take twice as long.
        if hasattr(self.model, "predict_proba") and self._hosted.output is None:
            scores = as_array(self.model.predict_proba(rows)).astype(np.float64)
            scores = scores.reshape(len(scores), -1)
        else:
            answers = self._hosted.answer_rows(rows)
            scores = np.frombuffer(answers.scores, np.float32).reshape(-1, answers.width).astype(np.float64)
        if self._hosted.reader.kind == "logits":
            logits = np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores
            return np.asarray(np.exp(logits - logits.max(axis=1, keepdims=True)))
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


class MarkedRegressor(_Marked):
    """As `MarkedClassifier`, for a model that gives numbers."""

    def predict(self, rows: Any, *, client: object = None) -> Floats:
        numbers = np.array(self._hosted.answer_rows(rows).numbers, np.float64)
        tilt = self._tilt_for(rows, client)[:, 0]
        return np.asarray(numbers * np.exp(tilt) if self._tilt.is_factor else numbers + tilt)

    def __call__(self, rows: Any, *, client: object = None) -> Floats:
        return self.predict(rows, client=client)


def _client_id(client: object) -> str:
    """7 and 7.0 must not get different keys unnoticed."""
    if isinstance(client, bool) or not isinstance(client, str | int | np.integer):
        raise TypeError(f"client must be text or a whole number, not {type(client).__name__}")
    return str(client)


def _numbers(cells: Any) -> Floats:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iufb":
        return np.asarray(cells, np.float64)
    return np.asarray(NumberColumn("", np.zeros(0)).numbers(cells))


def _level_numbers(cells: Any, levels: list[str]) -> NDArray[np.intp]:
    """For each cell, its place among `levels` from 1, or 0."""
    import pandas

    codes, distinct = pandas.factorize(
        cells if hasattr(cells, "iloc") else np.array(values_of(cells), dtype=object)
    )
    exact = {level: number for number, level in enumerate(levels, 1)}
    loose = {_loose(level): number for level, number in exact.items()}
    numbers = [exact.get(str(cell)) or loose.get(_loose(str(cell)), 0) for cell in distinct]
    # A missing cell has the code -1.
    return np.asarray(np.array([*numbers, 0], np.intp)[codes])


def _loose(level: str) -> str | float:
    """As Rust matches levels: without case and padding, and with 1, 1.0 and True as one."""
    text = unicodedata.normalize("NFKC", level).strip().lower()
    try:
        number = float({"true": "1", "false": "0"}.get(text, text))
        # A fraction may have been through 32 bits.
        return number if number.is_integer() else float(np.float32(number))
    except ValueError:
        return text.rstrip(".")
