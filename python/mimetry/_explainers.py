"""Asking the explainer that an owner deploys: a callable, or DiCE. The target labels what it proposes."""

import contextlib
import inspect
import io
import json
import random
from collections.abc import Iterator, Sized
from typing import Any

import numpy as np

from ._data import Forms, as_array
from ._frameworks import comes_from, is_a, name_of
from ._tables import Rows, TableForm, is_frame, split

# DiCE's exception is passed on if it fails on this many rows before it manages one.
MOST_FAILURES = 10


class Failures:
    """DiCE raises on a row with an unseen level or NaN, which then has no explanation. If it always raises, it is set up wrongly."""

    def __init__(self) -> None:
        self.count = 0
        self.has_worked = False

    def add(self, failure: Exception) -> None:
        self.count += 1
        if self.count >= MOST_FAILURES and not self.has_worked:
            raise failure


class Explainer:
    def __init__(self, explainer: Any, forms: Forms) -> None:
        self.explainer, self.forms = explainer, forms
        self.is_dice = comes_from(explainer, "dice_ml") and hasattr(explainer, "generate_counterfactuals")
        if not (self.is_dice or callable(explainer)):
            raise TypeError(
                f"explainer must be a name, a callable or a dice_ml.Dice, not {type(explainer).__name__}"
            )
        self.parameters = [] if self.is_dice else list(inspect.signature(explainer).parameters)
        self.reads = [key for key in ("k", "freeze", "range") if self.is_dice or key in self.parameters]
        self.failures = Failures()
        self.fingerprint = name_of(explainer) if self.is_dice else "python"

    def explain(self, table: Rows, seed: int, settings: str) -> list[tuple[int, list[str]]]:
        rows, given = self.forms.table.build(table), json.loads(settings)
        keywords = {key: given[key] for key in self.reads}
        seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        with _seeded(seed):
            if self.is_dice:
                found = _ask_dice(self.explainer, rows, seed, self.failures, **keywords)
            else:
                found = self.explainer(
                    rows, **keywords, **({"seed": seed} if "seed" in self.parameters else {})
                )
        names = [name for name, _ in table[0]]
        return [
            (row, cells)
            for row, own in enumerate(_by_row(found, rows.shape[0]))
            for cells in _cells(own, names, self.forms.table)
        ]


def _by_row(found: Any, count: int) -> list[Any]:
    if is_a(found, "pandas", "DataFrame"):
        if not found.index.isin(range(count)).all():
            raise ValueError(
                "the index of the explainer's frame must hold the position of each row that is explained"
            )
        return [found[found.index == row] for row in range(count)]
    if not (isinstance(found, list | tuple | np.ndarray) or is_frame(found)):
        raise TypeError(f"the explainer must return a frame, an array or a list, not {type(found).__name__}")
    if len(found) != count:
        raise ValueError(
            f"the explainer gave {len(found)} entries for {count} rows; give None for a row without any"
        )
    return [found[row] for row in range(count)]


def _cells(found: Any, names: list[str], form: TableForm) -> list[list[str]]:
    if not (found is None or isinstance(found, Sized)):
        raise TypeError(
            f"the explainer must give a row's counterfactuals as rows, not as {type(found).__name__}"
        )
    if found is None or len(found) == 0:
        return []
    if not is_frame(found):
        found = np.atleast_2d(
            np.array(found, dtype=object) if isinstance(found, list | tuple) else as_array(found)
        )
        if found.shape[1:] != (len(names),):
            raise ValueError(
                f"the explainer gave counterfactuals of the shape {found.shape} for {len(names)} columns"
            )
    columns = {str(name): column for name, column in split(found, names)[1]}
    if absent := [name for name in names if name not in columns]:
        raise ValueError(f"the explainer's counterfactuals lack the columns {absent}")
    return [list(cells) for cells in zip(*(form.texts(name, columns[name]) for name in names), strict=True)]


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """DiCE and its like draw from the global generators."""
    before = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])


def _ask_dice(
    dice: Any, rows: Any, seed: int, failures: Failures, k: int, freeze: list[str], range: list[str]
) -> list[Any]:
    import pandas

    features = list(dice.data_interface.feature_names)
    if isinstance(rows, np.ndarray):
        rows = pandas.DataFrame(rows, columns=features)
    elif not is_a(rows, "pandas", "DataFrame"):
        rows = pandas.DataFrame(rows.to_dict(as_series=False))
    limits = dict(entry.split("=", 1) for entry in range)
    if unknown := {*freeze, *limits} - {*features}:
        raise ValueError(f"freeze and range name {sorted(unknown)}, which DiCE does not have")
    keywords: dict[str, Any] = {
        "total_CFs": k,
        "features_to_vary": [name for name in features if name not in freeze] if freeze else "all",
        "permitted_range": {
            name: [float(end) for end in limit.split("..")] if ".." in limit else limit.split(",")
            for name, limit in limits.items()
        }
        or None,
    }
    found: list[Any] = []
    for position in np.arange(len(rows)).tolist():
        if name_of(dice) == "DiceRandom":
            keywords["random_seed"] = (seed + position) % 2**32
        try:
            found.append(_explain_row(dice, rows[features].iloc[[position]], keywords))
            failures.has_worked = True
        except Exception as failure:  # noqa: BLE001 - dice-ml raises every kind, for one odd row
            found.append(None)
            failures.add(failure)
    return found


def _explain_row(dice: Any, row: Any, keywords: dict[str, Any]) -> Any:
    from raiutils.exceptions import UserConfigValidationException

    scores = np.asarray(dice.model.get_output(row))[0] if dice.model.backend == "sklearn" else np.zeros(2)
    # With more than two classes DiCE needs one to aim for, which is the runner-up.
    desired_class = "opposite" if len(scores) <= 2 else int(np.argsort(scores)[-2])
    try:
        # It prints a progress bar for every call.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            example = dice.generate_counterfactuals(
                row, desired_class=desired_class, **keywords
            ).cf_examples_list[0]
    except UserConfigValidationException as refusal:
        if "No counterfactuals found" not in str(refusal):
            raise
        return None
    sparse = example.final_cfs_df_sparse
    return example.final_cfs_df if sparse is None else sparse
