"""`mimetry.audit`"""

import logging
import os
import tempfile
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from . import _keywords
from ._data import Forms
from ._encoders import known_levels
from ._explainers import Explainer
from ._frameworks import name_of
from ._models import Model, feature_names
from ._native import Runner
from ._report import Reading, Report
from ._texts import takes_texts

OTHER_DATA = ("train_data", "proxy", "log")
READING_A_FILE = {"header_row", "sheet", "decimal", "label"}
log = logging.getLogger("mimetry")


@overload
def audit(model: Any, data: Any, *, dry_run: Literal[False] = False, **settings: Any) -> Report: ...
@overload
def audit(model: Any, data: Any, *, dry_run: Literal[True], **settings: Any) -> str: ...
def audit(model: Any, data: Any, *, dry_run: bool = False, **settings: Any) -> Report | str:
    """Tries to copy `model` from its answers, and reports how well that works.

    Args:
        model: A scikit-learn estimator or pipeline, an XGBoost, LightGBM or CatBoost model, a PyTorch module, a
            Keras model, a `transformers` pipeline that classifies text, a path or a URL.
            Or any callable that takes a batch, in the form of `data`, and returns labels or scores, or with
            `task="regression"` numbers.
        data: A pandas or Polars frame, a NumPy array, a SciPy sparse matrix, a list or Series of texts, or a path.
            It scores the copies, and half of it may be queried.
        dry_run: Return the trials and their cost as text, and ask nothing.
        **settings: The flags of `mimetry audit`, such as `method`, `budget`, `seeds`, `answers` and `defence`.
            `out` keeps the run folder, and resumes in it. `label` is a column's name, or the labels themselves.
            `explainer` may be a `dice_ml.Dice` or a callable. `sweep`, `range` and `set` take dicts.

    Raises:
        TypeError: For an unknown keyword, or an argument of the wrong type.
        ValueError: For a value, shape or file that cannot be used.
        RuntimeError: If a file or URL fails to answer. An exception of `model` or `explainer` comes back as itself.
    """
    runner = Runner()
    if (config := settings.pop("config", None)) is not None:
        runner.set_from_file(_path("config", config))
    if "target" in settings:
        raise TypeError("target is the first argument, model")
    given = dict(_keywords.flatten(settings))
    is_hosted = not isinstance(model, str | os.PathLike)
    labels = None if np.isscalar(given.get("label", "")) else given.pop("label")
    forms = Forms(feature_names(model) if is_hosted else None, given, is_for_python=is_hosted)
    if is_hosted and labels is None and isinstance(data, str | os.PathLike):
        for key in READING_A_FILE & given.keys():
            _keywords.assign(runner, key, given[key])
        forms.give_file(runner, os.fspath(data), known_levels(model))
    else:
        forms.give(runner, "data", data, labels)
    hosted = Model(model, forms, given) if is_hosted else None
    if is_hosted and takes_texts(model) and not forms.text_columns:
        left_out = [*_keywords.names_in(given, "ignore"), str(given.get("label"))]
        forms.text_columns = [name for name in forms.table.names if name not in left_out]
        given["text"] = forms.text_columns
    if hosted is not None:
        runner.set_target(hosted, hosted.describe())
    for key in OTHER_DATA:
        if key in given:
            forms.give(runner, key, given.pop(key))
    if not isinstance(given.get("explainer", ""), str):
        explainer = Explainer(given.pop("explainer"), forms)
        runner.set_explainer(explainer, explainer.fingerprint, explainer.reads)
    if "out" in given:
        given["out"] = _path("out", given["out"])
    for key, value in {"target": name_of(model) if is_hosted else model, **given}.items():
        _keywords.assign(runner, key, value)
    if dry_run:
        return runner.dry_run()

    folder = runner.out()
    reading = Reading(forms, given, hosted.reader.classes if hosted else {})
    if folder is not None:
        return _run(runner, folder, reading)
    folder = Path(tempfile.mkdtemp(prefix="mimetry-"))
    reading.own(folder)
    _keywords.assign(runner, "out", folder)
    try:
        return _run(runner, folder, reading)
    except BaseException:
        if (folder / "scoring.bin").exists():
            reading.keep_folder()
            log.warning("the answers so far are kept; to go on, pass out=%r", str(folder))
        raise


def _run(runner: Runner, folder: Path, reading: Reading) -> Report:
    report = Report(folder, runner.audit(), reading)
    for gate in report.gates:
        if gate["outcome"] != "passed":
            log.warning("%s", gate["message"])
    return report


def _path(key: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{key} must be a path, not {type(value).__name__}")
    if value == "":
        raise ValueError(f"{key} is empty")
    return str(Path(value).expanduser().absolute())
