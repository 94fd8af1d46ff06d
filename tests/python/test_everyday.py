"""Models and frames as notebooks have them."""

import gc
import pickle
from decimal import Decimal

import lightgbm
import mimetry
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


@pytest.fixture
def numbers(rows):
    return rows[["age", "debt"]]


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2),
        GridSearchCV(xgboost.XGBClassifier(n_estimators=3, n_jobs=1), {"max_depth": [2]}, cv=2),
        KNeighborsClassifier(),
        HistGradientBoostingClassifier(max_iter=3),
        RandomForestClassifier(3, random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_a_model_resumes_after_use_and_pickling_but_not_after_a_new_fit(model, numbers, quick, tmp_path):
    labels = (numbers["age"] > 40) * 1
    first = mimetry.audit(model.fit(numbers, labels), numbers, out=tmp_path, **quick)
    assert (
        mimetry.audit(pickle.loads(pickle.dumps(model)), numbers, out=tmp_path, **quick).trials
        == first.trials
    )
    with pytest.raises(ValueError, match="the target has changed"):
        mimetry.audit(model.fit(numbers[9:], labels[9:]), numbers, out=tmp_path, **quick)


@pytest.mark.parametrize("form", ["naive", "zoned", "duration", "polars", "polars date"])
def test_a_rule_on_dates_is_copied(quick, form):
    days = pd.Series(pd.to_timedelta(np.random.default_rng(0).permutation(400), "D"))
    dates = days + pd.Timestamp("2020-01-01")
    zoned = dates.dt.tz_localize("Europe/Berlin")
    frame = {
        "naive": pd.DataFrame({"day": dates}),
        "zoned": pd.DataFrame({"day": zoned}),
        "duration": pd.DataFrame({"day": days}),
        "polars": pl.DataFrame({"day": zoned.tolist()}),
        "polars date": pl.DataFrame({"day": dates.dt.date.tolist()}),
    }[form]
    middle = sorted(frame["day"])[200]

    def model(rows):
        assert rows["day"].dtype == frame["day"].dtype and set(rows["day"]) <= set(frame["day"])
        return rows["day"] > middle

    assert (
        np.mean(mimetry.audit(model, frame, **quick).copies[0].predict(frame) == np.array(model(frame)))
        > 0.95
    )


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([3, 4] * 30, dtype=object),
        pd.Series([Decimal("0.1"), Decimal("0.3")] * 30),
        pd.Series([2**60, 2**60 + 1] * 30),
        pd.Series([0.0, 1.0] * 30, dtype="Sparse[float64]"),
        pl.Series([float("nan"), 1.0] * 30),
    ],
)
def test_values_arrive_as_they_were_given(column, quick):
    frame = (pl if isinstance(column, pl.Series) else pd).DataFrame({"x": column})
    report = mimetry.audit(lambda rows: list(map(str, rows["x"])), frame, **quick | {"budget": 20})
    assert set(report.classes) == set(map(str, column))


@pytest.mark.parametrize(
    "model",
    [
        lambda rows: [{"label": 1, "score": 0.5}] * len(rows),
        lambda rows: pd.DataFrame({"label": 1, "score": rows["debt"]}),
    ],
)
def test_labels_with_scores_in_one_are_refused(model, numbers, quick):
    with pytest.raises(TypeError, match="labels or scores"):
        mimetry.audit(model, numbers, **quick)


def test_margins_of_pairs_are_no_scores(numbers, quick):
    model = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")).fit(
        numbers, numbers["age"] // 25
    )
    with pytest.raises(ValueError, match="scores"):
        mimetry.audit(model, numbers, answers="scores", **quick)


def test_lightgbm_gets_columns_with_spaces_in_its_order(numbers, quick):
    frame, labels = numbers.set_axis(["a a", "b b"], axis=1), numbers["age"] > 40
    model = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1).fit(frame, labels)
    assert mimetry.audit(model, frame[["b b", "a a"]], label=labels, **quick).target_accuracy == 1


@pytest.mark.parametrize("form", ["embedding", "callable"])
def test_tensors_and_codes(quick, form):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Embedding(4, 2), torch.nn.Flatten(), torch.nn.Linear(4, 2))
    codes = torch.randint(4, (400, 2))
    model = module if form == "embedding" else lambda batch: module(batch)
    assert mimetry.audit(model, codes, label=module(codes).argmax(1), **quick).target_accuracy == 1


@pytest.mark.parametrize("classes", [[False, True], [-1, 1], [0.0, 1.0]])
def test_a_loaded_copy_gives_classes_of_the_same_type(classes, numbers, quick, tmp_path):
    mimetry.audit(lambda rows: np.array(classes)[(rows["age"] > 40) * 1], numbers, out=tmp_path, **quick)
    assert np.unique(mimetry.load_report(tmp_path).copies[0].predict(numbers)).tolist() == classes


def test_a_pickled_report_keeps_its_copies_which_take_arrays(numbers, quick):
    pickled = pickle.dumps(
        mimetry.audit(lambda rows: rows["age"] > 40, numbers.assign(y=True), label="y", **quick)
    )
    gc.collect()
    assert (
        np.mean(pickle.loads(pickled).copies[0].predict(numbers.to_numpy()) == (numbers["age"] > 40)) > 0.95
    )
