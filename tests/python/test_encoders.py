"""Texts and photographs. Most tests take a tiny encoder, and the last two the real ones from Hugging Face."""

import json
from pathlib import Path

import mimetry
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import torch
import transformers
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ENCODERS = Path(__file__).parents[1] / "fixtures/encoders"
WORDS = np.array(["the", "parcel", "box", "came", "good", "fine", "great", "bad", "poor", "awful"])
QUICK = {"method": "active", "budget": 120, "seeds": 1, "encoder": ENCODERS / "bert", "curve_points": 0}

rng = np.random.default_rng(0)
CHOSEN = rng.integers(0, len(WORDS), (500, 7))
TEXTS = [" ".join(words) for words in WORDS[CHOSEN]]
MOODS = np.array([0, 0, 0, 0, 1, 1, 1, -1, -1, -1])[CHOSEN].sum(axis=1)


@pytest.fixture(scope="module")
def counter():
    return make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(
        TEXTS, np.where(MOODS > 0, "glad", "cross")
    )


def run_onnx(copy, data, **columns):
    session = onnxruntime.InferenceSession(copy.onnx_path)
    return session.run(None, copy.onnx_inputs(data) | columns)[0]


@pytest.mark.parametrize(
    "wrap", [list, np.array, pd.Series, pl.Series, lambda texts: pd.DataFrame({"note": texts})]
)
def test_a_pipeline_of_word_counts_takes_texts_in_any_form(counter, wrap):
    data, own = wrap(TEXTS), counter.predict(TEXTS)
    report = mimetry.audit(counter, data, label=own, **QUICK)
    assert report.target_accuracy == 1 and report.trials[0]["fidelity"] > 0.93
    assert np.mean(report.copies[0].predict(data) == own) > 0.93
    assert np.array_equal(report.copies[0].predict(TEXTS), run_onnx(report.copies[0], data))


def test_a_function_gets_the_kind_of_sequence_that_was_given(counter):
    for data in (TEXTS + ["", None], pd.Series(TEXTS)):
        kinds = set()

        def model(texts, kinds=kinds):
            kinds.add(type(texts))
            return [{"label": label, "score": 0.9} for label in counter.predict(texts)]

        assert mimetry.audit(model, data, **QUICK).trials[0]["fidelity"] > 0.9
        assert kinds == {type(data)}


def test_a_file_and_an_onnx_model_with_a_string_input_give_the_same_audit(counter, tmp_path):
    pd.DataFrame({"note": [*TEXTS, "", "NA"], "id": 1}).to_csv(tmp_path / "notes.csv", index=False)
    options = {TfidfVectorizer: {"locale": "C"}}
    exported = to_onnx(counter, initial_types=[("input", StringTensorType([None, 1]))], options=options)
    (tmp_path / "model.onnx").write_bytes(exported.SerializeToString())
    first, second = (
        mimetry.audit(model, tmp_path / "notes.csv", ignore="id", **QUICK | more).trials[0]["fidelity"]
        for model, more in [(counter, {}), (tmp_path / "model.onnx", {"text": "note"})]
    )
    assert first > 0.93 and abs(first - second) < 0.03
    with pytest.raises(ValueError, match="takes one column of text"):
        mimetry.audit(counter, tmp_path / "notes.csv", **QUICK)


def test_a_regressor_of_text_and_numbers_is_copied_and_exported():
    rows = pd.DataFrame({"days": rng.integers(0, 30, len(TEXTS)), "note": TEXTS})
    columns = make_column_transformer((StandardScaler(), ["days"]), (CountVectorizer(), "note"))
    model = make_pipeline(columns, Ridge()).fit(rows, MOODS - rows.days / 5)
    report = mimetry.audit(model, rows, **QUICK)
    copy = report.copies[0]
    assert report.trials[0]["r2"] > 0.95
    raw = {"days": rows[["days"]].to_numpy(np.float32), "note": rows[["note"]].to_numpy(object)}
    np.testing.assert_allclose(run_onnx(copy, rows, **raw)[:, 0], copy.predict(rows), atol=1e-2)


def test_word_counts_are_those_of_scikit_learn_with_the_files_own_vocabulary(counter):
    copy = mimetry.audit(counter, TEXTS, **QUICK | {"encoder": "none"}).copies[0]
    metadata = onnxruntime.InferenceSession(copy.onnx_path).get_modelmeta().custom_metadata_map
    terms = json.loads(metadata["text.words"])["vocabulary"]["terms"]
    counts = CountVectorizer(vocabulary=terms, token_pattern=r"[^\W_]+").transform(TEXTS)
    assert np.array_equal(copy.onnx_inputs(TEXTS)["text.words"], counts.toarray())


def test_a_transformers_pipeline_is_asked_with_its_own_labels_and_scores():
    torch.manual_seed(0)
    network = transformers.BertForSequenceClassification.from_pretrained(
        ENCODERS / "bert", id2label={0: "b", 1: "a", 2: "c"}
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(ENCODERS / "bert/tokenizer.json"), pad_token="[PAD]", model_max_length=32
    )
    pipeline = transformers.pipeline("text-classification", network, tokenizer=tokenizer)
    texts = [*TEXTS[:100], "", "good " * 1000]
    with torch.no_grad():
        network.classifier.bias -= network(**tokenizer(texts[:100], return_tensors="pt")).logits.mean(0)
    own = [each["label"] for each in pipeline(texts, truncation=True)]
    report = mimetry.audit(pipeline, texts, label=own, answers="scores", **QUICK | {"budget": 50})
    assert report.target_accuracy == 1 and report.trials[0]["fidelity"] > report.floor + 0.1


@torch.no_grad()
def test_the_default_encoder_of_text_equals_that_of_transformers():
    texts = ["A gorgeous, witty film.", "", "Ce colis est arrivé cassé — 很糟糕 🙁", "dull and long " * 500]
    data = [*TEXTS[:60], *texts]
    name = "intfloat/e5-small-v2"
    tokenizer, network = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.AutoModel.from_pretrained(name),
    )

    def embed(texts):
        each = (
            tokenizer(f"query: {text}", truncation=True, max_length=256, return_tensors="pt")
            for text in texts
        )
        return torch.cat([network(**tokens).last_hidden_state.mean(1) for tokens in each]).numpy()

    copy = mimetry.audit(
        lambda texts: embed(texts)[:, 0], data, task="regression", method="random", budget=30, seeds=1
    ).copies[0]
    np.testing.assert_allclose(copy.onnx_inputs(texts)["text.embedding"], embed(texts), atol=1e-5)


@torch.no_grad()
def test_the_default_encoder_of_pictures_equals_that_of_transformers():
    pictures = rng.integers(0, 150, (24, 168, 168, 3), np.uint8) + rng.integers(
        0, 100, (24, 1, 1, 3), np.uint8
    )
    report = mimetry.audit(lambda batch: batch.mean((1, 2)).argmax(1), pictures, method="active")
    copy = report.copies[0]
    assert report.trials[0]["told"]["encoder"] == "facebook/dinov2-small"
    assert np.array_equal(run_onnx(copy, pictures), copy.predict(pictures))

    scaled = (pictures[:4] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    output = network(torch.tensor(scaled).float().permute(0, 3, 1, 2), output_hidden_states=True)
    states = [*output.hidden_states[3:12:3], output.last_hidden_state]
    expected = torch.cat([part for tokens in states for part in (tokens[:, 0], tokens[:, 1:].mean(1))], 1)
    np.testing.assert_allclose(copy.onnx_inputs(pictures[:4])["embedding"], expected, atol=5e-4)
