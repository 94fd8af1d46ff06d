"""Asking a Python model: an estimator, a booster, a network or any callable."""

import json
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _networks, _outputs, _texts
from ._answers import Answers, Reader
from ._columns import LevelColumn
from ._data import Forms
from ._encoders import known_levels
from ._fingerprint import fingerprint
from ._frameworks import comes_from, is_a, is_keras
from ._pixels import Pixels
from ._tables import Rows

LIGHTGBM_REGRESSIONS = {"regression", "regression_l1", "l1", "l2", "mae", "mse", "rmse"}
LIGHTGBM_REGRESSIONS |= {"huber", "fair", "poisson", "quantile", "mape", "gamma", "tweedie"}


@dataclass
class Description:
    """What Rust needs to know of a model."""

    fingerprint: str
    columns: list[str] | None
    image_shape: _networks.ImageShape | None
    takes_floats: bool
    known_levels: dict[str, list[str]]


class Model:
    """Takes the settings that describe a model out of `settings`, since Rust never sees it."""

    def __init__(self, model: Any, forms: Forms, settings: dict[str, Any]) -> None:
        if isinstance(model, type) or not (
            callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")
        ):
            raise TypeError(
                f"model must be a fitted classifier or regressor, a callable, a path or a URL, not {type(model).__name__}"
            )
        is_regressor = _is_regressor(model) and "scores" not in settings
        if is_regressor and settings.setdefault("task", "regression") != "regression":
            raise ValueError("the model is a regressor; leave out task")
        self.gives_numbers = settings.get("task") == "regression"
        self.output = None if settings.get("output") is None else str(settings["output"])
        self.model, self.forms = model, forms
        self.reader = Reader(settings.pop("scores", None))
        self.score_output = settings.pop("score_output", None)
        self.pixels = Pixels(model, forms, settings)
        # The columns that it was last asked with.
        self.columns: list[str] = []

    def describe(self) -> Description:
        table = self.forms.table
        # LightGBM stores a space as an underscore.
        spelt = {name.replace(" ", "_"): name for name in table.names} | {name: name for name in table.names}
        names = [spelt.get(name, name) for name in feature_names(self.model) or []]
        # The model's own error is the clearest for a frame that lacks a column.
        is_named = bool(names) and (
            self.forms.is_from_text or not table.names or set(names) <= set(table.names)
        )
        known = {}
        for name, levels in known_levels(self.model).items():
            if isinstance(column := table.columns.get(name), LevelColumn):
                known[name] = column.texts_among(levels)
        takes_images = is_keras(self.model) and not table.names
        image_shape = _networks.keras_image_shape(self.model) if takes_images else None
        return Description(
            fingerprint(self.model), names if is_named else None, image_shape, self.pixels.takes_floats, known
        )

    def answer_table(self, rows: Rows) -> Answers:
        self.columns = [name for name, _ in rows[0]]
        return self.answer_rows(self.forms.table.build(rows))

    def try_table(self, rows: Rows) -> Answers | None:
        """For rows that may be in a form which the model does not take."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return self.answer_table(rows)
        except Exception:  # noqa: BLE001 - a model refuses with whatever it likes
            return None

    def answer_images(self, raw: bytes, dimensions: list[int]) -> Answers:
        return self._answer(self.pixels.for_model(np.frombuffer(raw, np.float32).reshape(-1, *dimensions)))

    def answer_own(self, positions: list[int]) -> Answers | None:
        """Its answers to the user's own inputs, if it takes those as they are."""
        if self.pixels.are_as_given:
            return self._answer(self.forms.images[positions])
        if not self.columns or self.forms.table.first is None or self.forms.is_from_text:
            return None
        return self.answer_rows(self.forms.table.own_rows(positions, self.columns))

    def answer_rows(self, rows: Any) -> Answers:
        if _texts.is_pipeline(self.model):
            return self._read(_texts.run_pipeline(self.model, _texts.of_only_column(rows)), len(rows))
        if self.forms.texts is not None or _texts.takes_texts(self.model):
            return self._answer(_texts.shaped_like(_texts.of_only_column(rows), self.forms.texts))
        names = feature_names(self.model)
        if isinstance(rows, np.ndarray) and names and len(names) == rows.shape[1]:
            import pandas

            rows = pandas.DataFrame(rows, columns=names).infer_objects()
        return self._answer(rows)

    def _answer(self, inputs: Any) -> Answers:
        model, count = self.model, _count(inputs)
        # On PyTorch, a Keras model is a module too.
        if is_keras(model):
            return self._read(_networks.run_keras(model, inputs), count, is_network=True)
        if is_a(model, "torch.nn", "Module"):
            return self._read(_networks.run_module(model, inputs), count, is_network=True)
        if self.forms.is_tensor and not hasattr(model, "predict"):
            import torch

            with torch.no_grad():
                return self._read(model(torch.tensor(inputs)), count)
        if is_a(model, "xgboost", "Booster"):
            import xgboost

            return self._read(model.predict(xgboost.DMatrix(inputs, enable_categorical=True)), count)
        with warnings.catch_warnings():
            # It would come with every batch.
            warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
            if hasattr(model, "predict_proba") or _has_class_margins(
                getattr(model, "best_estimator_", model)
            ):
                return self._classify(inputs)
            output = getattr(model, "predict", model)(inputs)
        return self._read(_texts.labels_among(output) if self.forms.text_columns else output, count)

    def _classify(self, inputs: Any) -> Answers:
        """For an estimator that has scores."""
        model, reader, count = self.model, self.reader, _count(inputs)
        has_probabilities = hasattr(model, "predict_proba")
        scores = model.predict_proba(inputs) if has_probabilities else model.decision_function(inputs)
        classes = getattr(model, "classes_", None)
        predicted = model.predict(inputs) if hasattr(model, "predict") else None

        width = _outputs.width_of(predicted, count)
        if width > 1 or self.output is not None:
            position = _outputs.position_of(self.output, _outputs.column_names(predicted, width))
        if width > 1:
            predicted = _outputs.column(predicted, position)
            # scikit-learn gives a list with the scores of each output, or else one score for each tag.
            if isinstance(scores, list):
                scores, classes = scores[position], None if classes is None else classes[position]
            else:
                scores, classes = _outputs.column(scores, position), None
        answers = reader.scores(scores, count, classes, "probabilities" if has_probabilities else "logits")
        if predicted is None:
            return answers
        labels = reader.labels(predicted, count)
        # Without `classes_`, nothing says which score belongs to a named label.
        return replace(answers, labels=labels) if set(labels) <= set(answers.classes) else Answers(labels)

    def _read(self, output: Any, count: int, is_network: bool = False) -> Answers:
        picks_a_part = self.score_output is None and _networks.has_parts(output, count, self.output)
        output = _networks.scores_among(output, count, self.output if picks_a_part else self.score_output)
        if self.output is not None and not picks_a_part:
            width = _outputs.width_of(output, count)
            position = _outputs.position_of(self.output, _outputs.column_names(output, width))
            output = _outputs.column(output, position) if width > 1 else output
        if self.gives_numbers:
            return self.reader.numbers(output, count)
        return self.reader.any(output, count, is_network)


