"""`mimetry.protect` and `mimetry.verify`"""

import json
from typing import Any

from ._call import Call
from ._marked import MarkedClassifier, MarkedRegressor
from ._report import Printed


class Protection(Printed):
    """What `protect` did. Printed, it says whose decisions change, and gives the hash to publish.

    Each key of `mimetry protect --json` is an attribute, such as `key_hash`, `columns` and `changed`.
    """


class Verification(Printed):
    """What `verify` found. Printed, it says what that does and does not prove.

    Each key of `mimetry verify --json` is an attribute, such as `p`, `client` and `finding`.
    """


def protect(model: Any, data: Any, **settings: Any) -> Protection | MarkedClassifier | MarkedRegressor:
    """Gives `model` a watermark that survives copying.

    Args:
        model: A model of tables that gives scores or numbers, as for `audit`.
        data: Rows that it was not trained on.
        **settings: The flags of `mimetry protect`. `key_file` is needed, and is made if it is absent.

    Returns:
        For a Python object, a wrapper to deploy in its place. For a path, a `Protection`, and the file `out` is written.
    """
    call = Call(_unmarked(model), data, settings)
    if call.target is not None and "out" in call.given:
        raise TypeError("out is for a model that is a file; pickle the wrapper as you would the model")
    text, summary, for_wrapper = call.runner.protect()
    protection = Protection(text, summary)
    if call.target is None:
        return protection
    wrapper = MarkedRegressor if call.target.gives_numbers else MarkedClassifier
    return wrapper(call.target, json.loads(for_wrapper), protection, call.given.get("key_file"))


def verify(model: Any, data: Any, *, suspect: Any, **settings: Any) -> Verification:
    """Tests `suspect` for the watermark.

    Args:
        model: The unmarked model.
        data: Rows of the kind that the key was made from.
        suspect: A Python model, a path or a URL. Only its labels are used.
        **settings: The flags of `mimetry verify`. `key_file` is needed, and `suspect_set` takes a dict.
    """
    if suspect is None:
        raise TypeError("suspect must be a model, a path or a URL, not None")
    return Verification(*Call(_unmarked(model), data, settings, suspect).runner.verify())


def _unmarked(model: Any) -> Any:
    """A second mark on top of one would name the first one's client."""
    if isinstance(getattr(model, "__self__", model), MarkedClassifier | MarkedRegressor):
        raise TypeError(
            "the model already has a watermark; give the unmarked one, which is its attribute model"
        )
    return model
