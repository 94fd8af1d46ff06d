"""What an audit found."""

import html
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _keywords
from ._data import Forms
from ._native import Work

if TYPE_CHECKING:
    import pandas


class Report:
    """The result of `audit`. Printed, it gives the summary, and in a notebook the full page.

    Each key of `report.json` is an attribute, such as `floor`, `target_accuracy` and `trials`.

    Attributes:
        folder: The run folder. Without `out`, it lasts as long as the report or one of its copies.
        copies: The copy of each trial that made one.
        is_over_limit: Whether a mean fidelity exceeded `fail_above`.
    """

    def __init__(self, folder: Path, summary: str, is_over_limit: bool, reading: "Reading") -> None:
        self.folder = folder.absolute()
        self.is_over_limit = is_over_limit
        self._summary, self._reading = summary, reading
        self._json = (folder / "report.json").read_text(encoding="utf-8")
        self._page = (folder / "report.html").read_text(encoding="utf-8")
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

    def __init__(self, forms: Forms, shape: object = None, classes: dict[str, Any] | None = None) -> None:
        self.names = forms.names or list(forms.table.columns)
        self.shape, self.classes = shape, {} if classes is None else classes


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
        """The class of each row or image, as the audited model names it."""
        names, probabilities = self._ask(data)
        return np.asarray(np.array(self._as_given(names))[probabilities.argmax(axis=1)])

    def predict_proba(self, data: Any) -> "pandas.DataFrame":
        """A column for each class that the copy has met, in sorted order."""
        import pandas

        names, probabilities = self._ask(data)
        return pandas.DataFrame(probabilities, columns=self._as_given(names)).sort_index(axis=1)

    def _ask(self, data: Any) -> tuple[list[str], NDArray[np.float32]]:
        work, shape = Work(), self._reading.shape
        for key, value in _keywords.flatten({"target": self.path, "shape": shape}):
            _keywords.assign(work, key, value)
        Forms(self._reading.names, has_shape=shape is not None).give(work, "data", data)
        names, raw = work.probabilities()
        return names, np.frombuffer(raw, np.float32).reshape(-1, len(names)).copy()

    def _as_given(self, names: list[str]) -> list[Any]:
        if all(name in self._reading.classes for name in names):
            return [self._reading.classes[name] for name in names]
        are_numbers = all(name.isdecimal() and str(int(name)) == name for name in names)
        return [int(name) if are_numbers else name for name in names]

    def __repr__(self) -> str:
        return f"<Copy by {self.trial['method']}, seed {self.trial['seed']}, fidelity {self.trial['fidelity']:.1%}>"


def load_report(folder: str | os.PathLike[str]) -> Report:
    """Gathers a run folder's finished trials, as `mimetry report` does."""
    if not isinstance(folder, str | os.PathLike):
        raise TypeError(f"folder must be a path, not {type(folder).__name__}")
    work = Work()
    _keywords.assign(work, "out", folder)
    return Report(Path(folder), work.report(), False, Reading(Forms()))
