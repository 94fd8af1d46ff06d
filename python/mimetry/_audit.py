"""`mimetry.audit`"""

import logging
import tempfile
from pathlib import Path
from typing import Any, Literal, overload

from . import _keywords
from ._call import Call
from ._native import Runner
from ._report import Reading, Report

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
    call = Call(model, data, settings)
    runner, forms, given, hosted = call.runner, call.forms, call.given, call.target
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
