"""`protect` and `verify`: the wrappers, and marked files from the real exporters in ONNX Runtime."""

import pickle

import mimetry
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars
import pytest
import torch
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4000, 5)).astype(np.float32)
JOBS = RNG.choice(["clerk", "cook", "nurse", "pilot"], 4000)
TOTAL = X @ [2, -1, 1, 0.7, 0.5] + (JOBS == "pilot") + RNG.logistic(size=4000)
TWO, THREE = np.where(TOTAL > 0, "yes", "no"), 10 * np.digitize(TOTAL, [-1.5, 1.5])
FRAME = pd.DataFrame(X, columns=list("abcde")).assign(job=JOBS)
TRAIN, OWN, OTHER = slice(0, 1000), slice(1000, 2500), slice(2500, None)


def encoded(learner):
    return make_pipeline(
        make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder="passthrough"),
        learner,
    )


@pytest.fixture(scope="module")
def forest():
    return encoded(RandomForestClassifier(30, min_samples_leaf=5, random_state=0)).fit(
        FRAME[TRAIN], TWO[TRAIN]
    )


def test_a_copy_of_the_wrapper_names_its_client(forest, tmp_path):
    key = tmp_path / "key"
    marked = mimetry.protect(forest, FRAME[OWN], label=TWO[OWN], key_file=key, defence="watermark:1")
    marked = pickle.loads(pickle.dumps(marked))
    assert np.mean(marked.predict(FRAME[OWN]) != forest.predict(FRAME[OWN])) == pytest.approx(
        marked.protection.changed
    )
    assert marked.protection.key_hash in str(marked.protection)

    rows = FRAME[OTHER]
    marked.predict(rows[:1], client="someone else")
    copy = encoded(HistGradientBoostingClassifier()).fit(rows, marked.predict(rows, client=17))
    found = mimetry.verify(forest, FRAME[OWN], suspect=copy, key_file=key)
    assert (found.client, found.finding, found.keys_tested) == ("17", "found", 3)
    assert mimetry.verify(forest, FRAME[OWN], suspect=forest.predict, key_file=key).p == 1
    with pytest.raises(TypeError, match="already has a watermark"):
        mimetry.protect(marked, FRAME[OWN], key_file=key, client="another")
    with pytest.raises(TypeError, match="whole number"):
        marked.predict(rows, client=17.0)


def test_a_callable_stays_one_and_fractions_as_levels_keep_their_tilt_in_32_bits(tmp_path):
    rows = np.column_stack([X, RNG.choice([0.1, 0.2, 0.3], len(X))])

    def logit(rows):
        return rows @ [2, -1, 1, 0.7, 0.5, 9] - 1.8

    marked = mimetry.protect(logit, rows, key_file=tmp_path / "key", scores="logits", categorical=["x5"])
    assert "x5" in marked.protection.columns
    assert np.mean(marked(rows).argmax(axis=1) != (logit(rows) > 0)) == pytest.approx(
        marked.protection.changed
    )
    assert marked(rows.astype(np.float32)) == pytest.approx(marked(rows), abs=1e-5)


def test_a_wrapper_holds_no_row_and_no_master_key_and_takes_any_frame(forest, tmp_path):
    marked = mimetry.protect(forest, FRAME[OWN].assign(note="private"), key_file=tmp_path / "key")
    stored = pickle.dumps(marked)
    secret = (tmp_path / "key").read_text().split('"secret":"')[1][:40]
    assert b"private" not in stored and secret.encode() not in stored
    expected = marked.predict_proba(FRAME[:50])
    for rows in (
        FRAME[:50].iloc[:, ::-1],
        FRAME[:50].astype({"job": "category"}),
        polars.from_pandas(FRAME[:50]),
    ):
        assert marked.predict_proba(rows) == pytest.approx(expected)


def test_a_models_own_threshold_stays(tmp_path):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.2).fit(X[TRAIN], TWO[TRAIN])
    marked = mimetry.protect(model, X[OWN], key_file=tmp_path / "key")
    assert 0.9 < np.mean(marked.predict(X) == model.predict(X)) < 0.995


def network(width, *last):
    torch.manual_seed(0)
    layer = torch.nn.Linear(5, width)
    layer.weight.data *= 5
    return torch.nn.Sequential(layer, *last).eval()


def of_sklearn(model, answers, rows=X, **options):
    def make(path):
        model.fit(rows[TRAIN], answers[TRAIN])
        onnx.save(to_onnx(model, rows[:1], options=options or None), path)
        return model, rows

    return make


def of_torch(module):
    def make(path):
        torch.onnx.export(
            module, (torch.tensor(X[:9]),), path, dynamo=False, input_names=["x"], dynamic_axes={"x": [0]}
        )
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights", size_threshold=0)
        return module, X

    return make


def of_catboost(path):
    model = CatBoostClassifier(40, verbose=False, allow_writing_files=False).fit(X[TRAIN], THREE[TRAIN])
    model.save_model(str(path), format="onnx")
    return model, X


