"""Keywords, errors, interruptions and the report."""

import gc
import signal
import subprocess
import sys
import threading
from pathlib import Path

import mimetry
import nbclient
import nbformat
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression


class Outage(Exception):
    pass


def test_an_exception_comes_back_as_itself_and_no_answer_is_paid_for_twice(rows, quick, tmp_path):
    asked, outage = [], Outage("the model is down")

    def model(batch):
        if sum(asked) > 650 and outage:
            raise outage
        assert threading.current_thread() is threading.main_thread()
        asked.append(len(batch))
        return batch["age"] > 40

    settings = quick | {"curve_points": 5, "seeds": 2}
    with pytest.raises(Outage) as caught:
        mimetry.audit(model, rows, out=tmp_path, **settings)
    assert caught.value is outage and caught.traceback[-1].name == "model"
    outage = None
    resumed = mimetry.audit(model, rows, out=tmp_path, **settings)
    # Each run probes with 16 rows, and checks 200 of the user's own. A resume asks up to 200 again.
    assert 216 < resumed.probe_queries <= 216 + 200
    assert sum(asked) == 216 + resumed.probe_queries + 400 + 2 * 150
    undisturbed = mimetry.audit(model, rows, **settings)
    assert resumed.to_frame()["fidelity"].equals(undisturbed.to_frame()["fidelity"])


INTERRUPTED = """
import pathlib, sys, threading, time, numpy as np, mimetry
def audit(**settings):
    model = lambda rows: (rows[:, 0] > 0.5) * 1
    data = np.random.default_rng(0).random((400, 4))
    return mimetry.audit(model, data, method="random", budget=100, curve_points=0, out=sys.argv[1], **settings)
def announce():
    while not any(file.stat().st_size > 1000 for file in pathlib.Path(sys.argv[1]).glob("trials/*/ledger.bin")):
        time.sleep(0.1)
    print("training", flush=True)
threading.Thread(target=announce).start()
try:
    audit(copy="mlp", fit={"epochs": 100_000})
except KeyboardInterrupt:
    print("interrupted", len(audit(sweep={"copy": ["linear"]}, seeds=1).trials))
"""


def test_ctrl_c_stops_a_long_fit_during_which_other_threads_run(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED, tmp_path],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        try:
            assert child.stdout.readline() == "training\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate() == ("interrupted 1\n", "")
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("changed", "error", "cause"),
    [
        ({"budgte": 5}, TypeError, 'budgte.*did you mean "budget"'),
        ({"budget": object()}, TypeError, "budget"),
        ({"budget": -1}, ValueError, "budget"),
        ({"budget": float("nan")}, ValueError, "budget"),
        ({"seeds": True}, ValueError, "seeds"),
        ({"method": "nope"}, ValueError, "nope"),
        ({"label": "height"}, ValueError, "height"),
        ({"label": [1, 2]}, ValueError, "label"),
        ({"out": 3}, TypeError, "out"),
        ({"explainer": 3}, TypeError, "explainer"),
        ({"defence": "top"}, ValueError, "top:K"),
        ({"model": 3}, TypeError, "model"),
        ({"model": LogisticRegression}, TypeError, "model"),
        ({"model": LinearRegression(), "task": "classification"}, ValueError, "regressor"),
        ({"model": "absent.onnx"}, ValueError, "absent.onnx"),
        ({"model": lambda rows: None}, TypeError, "NoneType"),
        ({"model": lambda rows: [0, 1]}, ValueError, "shape"),
        ({"model": lambda rows: np.zeros((len(rows), 2, 2))}, ValueError, "shape"),
        ({"model": lambda rows: np.full((len(rows), 2), np.nan)}, ValueError, "finite"),
        ({"model": lambda rows: rows["age"] * 1.1}, ValueError, "logits"),
        ({"data": {"a": [1]}}, TypeError, "data"),
        ({"data": np.zeros(5)}, ValueError, "data has the shape"),
        ({"data": np.zeros((0, 3))}, ValueError, "data is empty"),
        ({"data": np.full((5, 2), np.inf)}, ValueError, 'row 1, column "x0"'),
        ({"data": np.full((5, 3, 4, 4), -1.0)}, ValueError, "pixel"),
    ],
)
def test_a_mistake_is_named(rows, quick, changed, error, cause):
    with pytest.raises(error, match=cause):
        mimetry.audit(**{"model": lambda rows: rows["age"] > 40, "data": rows} | quick | changed)


def test_keywords_mirror_the_flags(pipeline, rows, quick, tmp_path):
    (tmp_path / "audit.toml").write_text("price = 0.5\n")
    settings = quick | {
        "sweep": {"budget": np.array([20, 40])},
        "defense": ["round:1"],
        "answers": "scores",
        "budget": None,
    }
    assert "8 trials" in mimetry.audit(pipeline, rows, dry_run=True, **settings)
    report = mimetry.audit(
        pipeline, rows, config=tmp_path / "audit.toml", set={"fit.l2": 0.1}, fail_above=0.5, **settings
    )
    assert list(report.to_frame()["queries"][:2]) == [20, 40] and report.price == 0.5 and report.is_over_limit


def test_a_copy_outlives_its_report_and_then_the_folder_goes(pipeline, rows, quick):
    report = mimetry.audit(pipeline, rows, **quick)
    copy, folder = report.copies[0], report.folder
    assert "fidelity" in str(report) and "<style" not in report._repr_html_()
    del report
    gc.collect()
    probabilities = copy.predict_proba(rows)
    assert list(probabilities) == ["grant", "refuse"] and list(probabilities.idxmax(axis=1)) == list(
        copy.predict(rows)
    )
    del copy
    gc.collect()
    assert not folder.exists()


def test_the_example_notebook():
    examples = Path(__file__).resolve().parents[2] / "examples"
    notebook = nbformat.read(examples / "audit.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": examples}}).execute()
    shown = [
        output["data"] for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output
    ]
    assert "can be copied" in shown[0]["text/html"] and float(shown[-1]["text/plain"]) > 0.95


def test_the_verdict_the_gates_and_a_comparison(pipeline, rows, quick):
    report = mimetry.audit(pipeline, rows, **quick)
    assert report.verdict["level"] == "exact" and not report.is_over_limit
    assert all(advice in str(report) for advice in report.advice)
    assert mimetry.load_report(report.folder, fail_at="well").is_over_limit
    assert not mimetry.load_report(report.folder, fail_above=1).is_over_limit

    constant = mimetry.audit(lambda batch: ["grant"] * len(batch), rows, fail_at="exact", **quick)
    assert constant.verdict["level"] == "not_assessed" and constant.is_over_limit

    assert str(mimetry.compare(report, report.folder)).startswith("Nothing changed")
    assert mimetry.compare(report, constant).to_dict()["new"] == constant.verdict
