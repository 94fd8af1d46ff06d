"""The model is asked exactly what the user's data says."""

import datetime as dt
from decimal import Decimal

import mimetry
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ROWS = 60
MOMENT = pd.Timestamp("2024-03-05 14:30")
# Each has a dtype and the values that a column of it is drawn from.
PANDAS = [
    ("int8", [-128, 0, 5, 127]),
    ("uint64", [0, 2**63 + 1, 2**63 + 2]),
    ("int64", [2**53 + 1, 2**53, -3]),
    ("float16", [0.1, 2.5, np.nan]),
    ("float32", [0.1, 1e-7, 123456.79, np.nan]),
    ("float64", [0.1 + 0.2, -0.0, 1e-300, np.nan]),
    ("bool", [True, False]),
    ("Int64", [1, 7, None]),
    ("Float32", [0.1, 3.5, None]),
    ("boolean", [True, False, None]),
    ("string", ["a", " a", "", "NA", None]),
    ("str", ["007", "7", "None", None]),
    ("int64[pyarrow]", [1, 2, None]),
    ("string[pyarrow]", ["a ", "", None]),
    ("Sparse[float64]", [1.5, 2.5, np.nan]),
    (object, ["a", "", "NA", None, np.nan, pd.NA, pd.NaT]),
    (object, [1, "1", 1.0, True, "True"]),
    (object, [1, 2.5, None, np.nan]),
    (object, [Decimal("1.10"), Decimal("2.5"), None]),
    (object, [dt.date(2024, 1, day) for day in range(1, 29)] + [None]),
    (object, [f" {number / 4}" for number in range(99)] + [" "]),
    (pd.CategoricalDtype(["z", "unused", "a"], ordered=True), ["z", "a", None]),
    (pd.CategoricalDtype([30, 10, 20]), [10, 20, 30, None]),
    ("datetime64[ns]", [MOMENT, MOMENT + pd.Timedelta(1), MOMENT + pd.Timedelta(days=9), None]),
    ("datetime64[us, Europe/Oslo]", [MOMENT, MOMENT + pd.Timedelta(microseconds=123_457), None]),
    ("timedelta64[ns]", [pd.Timedelta(1), pd.Timedelta(days=3), None]),
    ("period[M]", ["2024-01", "2024-02", "2024-07", None]),
]
POLARS = [
    (pl.Int16, [1, -5, None]),
    (pl.UInt64, [2**63 + 1, 2**63 + 2, None]),
    (pl.Float32, [0.1, float("nan"), None]),
    (pl.Float64, [0.1 + 0.2, float("nan"), None]),
    (pl.Boolean, [True, False, None]),
    (pl.String, ["a", " a", "", "NA", "007", None]),
    (pl.Categorical, ["b", "a", None]),
    (pl.Enum(["z", "unused", "a"]), ["z", "a", None]),
    (pl.Decimal(10, 2), [Decimal("1.10"), Decimal("2.50"), None]),
    (pl.Date, [dt.date(2024, 1, 1), dt.date(2024, 7, 9), None]),
    (pl.Datetime("ms", "UTC"), [dt.datetime(2024, 1, 1, 0, 0, 0, 1000), dt.datetime(2025, 1, 1), None]),
    (pl.Time, [dt.time(9, 30), dt.time(10), dt.time(23, 59, 59), None]),
]