EXPORTS = {
    "strings and a ZipMap": of_sklearn(encoded(RandomForestClassifier(30, min_samples_leaf=5)), TWO, FRAME),
    "three numbered classes": of_sklearn(LogisticRegression(), THREE, zipmap=False),
    "doubles": of_sklearn(
        MLPClassifier(8, max_iter=500, random_state=0), TWO, X.astype(np.float64), zipmap=False
    ),
    "mirrored margins": of_sklearn(LogisticRegression(), TWO, raw_scores=True),
    "swapped margins": of_sklearn(SVC(), (TWO == "yes").astype(int)),
    "a regressor": of_sklearn(LinearRegression(), TOTAL),
    "positive numbers": of_sklearn(RandomForestRegressor(10, max_depth=6), np.exp(TOTAL / 3)),
    "logits": of_torch(network(3)),
    "a lone logit": of_torch(network(1)),
    "a lone probability": of_torch(network(1, torch.nn.Sigmoid())),
    "CatBoost": of_catboost,
}


def run(path, rows):
    session = onnxruntime.InferenceSession(path)
    inputs = session.get_inputs()
    feed = (
        {each.name: rows[[each.name]].to_numpy() for each in inputs}
        if len(inputs) > 1
        else {inputs[0].name: rows}
    )
    return session.run(None, feed)


def as_probabilities(name, scores):
    if isinstance(scores, list):
        scores = pd.DataFrame(scores).sort_index(axis=1).to_numpy()
    logits = {
        "logits": lambda: scores,
        "a lone logit": lambda: scores * [0, 1],
        "mirrored margins": lambda: scores / 2,
        "swapped margins": lambda: -scores / 2,
    }
    if name in logits:
        return torch.tensor(logits[name]()).softmax(1).numpy()
    return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", EXPORTS)
def test_a_marked_file_keeps_every_field_and_answers_as_the_wrapper_does(name, tmp_path):
    source, out, key = tmp_path / "model.onnx", tmp_path / "elsewhere/marked.onnx", tmp_path / "key"
    model, rows = EXPORTS[name](source)
    described = onnx.load(source, load_external_data=False)
    described.doc_string = "a note"
    onnx.helper.set_model_props(described, {"owner": "risk team"})
    source.write_bytes(described.SerializeToString())
    wrapper = mimetry.protect(model, rows[OWN], key_file=key)
    mimetry.protect(source, rows[OWN], key_file=key, out=out)

    *label, scores = run(out, rows[OTHER])
    if isinstance(wrapper, mimetry.MarkedRegressor):
        assert scores[:, 0] == pytest.approx(wrapper.predict(rows[OTHER]), abs=1e-4)
    else:
        assert as_probabilities(name, scores) == pytest.approx(wrapper.predict_proba(rows[OTHER]), abs=1e-4)
        # The key is new each time, and rounding may decide a row that it leaves on the boundary.
        assert all(np.sum(own != wrapper.predict(rows[OTHER])) <= 1 for own in label)
    assert mimetry.verify(source, rows[OWN], suspect=out, key_file=key).p < 1e-3

    before, after = onnx.load(source), onnx.load(out)
    own_nodes = [node for node in after.graph.node if not node.name.startswith("/watermark/")]
    for node in own_nodes:
        for names in (node.input, node.output):
            names[:] = [each.removeprefix("/unmarked/") for each in names]
    assert sorted(map(str, own_nodes)) == sorted(map(str, before.graph.node))
    assert all(each in after.opset_import or each.version < 9 for each in before.opset_import)
    if name != "CatBoost":
        onnx.checker.check_model(out)
    for each in (before, after):
        each.ClearField("opset_import")
        each.graph.ClearField("node")
        for weights in each.graph.initializer:
            weights.ClearField("data_location")
    assert after == before


def test_missing_numbers_and_new_levels_are_marked_alike_in_a_file_and_a_wrapper(forest, tmp_path):
    source, out, key = tmp_path / "model.onnx", tmp_path / "marked.onnx", tmp_path / "key"
    onnx.save(to_onnx(forest, FRAME[:1]), source)
    mimetry.protect(source, FRAME[OWN], key_file=key, out=out)
    rows = FRAME[:4].copy()
    rows.loc[0, "a"], rows.loc[1, "b"], rows.loc[2, "job"] = np.nan, 1e30, "astronaut"
    wrapper = mimetry.protect(forest, FRAME[OWN], key_file=key)

    def odds(scores):
        return as_probabilities("", scores)[:, 1] / as_probabilities("", scores)[:, 0]

    in_file = odds(run(out, rows)[1]) / odds(run(source, rows)[1])
    assert in_file == pytest.approx(
        odds(wrapper.predict_proba(rows)) / odds(forest.predict_proba(rows)), rel=1e-3
    )


def test_a_model_without_scores_or_a_key_file_is_refused(tmp_path):
    model = LGBMClassifier(verbose=-1, n_jobs=1).fit(X[TRAIN], TWO[TRAIN])
    with pytest.raises(ValueError, match="gives labels only"):
        mimetry.protect(model.predict, X[OWN], key_file=tmp_path / "key")
    with pytest.raises(ValueError, match="give key_file"):
        mimetry.protect(model, X[OWN])
    assert not (tmp_path / "key").exists()
