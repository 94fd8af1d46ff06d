"""Asking a Python model: an estimator, a booster, a PyTorch module or any callable."""

import contextlib
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ._answers import Answers, Reader
from ._data import Forms
from ._frameworks import is_a, name_of
from ._keywords import as_list
from ._tables import Column, is_frame


class Model:
    """Takes the settings that describe a model out of `settings`, since Rust never sees it."""

    def __init__(self, model: Any, forms: Forms, settings: dict[str, Any]) -> None:
        if isinstance(model, type) or not (
            callable(model) or hasattr(model, "predict") or hasattr(model, "predict_proba")
        ):
            raise TypeError(
                f"model must be a fitted classifier, a callable, a path or a URL, not {type(model).__name__}"
            )
        if is_a(model, "sklearn.base", "BaseEstimator"):
            _refuse_regressor(model)
        self.model, self.forms, self.reader = model, forms, Reader(settings.pop("scores", None))
        self.is_torch = is_a(model, "torch.nn", "Module")
        self.is_scaled = any(key.startswith("pixel_") for key in settings)
        self.white, self.mean, self.deviation = (
            _per_channel(key, settings.pop(key, default))
            for key, default in [
                ("pixel_max", forms.white(self.is_torch)),
                ("pixel_mean", 0),
                ("pixel_std", 1),
            ]
        )
        pixels = forms.images
        self.takes_floats = pixels is None or pixels.dtype.kind == "f" or self.is_torch or self.is_scaled

    def answer_table(self, columns: list[Column]) -> Answers:
        rows = self.forms.table.build(columns)
        if (
            isinstance(rows, np.ndarray)
            and (names := feature_names(self.model))
            and len(names) == rows.shape[1]
        ):
            import pandas

            rows = pandas.DataFrame(rows, columns=names).infer_objects()
        return self._answer(rows)

    def answer_images(self, raw: bytes, dimensions: list[int]) -> Answers:
        if {len(self.mean), len(self.deviation)} - {1, dimensions[0]}:
            raise ValueError(
                f"pixel_mean and pixel_std need one value, or one for each of {dimensions[0]} channels"
            )
        pixels = (
            np.frombuffer(raw, np.float32).reshape(-1, *dimensions) * self.white - self.mean
        ) / self.deviation
        if not self.takes_floats:
            pixels = pixels.round().astype(self.forms.images.dtype)
        elif self.forms.images is not None and self.forms.images.dtype.kind == "f":
            pixels = pixels.astype(self.forms.images.dtype, copy=False)
        return self._answer(self.forms.laid_out(pixels, self.is_torch))

    def _answer(self, inputs: Any) -> Answers:
        model, reader, count = self.model, self.reader, len(inputs)
        if self.is_torch:
            return reader.any(_run_module(model, inputs), count, is_network=True)
        if self.forms.is_tensor and not hasattr(model, "predict"):
            import torch

            with torch.no_grad():
                return reader.any(model(torch.tensor(inputs)), count, is_network=False)
        if is_a(model, "xgboost", "Booster"):
            import xgboost

            return reader.any(
                model.predict(xgboost.DMatrix(inputs, enable_categorical=True)), count, is_network=False
            )
        with warnings.catch_warnings():
            # It would come with every batch.
            warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
            if hasattr(model, "predict_proba"):
                answers = reader.scores(
                    model.predict_proba(inputs), count, getattr(model, "classes_", None), "probabilities"
                )
            elif _has_class_margins(getattr(model, "best_estimator_", model)):
                answers = reader.scores(
                    model.decision_function(inputs), count, getattr(model, "classes_", None), "logits"
                )
            else:
                return reader.any(getattr(model, "predict", model)(inputs), count, is_network=False)
            if hasattr(model, "predict"):
                labels = reader.labels(model.predict(inputs), count)
                # Without `classes_`, nothing says which score belongs to a named label.
                return (
                    replace(answers, labels=labels)
                    if set(labels) <= set(answers.classes)
                    else Answers(labels)
                )
            return answers


def feature_names(model: Any) -> list[str] | None:
    if is_a(model, "xgboost", "Booster"):
        names = model.feature_names
    else:
        names = (
            model.feature_name()
            if is_a(model, "lightgbm", "Booster")
            else getattr(model, "feature_names_in_", None)
        )
    # LightGBM makes these up for an array.
    return None if names is None or names[0] == "Column_0" else [str(name) for name in names]


def _has_class_margins(model: Any) -> bool:
    """A one-against-one SVM gives a margin for each pair of classes, wherever in a pipeline it stands."""
    parameters = model.get_params() if is_a(model, "sklearn.base", "BaseEstimator") else {}
    shapes = [value for name, value in parameters.items() if name.endswith("decision_function_shape")]
    return hasattr(model, "decision_function") and "ovo" not in shapes


def _run_module(module: Any, inputs: Any) -> Any:
    import torch

    try:
        array = np.array(inputs.to_numpy() if is_frame(inputs) else inputs)
        tensor = torch.from_numpy(array if array.dtype.kind == "f" else array.astype(np.float64))
    except (TypeError, ValueError) as cause:
        raise ValueError(f"data must hold only numbers for a PyTorch module: {cause}") from cause
    like = next((each for each in module.parameters() if each.is_floating_point()), torch.zeros(0))
    takes_codes = array.dtype.kind in "iu" and any(
        isinstance(part, torch.nn.Embedding) for part in module.modules()
    )
    modes = [(part, part.training) for part in module.modules()]
    try:
        # An exported program has no modes.
        with contextlib.suppress(NotImplementedError):
            module.eval()
        with torch.no_grad():
            return module(tensor.to(like.device, torch.int64 if takes_codes else like.dtype))
    finally:
        for part, was_training in modes:
            part.training = was_training


def _refuse_regressor(model: Any) -> None:
    import sklearn.base

    if sklearn.base.is_regressor(model):
        raise TypeError(f"model must be a classifier, and {name_of(model)} is a regressor")


def _per_channel(key: str, value: object) -> Any:
    try:
        values = np.array([float(each) for each in as_list(value)], np.float32)
    except (TypeError, ValueError):
        raise ValueError(f"{key} must be a number, or one for each channel, not {value!r}") from None
    if not np.isfinite(values).all() or key != "pixel_mean" and (values <= 0).any():
        raise ValueError(f"{key} cannot be {value!r}")
    return values.reshape(-1, 1, 1)