def cells(frame):
    """Each row, in a form that tells types and kinds of missing value apart."""
    return list(zip(*([repr(cell) for cell in frame[name].to_list()] for name in frame.columns), strict=True))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_real_rows_arrive_equal_and_made_up_ones_keep_their_dtypes_and_levels(library, seed):
    rng = np.random.default_rng(seed)
    kinds = PANDAS if library is pd else POLARS
    columns = {"id": library.Series(np.arange(ROWS))}
    # Every kind comes with some seed, beside three drawn at random.
    for kind in {*range(seed, len(kinds), 12), *rng.choice(len(kinds), 3)}:
        dtype, values = kinds[kind]
        drawn = [values[at] for at in rng.integers(len(values), size=ROWS)]
        columns[f"c{kind}"] = library.Series(drawn, dtype=dtype)
    frame = library.DataFrame(columns)
    own, batches = cells(frame), []

    def model(batch):
        batches.append(batch)
        return np.asarray(batch["id"]) % 2

    settings = {"method": "random", "seeds": 1, "copy": "linear"}
    mimetry.audit(model, frame, budget=ROWS // 2, **settings)
    arrived = [row for batch in batches for row in cells(batch)]
    assert set(arrived) == set(own)

    mimetry.audit(model, frame, budget=100, knowledge="marginals", **settings)
    for batch in batches:
        assert list(batch.dtypes) == list(frame.dtypes)
        for column, values in enumerate(zip(*cells(batch), strict=True)):
            assert set(values) <= {row[column] for row in own}

    batches.clear()
    mimetry.audit(model, frame, budget=50, knowledge="ranges", **settings)
    assert all(list(batch.dtypes) == list(frame.dtypes) for batch in batches)


def fit(rows, labels, levels):
    numbers = [name for name in rows if name not in levels]
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), levels), (StandardScaler(), numbers)
    )
    return make_pipeline(encoder, LogisticRegression()).fit(rows, labels)


@pytest.mark.parametrize(
    ("jobs", "reading"),
    [
        ([" clerk", " nurse", " pilot"], {}),
        ([" clerk", " nurse", " pilot"], {"skipinitialspace": True}),
        (["clerk", "NA", "None"], {}),
        (["clerk", "NA", "None"], {"keep_default_na": False}),
        (["clerk", "nurse", "?"], {}),
        (["clerk", "nurse", "?"], {"na_values": "?"}),
        (["001", "002", "010"], {}),
        (["001", "002", "010"], {"dtype": {"job": str}}),
        (["1", "2", "?"], {}),
        ([" clerk", " nurse", " pilot"], {"sep": ";", "decimal": ","}),
    ],
)
def test_a_file_is_read_as_it_was_for_the_model(loans, quick, tmp_path, jobs, reading):
    path = tmp_path / "rows.csv"
    writing = {key: reading[key] for key in ("sep", "decimal") if key in reading}
    table = loans.assign(job=loans["job"].map(dict(zip(["clerk", "nurse", "pilot"], jobs, strict=True))))
    table.to_csv(path, index=False, **writing)
    rows = pd.read_csv(path, **reading).drop(columns="decision")
    model = fit(rows, loans["decision"], ["job"])
    table.assign(decision=model.predict(rows)).to_csv(path, index=False, **writing)
    for target in (model, model.predict):
        assert mimetry.audit(target, path, label="decision", **quick).target_accuracy == 1


def test_one_table_as_a_frame_as_parquet_and_as_csv_gives_one_report(loans, tmp_path):
    days = pd.date_range("2020-01-01", periods=len(loans)).strftime("%d.%m.%Y")
    table = loans.assign(job=" " + loans["job"].mask(loans["age"] > 66), day=days, rich=loans["debt"] < 0.2)
    table.to_csv(tmp_path / "rows.csv", index=False)
    table.to_parquet(tmp_path / "rows.parquet")
    model = fit(table.drop(columns=["decision", "day"]), loans["decision"], ["job", "rich"])
    reports = []
    for data in (table, tmp_path / "rows.csv", tmp_path / "rows.parquet"):
        report = mimetry.audit(
            lambda rows: model.predict(rows), data, label="decision", method="active", budget=80, seeds=1
        )
        reports.append(report.to_frame().drop(columns="seconds").to_json())
    assert reports[0] == reports[1] == reports[2]


def test_parquets_strings_and_categories_stay_levels_for_any_target(loans, quick, tmp_path):
    codes = loans["job"].map({"clerk": 3, "nurse": 1, "pilot": 2})
    rows = loans.assign(job=codes.astype("category"), zip="00" + codes.astype(str))
    rows.to_parquet(tmp_path / "rows.parquet")
    copy = mimetry.audit(lambda rows: rows["age"] > 40, rows, label="decision", **quick).copies[0]
    report = mimetry.audit(copy.path, tmp_path / "rows.parquet", **quick)
    assert {spot["column"] for spot in report.trials[0]["weak_spots"] if not spot["is_level"]} <= {
        "age",
        "debt",
    }
    assert report.trials[0]["fidelity"] > 0.95


