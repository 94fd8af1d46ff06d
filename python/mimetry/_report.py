"""What an audit found."""

import html
import json
import os
import shutil
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _keywords
from ._data import DENSE_CELLS, Forms
from ._frameworks import is_sparse
from ._native import Runner

if TYPE_CHECKING:
    import pandas


class Report:
    """The result of `audit`. Printed, it gives the summary, and in a notebook the full page.

    Each key of `report.json` is an attribute, such as `verdict`, `advice`, `floor` and `trials`.

    Attributes:
        folder: The run folder. Without `out`, it lasts as long as the report or one of its copies.
        copies: The copy of each trial that made one.
        is_over_limit: Whether this call's `fail_at` or `fail_above` would stop a CI job, as it does if the
            verdict is not assessed. `gates` says why.
    """

    def __init__(self, folder: Path, summary: str, reading: "Reading") -> None:
        self.folder = folder.absolute()
        self._summary, self._reading = summary, reading
        self._json = (folder / "report.json").read_text(encoding="utf-8")
        self._page = (folder / "report.html").read_text(encoding="utf-8")
        self.is_over_limit = any(gate["outcome"] != "passed" for gate in self.gates)
        trials = [trial for trial in self.to_dict()["trials"] if trial["fidelity"] is not None]
        self.copies = [Copy(trial, self.folder / "trials" / trial["name"], reading) for trial in trials]

    def to_dict(self) -> dict[str, Any]:
        """All of `report.json`."""
        return dict(json.loads(self._json))

    def to_frame(self) -> "pandas.DataFrame":
        """A row a trial, with the keys of `report.json`, and `floor` beside the fidelity."""
        import pandas

        report = self.to_dict()
        return pandas.DataFrame(report["trials"]).assign(floor=report["floor"])

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in (report := self.to_dict()):
            raise AttributeError(f"a report has no {key!r}")
        return report[key]

    def __repr__(self) -> str:
        return self._summary

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width:100%;height:46em;border:0;background:#fff"
        return f'<iframe title="Mimetry audit" sandbox style="{style}" srcdoc="{html.escape(self._page)}"></iframe>'


class Reading:
    """How an audit's data and classes were given. A temporary run folder lasts as long as this does."""

    def __init__(self, forms: Forms, settings: dict[str, Any], classes: dict[str, Any]) -> None:
        left_out = {
            str(name) for key in ("label", "ignore") for name in _keywords.as_list(settings.get(key, []))
        }
        self.names = (
            forms.names or [name for name in forms.table.names if name not in left_out] or forms.text_columns
        )
        self.classes = classes
        # What a copy needs to read its data, and to find its encoder.
        self.settings: dict[str, Any] = {
            key: settings[key] for key in ("shape", "encoder") if key in settings
        }
        self.has_bytes = forms.white(is_for_torch=False) > 1
        self._temporary: list[Path] = []

    def own(self, folder: Path) -> None:
        self._temporary.append(folder)
        weakref.finalize(self, _remove, self._temporary, os.getpid())

    def keep_folder(self) -> None:
        self._temporary.clear()

    def __getstate__(self) -> dict[str, Any]:
        # Whoever unpickles it will need the copies.
        self.keep_folder()
        return self.__dict__


def _remove(folders: list[Path], owner: int) -> None:
    if os.getpid() == owner:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


