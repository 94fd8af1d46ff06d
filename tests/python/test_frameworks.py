"""Models and image sets as their makers' libraries give them."""

import io
import os
import subprocess

import mimetry
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

os.environ["KERAS_BACKEND"] = "torch"

RNG = np.random.default_rng(0)
# The class of a picture is its brightest channel.
CLASSES = RNG.integers(0, 3, 300)
PICTURES = (RNG.integers(0, 150, (300, 8, 6, 3)) + 100 * np.eye(3)[CLASSES][:, None, None]).astype(np.uint8)
POINTS = RNG.normal(size=(300, 4)).round(3).astype(np.float32)
SMALL = {"method": "random", "budget": 50, "seeds": 1, "copy": "mlp:8"}


def predict(*arguments):
    ran = subprocess.run(
        ["mimetry", "predict", *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, ran.stderr
    return pd.read_csv(io.StringIO(ran.stdout))


def brightest_channel(rescales):
    """A Keras model whose answer depends on the scale: it gives class 0 for pixels that are far too dark or bright."""
    import keras

    layers = keras.layers
    pool = [layers.GlobalAveragePooling2D(), layers.Dense(3, "tanh"), layers.Softmax()]
    model = keras.Sequential(
        [keras.Input((8, 6, 3)), *([layers.Rescaling(1 / 255)] if rescales else []), *pool]
    )
    pool[1].set_weights([20 * np.eye(3), np.array([-9.9, -10, -10])])
    return model


def save_as_hugging_face(path, pictures, labels):
    def png(picture):
        file = io.BytesIO()
        Image.fromarray(picture).save(file, "PNG")
        return {"bytes": file.getvalue(), "path": None}

    path.parent.mkdir(exist_ok=True)
    pd.DataFrame({"img": [png(picture) for picture in pictures], "label": labels}).to_parquet(path)


@pytest.mark.parametrize("rescales", [False, True])
def test_keras_gets_its_pictures_channels_last_and_at_its_own_scale(tmp_path, rescales):
    model = brightest_channel(rescales)
    own = PICTURES if rescales else PICTURES / 255
    assert mimetry.audit(model, own, label=CLASSES, **SMALL).target_accuracy == 1
    save_as_hugging_face(tmp_path / "set" / "test-00000-of-00002.parquet", PICTURES[:100], CLASSES[:100])
    save_as_hugging_face(tmp_path / "set" / "test-00001-of-00002.parquet", PICTURES[100:], CLASSES[100:])
    save_as_hugging_face(tmp_path / "set" / "train-00000-of-00001.parquet", PICTURES[:5], CLASSES[:5])
    report = mimetry.audit(model, tmp_path / "set", **SMALL)
    assert (report.scoring_queries, report.target_accuracy) == (300, 1)


def test_a_wrong_scale_or_channel_order_stops_the_audit_until_it_is_given(tmp_path):
    model = brightest_channel(rescales=False)
    with pytest.raises(ValueError, match="scaling of pixels .pixel_max="):
        mimetry.audit(model, PICTURES, label=CLASSES, out=tmp_path, **SMALL)
    assert (
        mimetry.audit(model, PICTURES, label=CLASSES, out=tmp_path, pixel_max=1, **SMALL).target_accuracy == 1
    )
    backwards = PICTURES[..., ::-1] / 255
    with pytest.raises(ValueError, match="channel_order"):
        mimetry.audit(model, backwards, label=CLASSES, **SMALL)
    assert mimetry.audit(model, backwards, label=CLASSES, channel_order="bgr", **SMALL).target_accuracy == 1


def test_pixels_finer_than_bytes_reach_the_model(tmp_path):
    faint = 0.5 + RNG.normal(size=(200, 4, 4)).astype(np.float32) / 10_000

    def model(batch):
        return (batch.mean(axis=(1, 2)) > 0.5) * 1

    assert mimetry.audit(model, faint, label=model(faint), **SMALL).target_accuracy > 0.99


def test_kmnists_pairs_of_archives_are_one_set(tmp_path):
    grey = PICTURES[..., 0]
    for part, rows in [("train", slice(10)), ("test", slice(None))]:
        np.savez(tmp_path / f"kmnist-{part}-imgs.npz", grey[rows])
        np.savez(tmp_path / f"kmnist-{part}-labels.npz", (CLASSES[rows] == 0).astype(np.uint8))
    report = mimetry.audit(lambda batch: (batch.mean(axis=(1, 2, 3)) > 0.5) * 1, tmp_path, **SMALL)
    assert (report.scoring_queries, report.target_accuracy) == (300, 1)


class Wrapped(torch.nn.Module):
    def __init__(self, wrap):
        super().__init__()
        torch.manual_seed(0)
        self.linear, self.wrap = torch.nn.Linear(4, 3), wrap

    def forward(self, rows):
        return self.wrap(self.linear(rows), rows)


@pytest.mark.parametrize(
    ("wrap", "told"),
    [
        (lambda logits, hidden: (logits, hidden), {}),
        (lambda logits, hidden: (logits.sum(), logits), {}),
        (lambda logits, hidden: (hidden, logits), {"score_output": 1}),
        (lambda logits, hidden: {"features": hidden, "logits": logits}, {}),
        (lambda logits, hidden: {"out": logits}, {}),
        (lambda logits, hidden: {"aux": hidden, "out": logits}, {"score_output": "out"}),
        (lambda logits, hidden: logits[:, :, None, None], {}),
    ],
)
def test_the_scores_are_found_among_what_a_module_returns(wrap, told):
    module = Wrapped(wrap)
    own = module.linear(torch.tensor(POINTS)).argmax(1)
    assert mimetry.audit(module, POINTS, label=own, **told, **SMALL).target_accuracy == 1


def test_a_dict_of_several_outputs_asks_which():
    with pytest.raises(ValueError, match="score_output="):
        mimetry.audit(Wrapped(lambda logits, hidden: {"a": hidden, "b": logits}), POINTS, **SMALL)


def test_a_hugging_face_classifier():
    from transformers import ResNetConfig, ResNetForImageClassification

    torch.manual_seed(0)
    config = ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1], layer_type="basic", num_labels=3)
    model = ResNetForImageClassification(config).eval()
    pictures = torch.tensor(PICTURES).permute(0, 3, 1, 2) / 255
    own = model(pictures).logits.argmax(1)
    assert mimetry.audit(model, pictures, label=own, answers="scores", **SMALL).target_accuracy == 1