def test_a_model_that_answers_the_users_own_rows_differently_stops_the_audit(rows, quick):
    def by_index(batch):
        return batch.index % 2

    with pytest.raises(ValueError, match="differently when they come through Mimetry.*trust_inputs=True"):
        mimetry.audit(by_index, rows, **quick)
    assert "through Mimetry" in mimetry.audit(by_index, rows, trust_inputs=True, **quick).warnings[0]


def test_a_wrong_form_is_named_in_pythons_words_and_the_remedy_works(loans, rows, quick, tmp_path):
    model = fit(rows, loans["decision"], ["job"])
    with pytest.raises(ValueError, match='column "job" holds levels that the target does not know'):
        mimetry.audit(model, rows.assign(job=rows["job"].str.title()), **quick)

    numbers = np.random.default_rng(0).normal(size=(800, 3))
    labels = (numbers[:, 0] > 0) * 1
    model = LogisticRegression().fit(numbers, labels)
    for data, label, cause, remedy in [
        (numbers[:, ::-1], labels, r"order of the columns \(columns=\)", {"columns": ["x2", "x1", "x0"]}),
        (numbers, 1 - labels, 'pass classes="1,0"', {"classes": "1,0"}),
    ]:
        out = tmp_path / next(iter(remedy))
        with pytest.raises(ValueError, match=cause):
            mimetry.audit(model, data, label=label, out=out, **quick)
        assert mimetry.audit(model, data, label=label, out=out, **remedy, **quick).target_accuracy > 0.98


@pytest.mark.parametrize("dummies", [{}, {"dtype": float}, {"dtype": "uint8", "drop_first": True}])
def test_every_query_keeps_one_level_of_a_one_hot_group_on(loans, rows, dummies):
    data = pd.get_dummies(rows, **dummies)
    fitted = LogisticRegression(max_iter=1000).fit(data, loans["decision"])
    counts = set()

    def model(batch):
        counts.update(batch.filter(like="job_").sum(axis=1))
        return fitted.predict_proba(batch)

    settings = {"budget": 30, "seeds": 1, "copy": "linear", "answers": "scores", "curve_points": 0}
    mimetry.audit(
        model,
        data,
        method="active,equations,random",
        sweep={"knowledge": ["marginals", "ranges"]},
        **settings,
    )
    explainers = {"explainer": ["random", "genetic", "nearest"]}
    mimetry.audit(
        model, data, method="counterfactual", k=2, sweep=explainers, defence="jitter:0.5", **settings
    )
    assert counts == ({0, 1} if "drop_first" in dummies else {1})


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_matrix])
def test_a_sparse_matrix_comes_back_sparse(quick, kind):
    matrix = kind(scipy.sparse.random(600, 8, 0.4, random_state=0, dtype=np.float32))
    weights, real = np.linspace(-1, 1, 8), {row.tobytes() for row in matrix.toarray()}

    def model(batch):
        assert type(batch) is kind and {row.tobytes() for row in batch.toarray()} <= real
        return (batch @ weights > 0) * 1

    own = model(matrix)
    report = mimetry.audit(model, matrix, label=np.eye(2)[own], **quick)
    assert report.target_accuracy == 1
    assert (report.copies[0].predict(matrix) == own).mean() > 0.9


def test_only_some_rows_of_a_large_sparse_matrix_are_made_dense(quick, monkeypatch):
    monkeypatch.setattr("mimetry._data.DENSE_CELLS", 4000)
    matrix = scipy.sparse.random(5000, 10, 0.4, "csr", random_state=0)

    def model(batch):
        return batch[:, 0].toarray()[:, 0] > 0.2

    report = mimetry.audit(model, matrix, label=model(matrix), **quick)
    assert (report.scoring_queries, report.target_accuracy) == (200, 1)
    assert "400 of the 5,000 rows" in report.warnings[0]


def test_labels_that_are_not_one_hot_are_named(pipeline, loans, rows, quick):
    report = mimetry.audit(pipeline, rows, label=pd.get_dummies(loans["decision"]), **quick)
    assert report.target_accuracy > 0.95
    with pytest.raises(ValueError, match="row 0 is not one-hot"):
        mimetry.audit(pipeline, rows, label=np.ones((len(rows), 2)), **quick)
