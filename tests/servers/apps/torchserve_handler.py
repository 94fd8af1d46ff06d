"""A TorchServe handler for one row a request. An unseen level raises, which TorchServe turns into a 503."""

import functools
import pickle
from pathlib import Path

import pandas as pd


@functools.cache
def load(folder):
    return pickle.loads((Path(folder) / "model.pkl").read_bytes())


def handle(requests, context):
    model = load(context.system_properties["model_dir"])
    if requests is None:
        return None
    return list(model.predict(pd.DataFrame([request["body"] for request in requests])))