@pytest.mark.parametrize("names", [[1, 2], ["no", "yes"], [False, True], [3, 5, 9]])
def test_catboost_as_an_object_and_as_onnx(rows, tmp_path, names):
    from catboost import CatBoostClassifier

    labels = np.array(names)[(rows["age"] - 18) * len(names) // 52]
    settings = {"iterations": 20, "verbose": False, "allow_writing_files": False, "thread_count": 1}
    model = CatBoostClassifier(cat_features=["job"], **settings).fit(rows, labels)
    report = mimetry.audit(
        model, rows[["job", "debt", "age"]], label=model.predict(rows), answers="scores", **SMALL
    )
    assert report.target_accuracy == 1

    if names == [False, True]:
        # CatBoost cannot export these.
        return
    numbers = rows[["age", "debt"]]
    model = CatBoostClassifier(**settings).fit(numbers, labels)
    model.save_model(tmp_path / "m.onnx", format="onnx")
    numbers.to_csv(tmp_path / "rows.csv", index=False)
    answers = predict("--target", tmp_path / "m.onnx", "--data", tmp_path / "rows.csv")
    assert (answers["label"] == np.ravel(model.predict(numbers))).all()
    assert np.allclose(answers.filter(like="p_"), model.predict_proba(numbers), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_margins_give_the_models_own_probabilities_or_none(tmp_path, classes):
    labels = (POINTS @ np.random.default_rng(1).normal(size=(4, classes))).argmax(1)
    pd.DataFrame(POINTS, columns=list("abcd")).to_csv(tmp_path / "rows.csv", index=False)
    logistic = LogisticRegression(C=0.1)
    for model in (logistic, OneVsRestClassifier(logistic), SVC(decision_function_shape="ovo")):
        model.fit(POINTS, labels)
        options = {"zipmap": classes < 4} if isinstance(model, SVC) else {"raw_scores": True}
        (tmp_path / "m.onnx").write_bytes(to_onnx(model, POINTS[:1], options=options).SerializeToString())
        answers = predict("--target", tmp_path / "m.onnx", "--data", tmp_path / "rows.csv")
        scores = answers.filter(like="p_").to_numpy()
        assert (answers["label"] == model.predict(POINTS)).all()
        if not isinstance(model, SVC):
            assert np.allclose(scores, model.predict_proba(POINTS), atol=1e-4), model
        elif classes > 2:
            assert scores.shape[1] == 0


def test_a_half_precision_file_in_bgr_and_its_copy_take_the_same_tensor(tmp_path):
    module = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Softmax(1))
    bgr = torch.tensor(PICTURES[..., ::-1] / 255).permute(0, 3, 1, 2).half()
    path = tmp_path / "m.onnx"
    torch.onnx.export(module, (bgr[:2],), path, input_names=["x"], dynamic_axes={"x": {0: "n"}}, dynamo=False)
    report = mimetry.audit(
        path, PICTURES, label=2 - CLASSES, channel_order="bgr", budget=500, method="collage", copy="mlp:8"
    )
    assert report.target_accuracy == 1
    copy = report.copies[0]
    labels = onnxruntime.InferenceSession(copy.onnx_path).run(["label"], {"x": bgr.numpy()})[0]
    assert (labels == copy.predict(PICTURES)).mean() > 0.99 and (labels == 2 - CLASSES).mean() > 0.9


def test_a_row_on_which_dice_raises_has_no_explanation(loans, rows, pipeline, quick):
    import dice_ml

    # DiCE has never seen a pilot.
    known = loans[loans["job"] != "pilot"]
    data = dice_ml.Data(dataframe=known, continuous_features=["age", "debt"], outcome_name="decision")
    dice = dice_ml.Dice(data, dice_ml.Model(pipeline, backend="sklearn"), method="random")
    report = mimetry.audit(
        pipeline, rows, explainer=dice, **quick | {"method": "counterfactual", "budget": 15}
    )
    explanations = report.trials[0]["explanations"]
    assert explanations["unexplained"] > 0 and explanations["counterfactuals"] > 5