class Copy:
    """The model that a trial made. It takes data as `audit` does.

    Attributes:
        trial: Its trial in `report.json`.
        path: Its file, which `audit` and the command line take as a target.
        onnx_path: The same model for ONNX Runtime.
    """

    def __init__(self, trial: dict[str, Any], folder: Path, reading: Reading) -> None:
        self.trial, self.path, self.onnx_path = trial, folder / "copy.safetensors", folder / "copy.onnx"
        self._reading = reading

    def predict(self, data: Any) -> NDArray[Any]:
        """The class of each row, image or text, as the audited model names it. For a regressor, the number."""
        names, probabilities = self._ask(data)
        if not names:
            return probabilities
        return np.asarray(np.array(self._as_given(names))[probabilities.argmax(axis=1)])

    def predict_proba(self, data: Any) -> "pandas.DataFrame":
        """A column for each class that the copy has met, in sorted order."""
        import pandas

        names, probabilities = self._ask(data)
        if not names:
            raise TypeError("the copy of a regressor has no probabilities; use predict")
        return pandas.DataFrame(probabilities, columns=self._as_given(names)).sort_index(axis=1)

    def onnx_inputs(self, data: Any) -> dict[str, NDArray[np.float32]]:
        """The embeddings and word counts that `onnx_path` takes in place of pictures or texts, by name."""
        features = self._runner_with(data).head_inputs()
        return {name: np.frombuffer(raw, np.float32).reshape(len(data), -1).copy() for name, raw in features}

    def _ask(self, data: Any) -> tuple[list[str], NDArray[Any]]:
        """The classes and their probabilities, or no classes and the numbers."""
        if is_sparse(data) and data.shape[0] * data.shape[1] > DENSE_CELLS:
            rows, step = data.tocsr(), max(DENSE_CELLS // data.shape[1], 1)
            parts = [self._ask(rows[start : start + step]) for start in range(0, data.shape[0], step)]
            return parts[0][0], np.concatenate([probabilities for _, probabilities in parts])
        names, raw = self._runner_with(data).answers()
        if not names:
            return names, np.frombuffer(raw, np.float64).copy()
        return names, np.frombuffer(raw, np.float32).reshape(-1, len(names)).copy()

    def _runner_with(self, data: Any) -> Runner:
        runner = Runner()
        for key, value in _keywords.flatten({"target": self.path, **self._reading.settings}):
            _keywords.assign(runner, key, value)
        if (
            self._reading.has_bytes
            and isinstance(data, np.ndarray)
            and 0 <= data.min(initial=0) <= data.max(initial=0) <= 1
        ):
            # Or a dark image alone would pass for one whose white is 1.
            data = data.astype(np.uint8) if np.array_equal(data, data.round()) else data
        forms = Forms(self._reading.names, self._reading.settings)
        # These rows may have only one of the kinds of missing value that the copy tells apart.
        forms.table.names_missing_kinds = True
        forms.give(runner, "data", data)
        return runner

    def _as_given(self, names: list[str]) -> list[Any]:
        if all(name in self._reading.classes for name in names):
            return [self._reading.classes[name] for name in names]
        try:
            values = [json.loads(name.lower()) for name in names]
        except ValueError:
            return names
        are_plain = (
            all(isinstance(value, int | float) for value in values) and list(map(str, values)) == names
        )
        return values if are_plain else names

    def __repr__(self) -> str:
        return f"<Copy by {self.trial['method']}, seed {self.trial['seed']}, fidelity {self.trial['fidelity']:.1%}>"


class Printed:
    """What a command prints: its text, and its JSON, whose keys are attributes."""

    def __init__(self, summary: str, as_json: str) -> None:
        self._summary, self._json = summary, as_json

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return dict(json.loads(self._json))

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in (printed := self.to_dict()):
            raise AttributeError(f"a {type(self).__name__} has no {key!r}")
        return printed[key]

    def __repr__(self) -> str:
        return self._summary


class Comparison(Printed):
    """The result of `compare`. Printed, it says what changed."""


def load_report(folder: str | os.PathLike[str], **settings: Any) -> Report:
    """Gathers a run folder's finished trials. `settings` are the flags of `mimetry report`, such as `fail_at`."""
    runner = _runner_in(_folder("folder", folder), settings)
    return Report(Path(folder), runner.report(), Reading(Forms(None, {}), {}, {}))


def compare(
    old: Report | str | os.PathLike[str], new: Report | str | os.PathLike[str], *, focus: object = None
) -> Comparison:
    """Says what changed beyond the noise between two audits, given as reports or as run folders."""
    old_folder = old.folder if isinstance(old, Report) else _folder("old", old)
    new_folder = new.folder if isinstance(new, Report) else _folder("new", new)
    return Comparison(*_runner_in(new_folder, {"focus": focus}).compare(old_folder))


def _folder(key: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{key} must be a path, not {type(value).__name__}")
    return Path(value)


def _runner_in(folder: Path, settings: dict[str, Any]) -> Runner:
    runner = Runner()
    for key, value in _keywords.flatten({**settings, "out": folder}):
        _keywords.assign(runner, key, value)
    return runner
