"""Handing a function's model, data and keywords to Rust."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from . import _keywords
from ._data import Forms
from ._encoders import known_levels
from ._explainers import Explainer
from ._frameworks import name_of
from ._models import Model, feature_names
from ._native import Runner
from ._texts import takes_texts

OTHER_DATA = ("train_data", "proxy", "log")
READING_A_FILE = {"header_row", "sheet", "decimal", "label"}
PATHS = ("out", "key_file")


class Call:
    """A runner that has all its settings.

    Attributes:
        given: The keywords that became settings.
        target: The model, unless that is a path or a URL.
    """

    def __init__(self, model: Any, data: Any, settings: dict[str, Any], suspect: Any = None) -> None:
        self.runner = runner = Runner()
        if (config := settings.pop("config", None)) is not None:
            runner.set_from_file(_path("config", config))
        if "target" in settings:
            raise TypeError("target is the first argument, model")
        self.given = given = dict(_keywords.flatten(settings))
        if model is None:
            raise TypeError(
                "model must be a fitted classifier or regressor, a callable, a path or a URL, not NoneType"
            )
        objects = [each for each in (model, suspect) if _is_object(each)]
        self.forms = forms = self._give_data(data, objects[0] if objects else None)

        self.target = Model(model, forms, given) if _is_object(model) else None
        if self.target is not None:
            if takes_texts(model) and not forms.text_columns:
                left_out = [*_keywords.names_in(given, "ignore"), str(given.get("label"))]
                forms.text_columns = [name for name in forms.table.names if name not in left_out]
                given["text"] = forms.text_columns
            runner.set_target(self.target, self.target.describe())
        if suspect is not None:
            self._give_suspect(suspect)
        for key in OTHER_DATA:
            if key in given:
                forms.give(runner, key, given.pop(key))
        if not isinstance(given.get("explainer", ""), str):
            explainer = Explainer(given.pop("explainer"), forms)
            runner.set_explainer(explainer, explainer.fingerprint, explainer.reads)
        given.update({key: _path(key, given[key]) for key in PATHS if key in given})
        for key, value in {"target": name_of(model) if self.target else model, **given}.items():
            _keywords.assign(runner, key, value)

    def _give_data(self, data: Any, model: Any) -> Forms:
        """`model` is the Python object that is to take it, if there is one."""
        given = self.given
        labels = None if np.isscalar(given.get("label", "")) else given.pop("label")
        forms = Forms(None if model is None else feature_names(model), given, is_for_python=model is not None)
        if model is not None and labels is None and isinstance(data, str | os.PathLike):
            for key in READING_A_FILE & given.keys():
                _keywords.assign(self.runner, key, given[key])
            forms.give_file(self.runner, os.fspath(data), known_levels(model))
        else:
            forms.give(self.runner, "data", data, labels)
        return forms

    def _give_suspect(self, suspect: Any) -> None:
        own = self.given.pop("suspect_set", {})
        if _is_object(suspect):
            own = {"task": self.given["task"], **own} if "task" in self.given else dict(own)
            hosted = Model(suspect, self.forms, own)
            self.runner.set_suspect(hosted, hosted.describe())
        else:
            self.given["suspect"] = suspect
        self.given["suspect_set"] = _keywords.as_pairs(own)


def _is_object(model: Any) -> bool:
    return model is not None and not isinstance(model, str | os.PathLike)


def _path(key: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{key} must be a path, not {type(value).__name__}")
    if value == "":
        raise ValueError(f"{key} is empty")
    return str(Path(value).expanduser().absolute())
