"""Real models of each framework, with data in each form."""

import json
import subprocess
import sys

import lightgbm
import mimetry
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
import xgboost
from skl2onnx import to_onnx
from sklearn.svm import SVC


def assert_copied(report, data, answers):
    (copy,) = report.copies
    assert report.floor < 0.7 and copy.trial["fidelity"] > 0.88
    assert np.mean(copy.predict(data) == np.asarray(answers)) > 0.88


@pytest.mark.parametrize("form", ["pandas", "polars", "csv"])
def test_a_pipeline(pipeline, loans, rows, quick, form, tmp_path):
    shuffled = loans.assign(note="x")[["note", "job", "decision", "debt", "age"]]
    shuffled.to_csv(tmp_path / "rows.csv", index=False)
    data = {"pandas": shuffled, "polars": pl.read_csv(tmp_path / "rows.csv"), "csv": tmp_path / "rows.csv"}[
        form
    ]
    report = mimetry.audit(pipeline, data, label="decision", **quick)
    assert_copied(report, data, pipeline.predict(rows))
    assert report.target_accuracy > 0.95


@pytest.mark.parametrize("kind", ["xgboost", "xgboost booster", "lightgbm", "lightgbm booster"])
def test_boosted_trees_with_a_categorical_column(loans, rows, quick, kind):
    rows = rows.astype({"job": pd.CategoricalDtype(["pilot", "nurse", "clerk"])}).rename(
        columns={"debt": "debt ratio"}
    )
    model = (
        xgboost.XGBClassifier(n_estimators=20, enable_categorical=True)
        if "xg" in kind
        else lightgbm.LGBMClassifier(verbose=-1)
    )
    model.set_params(n_jobs=1).fit(rows, (loans["decision"] == "grant").astype(int))
    target = model if "booster" not in kind else model.get_booster() if "xg" in kind else model.booster_
    assert_copied(mimetry.audit(target, rows, answers="scores", **quick), rows, model.predict(rows))


def test_an_estimator_without_probabilities_on_an_array(loans, rows, quick):
    array, labels = rows[["age", "debt"]].to_numpy() / [70, 1], loans["decision"].to_numpy()
    model = SVC().fit(array, labels)
    report = mimetry.audit(model, array, label=labels, answers="scores", **quick)
    assert_copied(report, array, model.predict(array))
    assert report.target_accuracy == pytest.approx(model.score(array, labels), abs=0.03)


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_module_is_asked_in_eval_mode_and_left_as_it_was(rows, quick, outputs):
    module = torch.nn.Sequential(torch.nn.Dropout(0.9), torch.nn.Linear(2, outputs, bias=False)).double()
    module[1].weight.data = torch.tensor([[0, 0], [0.1, -9]])[-outputs:].double()
    data = torch.tensor(rows[["age", "debt"]].to_numpy())
    report = mimetry.audit(module, data, answers="scores", **quick)
    assert_copied(report, data, (0.1 * rows["age"] > 9 * rows["debt"]).astype(int))
    assert module[0].training


@pytest.mark.parametrize("form", ["module", "bytes last", "floats first", "grey", "flat"])
def test_images_reach_a_model_as_they_were_given(form):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 6, 8, 3), dtype=np.uint8)
    first = (pixels.transpose(0, 3, 1, 2) / 255).astype(np.float32)
    data = {"floats first": first, "grey": pixels[..., 0], "flat": first.reshape(40, -1)}.get(form, pixels)
    seen = []

    def model(images):
        seen.append(np.asarray(images))
        return (images.reshape(len(images), -1)[:, 0] > images.reshape(len(images), -1)[:, 1]) * 1

    class Module(torch.nn.Module):
        forward = staticmethod(model)

    settings = {
        "module": {"pixel_mean": [0.5, 0.4, 0.3], "pixel_std": 0.25},
        "flat": {"shape": (3, 6, 8)},
    }.get(form, {})
    report = mimetry.audit(
        Module() if form == "module" else model, data, method="random", budget=20, copy="mlp:4", **settings
    )
    expected = (first - np.float32([0.5, 0.4, 0.3])[:, None, None]) / 0.25 if form == "module" else data
    assert {(batch.dtype, batch.shape[1:]) for batch in seen} == {(expected.dtype, expected.shape[1:])}
    assert all(any(np.allclose(image, own, atol=1e-5) for own in expected) for image in seen[0])
    assert report.copies[0].predict(data).shape == (40,)


