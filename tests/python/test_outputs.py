"""Regressors and models with several outputs, and ONNX Runtime on copies of awkward columns."""

import mimetry
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from lightgbm import LGBMRegressor
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from xgboost import XGBRegressor


@pytest.fixture(scope="module")
def points():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 3)).round(3), columns=["a", "b", "c"])


@pytest.fixture(scope="module")
def awkward():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "amount": np.exp(rng.normal(6, 2, 1500)).round(2),
            "age": np.where(rng.random(1500) < 0.05, -9999, rng.integers(18, 80, 1500)),
            "debt": np.where(rng.random(1500) < 0.1, np.nan, rng.integers(0, 100, 1500) / 100),
            "shop": [f"s{shop}" for shop in rng.integers(0, 120, 1500)],
            "day": pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(0, 25000, 1500), "D"),
        }
    ).assign(day=lambda rows: rows.day.dt.strftime("%Y-%m-%d"))


def risk(rows):
    is_weekend = pd.to_datetime(rows.day).dt.day_of_week >= 5
    total = np.log1p(rows.amount) / 2 + rows.age.clip(0) / 40 + 2 * rows.debt.isna() + 2 * is_weekend
    return (total + rows.shop.str.len() / 2).to_numpy()


def scoring_positions(report):
    return pd.read_json(report.folder / "split.json", typ="series")["scoring"]


def run_onnx(path, rows):
    session = onnxruntime.InferenceSession(path)
    rows = rows.assign(day=(pd.to_datetime(rows.day) - pd.Timestamp(0)).dt.total_seconds())
    kinds = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(string)": object}
    feed = {port.name: rows[[port.name]].to_numpy().astype(kinds[port.type]) for port in session.get_inputs()}
    return session.run(None, feed)[0].reshape(-1)


VIEWS = ["range", "standard", "log", "rank", "normal", "combined", "ordinal"]
COPIES = [*(("linear", view) for view in VIEWS), ("trees", None), ("mlp:9", "rank"), ("auto", None)]


@pytest.mark.parametrize(("copy", "view"), COPIES)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_onnx_runtime_gives_the_reported_figures(awkward, quick, task, copy, view):
    def model(rows):
        return np.exp(risk(rows)) if task == "regression" else np.digitize(risk(rows), [5, 6, 7, 8])

    report = mimetry.audit(model, awkward, task=task, fit={"view": view}, **quick | {"copy": copy})
    rows, trial = awkward.iloc[scoring_positions(report)], report.trials[0]
    answers, guesses = model(rows), run_onnx(report.copies[0].onnx_path, rows)
    if task == "classification":
        assert np.mean(answers == guesses) == trial["fidelity"]
    else:
        assert report.tolerance == pytest.approx(answers.std() / 4)
        assert np.mean(abs(answers - guesses) <= report.tolerance) == trial["fidelity"]
        assert 1 - np.mean((answers - guesses) ** 2) / answers.var() == pytest.approx(trial["r2"], abs=1e-4)
        assert np.allclose(report.copies[0].predict(rows), guesses, rtol=1e-3, atol=report.tolerance / 1000)


@pytest.mark.parametrize(
    "regressor", [LinearRegression(), XGBRegressor(max_depth=2), LGBMRegressor(verbose=-1)]
)
def test_a_regressor_needs_no_flag(points, quick, regressor):
    model = regressor.fit(points, 100 + 3 * points.a - points.b)
    for each in [model, getattr(model, "booster_", model), getattr(model, "get_booster", lambda: model)()]:
        report = mimetry.audit(each, points, **quick)
        assert report.trials[0]["r2"] > 0.98 and report.classes == []
    with pytest.raises(TypeError, match="regressor"):
        report.copies[0].predict_proba(points)


def test_a_classifiers_score_can_be_the_number(points, quick):
    model = LogisticRegression(C=0.002).fit(points, points.a > 0)
    report = mimetry.audit(model, points, task="regression", **quick)
    assert np.abs(report.copies[0].predict(points) - model.predict_proba(points)[:, 1]).mean() < 0.01


@pytest.mark.parametrize(
    ("answer", "task", "cause"),
    [
        (lambda rows: np.where(rows.a > 2, np.inf, rows.a), "regression", "an infinite number"),
        (lambda rows: [None if a > 2 else a for a in rows.a], "regression", "a missing value"),
        (lambda rows: np.full(len(rows), 2.5), "regression", "2.5 to every scoring input"),
        (lambda rows: (1000 * rows.a).astype(int), None, 'pass task="regression"'),
        (lambda rows: 1000.5 * rows.a, None, "task='regression'"),
    ],
)
def test_numbers_that_cannot_be_audited_get_a_message(points, quick, answer, task, cause):
    with pytest.raises((ValueError, RuntimeError), match=cause):
        mimetry.audit(answer, points, task=task, **quick)


def sigmoids():
    network = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Sigmoid())
    network[0].load_state_dict({"weight": torch.eye(3)[:2], "bias": torch.tensor([0.0, -1.0])})
    return network


@pytest.mark.parametrize("kind", ["each", "rest", "forest", "network", "frame", "each.onnx", "network.onnx"])
def test_tags_are_audited_one_at_a_time(points, quick, tmp_path, kind):
    rows = points.to_numpy(np.float32)
    tags = np.c_[rows[:, 0] > 0, rows[:, 1] > 1].astype(int)
    model = {
        "each": lambda: MultiOutputClassifier(LogisticRegression(C=100)).fit(rows, tags),
        "rest": lambda: OneVsRestClassifier(LogisticRegression(C=100)).fit(rows, tags),
        "forest": lambda: RandomForestClassifier(10, random_state=0).fit(rows, tags),
        "network": sigmoids,
        "frame": lambda: lambda rows: pd.DataFrame({"x": rows[:, 0] > 0, "y": rows[:, 1] > 1}),
    }[kind.removesuffix(".onnx")]()
    if kind == "each.onnx":
        (tmp_path / kind).write_bytes(to_onnx(model, rows[:1], options={"zipmap": False}).SerializeToString())
    elif kind == "network.onnx":
        axes = {"input_names": ["x"], "dynamic_axes": {"x": [0]}}
        torch.onnx.export(model, (torch.tensor(rows),), tmp_path / kind, dynamo=False, **axes)
    model = tmp_path / kind if kind.endswith(".onnx") else model

    with pytest.raises(ValueError, match="several outputs"):
        mimetry.audit(model, rows, **quick)
    report = mimetry.audit(model, rows, output=1, **quick)
    assert report.floor == pytest.approx(0.84, abs=0.03)
    assert np.mean(report.copies[0].predict(rows).astype(int) == tags[:, 1]) > 0.96


def test_one_of_a_regressors_outputs_is_picked(points, quick):
    model = LinearRegression().fit(points, np.c_[points.a, 10 * points.b])
    with pytest.raises(ValueError, match="several outputs"):
        mimetry.audit(model, points, **quick)
    report = mimetry.audit(model, points, output=1, **quick)
    assert np.allclose(report.copies[0].predict(points), 10 * points.b, atol=0.05)