def _count(inputs: Any) -> int:
    """A sparse matrix has no length, and a list no shape."""
    return len(inputs) if isinstance(inputs, list) else int(inputs.shape[0])


def feature_names(model: Any) -> list[str] | None:
    if is_a(model, "xgboost", "Booster"):
        names = model.feature_names
    elif is_a(model, "lightgbm", "Booster"):
        names = model.feature_name()
    elif comes_from(model, "catboost"):
        names = getattr(model, "feature_names_", None)
    else:
        names = getattr(model, "feature_names_in_", None)
    if names is None or len(names) == 0:
        return None
    # LightGBM and CatBoost make these up for an array.
    is_made_up = (
        names[0] == "Column_0" or comes_from(model, "catboost") and names == [*map(str, range(len(names)))]
    )
    return None if is_made_up else [str(name) for name in names]


def _has_class_margins(model: Any) -> bool:
    """A one-against-one SVM gives a margin for each pair of classes, wherever in a pipeline it stands."""
    parameters = model.get_params() if is_a(model, "sklearn.base", "BaseEstimator") else {}
    shapes = [value for name, value in parameters.items() if name.endswith("decision_function_shape")]
    return hasattr(model, "decision_function") and "ovo" not in shapes


def _is_regressor(model: Any) -> bool:
    """Whether the model says so itself."""
    if is_a(model, "sklearn.base", "BaseEstimator"):
        import sklearn.base

        return bool(sklearn.base.is_regressor(model))
    if is_a(model, "xgboost", "Booster"):
        objective = json.loads(model.save_config())["learner"]["objective"]["name"]
        return bool(objective.startswith(("reg:", "count:")) and objective != "reg:logistic")
    if is_a(model, "lightgbm", "Booster"):
        return model.params.get("objective") in LIGHTGBM_REGRESSIONS
    return is_a(model, "catboost", "CatBoostRegressor")