def test_a_frame_comes_back_with_its_names_dtypes_and_values():
    rng, seen = np.random.default_rng(0), []
    frame = pd.DataFrame(
        {
            "small": rng.integers(0, 100, 60).astype("int8"),
            7: rng.random(60).astype("float32"),
            "gaps": pd.array(rng.choice([1, 2, None], 60), dtype="Int64"),
            "flag": rng.random(60) < 0.5,
            "grade": pd.Categorical(rng.choice([3, 1], 60), categories=[3, 2, 1], ordered=True),
            " zip ": pd.Series(rng.choice(["02134", " NA", "NA", '"a, b"', None], 60), dtype=object),
            "Unnamed: 0": pd.to_datetime(rng.choice(["2024-01-31", "2025-06-01"], 60)),
        }
    )
    mimetry.audit(
        lambda rows: seen.append(rows) or rows["small"] > 50, frame, budget=20, seeds=1, copy="linear"
    )
    assert all(rows.dtypes.equals(frame.dtypes) for rows in seen)
    pd.testing.assert_frame_equal(
        seen[1], frame.set_index(7, drop=False).loc[seen[1][7]].reset_index(drop=True)
    )


def test_a_polars_frame_comes_back_with_its_schema():
    jobs = pl.Series(["b", None, "a"] * 20, dtype=pl.Enum(["b", "a"]))
    frame = pl.DataFrame(
        {
            "n": pl.Series(range(60), dtype=pl.UInt8),
            "x": pl.Series([0.1, None] * 30, dtype=pl.Float32),
            "job": jobs,
            "flag": [True, False] * 30,
        }
    )
    seen = []
    mimetry.audit(lambda rows: seen.append(rows) or rows["n"] > 30, frame, budget=20, seeds=1, copy="linear")
    assert all(rows.schema == frame.schema for rows in seen) and seen[1].equals(frame[seen[1]["n"]])


@pytest.mark.parametrize("form", ["object", "path"])
def test_python_and_the_command_line_give_the_same_numbers(pipeline, loans, rows, form, tmp_path):
    exported = to_onnx(pipeline, rows[:1].astype({"age": "float32", "debt": "float32", "job": object}))
    (tmp_path / "model.onnx").write_bytes(exported.SerializeToString())
    loans.to_csv(tmp_path / "rows.csv", index=False)
    flags = "audit --target model.onnx --data rows.csv --label decision --method active,random --budget 60 --seeds 1 --out run"
    # With nothing on the path, ONNX Runtime must come from the package's own environment.
    subprocess.run([sys.executable, "-m", "mimetry", *flags.split()], cwd=tmp_path, check=True, env={})
    model = pipeline if form == "object" else tmp_path / "model.onnx"
    report = mimetry.audit(model, loans, label="decision", method=["active", "random"], budget=60, seeds=1)
    expected = pd.DataFrame(json.loads((tmp_path / "run/report.json").read_text())["trials"])
    pd.testing.assert_frame_equal(
        report.to_frame().drop(columns=["seconds", "floor"]), expected.drop(columns="seconds")
    )
    assert mimetry.load_report(tmp_path / "run").floor == report.floor


def test_a_url(loans, rows, quick, tmp_path):
    loans.to_csv(tmp_path / "rows.csv", index=False)
    mimetry_command = [sys.executable, "-m", "mimetry"]
    train = "train --data rows.csv --label decision --arch linear --out m.safetensors"
    subprocess.run(mimetry_command + train.split(), cwd=tmp_path, check=True)
    serve = [*mimetry_command, "serve", "--target=m.safetensors", "--port=0"]
    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            assert_copied(
                mimetry.audit(url, rows, header={"X-Team": "audit"}, **quick), rows, loans["decision"]
            )
        finally:
            server.terminate()


def test_no_framework_is_imported_until_it_is_used():
    code = "import sys, mimetry; print([name for name in ['pandas', 'polars', 'sklearn', 'torch', 'xgboost'] if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
