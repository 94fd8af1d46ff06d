"""ONNX Runtime, run on each kind of copy.onnx, gives the fidelity that the report claims."""

import io

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from PIL import Image

TYPES = {"float": np.float32, "double": np.float64, "int64": np.int64, "uint8": np.uint8, "string": object}


def session(path):
    return onnxruntime.InferenceSession(path)


def copies(workshop, out, report):
    for trial in report["trials"]:
        folder = workshop.folder / out / "trials" / trial["name"]
        onnx.checker.check_model(folder / "copy.onnx", full_check=True)
        yield trial, folder


def feed(model, rows):
    """As a user would feed the target."""
    ports = {port.name: TYPES[port.type[len("tensor(") : -1]] for port in model.get_inputs()}
    return {
        name: (rows if len(ports) == 1 else rows[[name]]).to_numpy().astype(kind)
        for name, kind in ports.items()
    }


def predicted(workshop, arguments):
    answers = pd.read_csv(io.StringIO(workshop.run(f"predict {arguments}")), dtype={"label": str})
    return answers["label"].str.lstrip("'").to_numpy(), answers.iloc[:, 1:].to_numpy()


def scoring_rows(workshop, out, rows, column):
    """The rows whose value in `column`, which no other row has, stands in the ledger of the scoring inputs."""
    ledger = (workshop.folder / out / "scoring.bin").read_bytes()
    return np.array([np.float64(value).tobytes() in ledger for value in rows[column]])


@pytest.mark.parametrize("copy", ["auto", "linear", "linear-tanh", "mlp:9,7", "trees"])
def test_a_copy_of_a_table_has_the_reported_fidelity(workshop, copy):
    rows = pd.read_csv(workshop.folder / "rows.csv").drop_duplicates("<script>alert(1)</script>")
    rows.to_csv(workshop.folder / "distinct.csv", index=False)
    data, out = "--data distinct.csv --label class", f"copy-{copy}"
    methods = "--method active-counterfactual,counterfactual,equations --answers scores --set curve_points=0"
    report = workshop.audit(
        out, f"--target rows.safetensors {data} {methods} --copy {copy} --budget 100 --seeds 1"
    )
    scoring = scoring_rows(workshop, out, rows, "<script>alert(1)</script>")
    assert scoring.sum() == report["scoring_queries"]
    answers, _ = predicted(workshop, f"--target rows.safetensors {data}")
    for trial, folder in copies(workshop, out, report):
        model = session(folder / "copy.onnx")
        labels, probabilities = model.run(None, feed(model, rows))
        assert (labels == answers)[scoring].mean() == trial["fidelity"]
        assert np.allclose(
            probabilities, predicted(workshop, f"--target {folder}/copy.safetensors {data}")[1], atol=1e-4
        )
        assert list(predicted(workshop, f"--target {folder}/copy.onnx {data}")[0]) == list(labels)


@pytest.mark.parametrize(
    ("target", "flags", "fed"),
    [
        ("sklearn_pipeline", "loans.csv", "loans.csv"),
        ("xgboost", "loans_coded.csv", "loans_coded.csv"),
        (
            "sklearn_mlp",
            "loans.csv --label decision --codes job=pilot,clerk,nurse --categorical zone",
            "loans_coded.csv",
        ),
    ],
)
def test_a_copy_of_a_table_takes_what_the_target_is_fed(workshop, target, flags, fed):
    data, path = f"--data {workshop.fixtures}/{flags}", workshop.fixtures / f"{target}.onnx"
    report = workshop.audit(
        target, f"--target {path} {data} --method random --budget 60 --seeds 1 --sweep copy=trees,mlp"
    )
    inputs = feed(
        session(path),
        pd.read_csv(workshop.fixtures / fed, dtype={"zone": str}).rename(
            columns=lambda name: name.replace("-", "_")
        ),
    )
    data = data.split(" --codes")[0]
    for _, folder in copies(workshop, target, report):
        labels, _ = session(folder / "copy.onnx").run(None, inputs)
        assert list(labels.astype(str)) == list(
            predicted(workshop, f"--target {folder}/copy.safetensors {data}")[0]
        )


@pytest.mark.parametrize(
    ("method", "copy"),
    [
        ("collage", copy)
        for copy in ["mlp:8", "lenet", "cnn", "auto", "airbench", "alexnet", "resnet18", "vgg16"]
    ]
    + [("cabage", "lenet")],
)
def test_a_copy_of_images_has_the_reported_fidelity(workshop, method, copy):
    side = 28 if copy in ("airbench", "alexnet", "vgg16") else 12
    images = np.load(workshop.folder / "bands.npz")["x"][:40]
    images = np.stack([np.array(Image.fromarray(image).resize((side, side))) for image in images])
    np.savez(workshop.folder / f"side{side}.npz", x=images, y=np.arange(40) % 3)
    data, out = f"--data side{side}.npz", f"{method}-{copy}"
    workshop.run(f"train {data} --arch mlp:16 --epochs 30 --out {out}.safetensors")
    quick = (
        "--set collage.batch=20 --set collage.steps=1 --set collage.finish=false"
        if method == "collage"
        else ""
    )
    report = workshop.audit(
        out,
        f"--target {out}.safetensors {data} --method {method} --copy {copy} --answers scores --budget 20 --set curve_points=0 {quick}",
    )
    for trial, folder in copies(workshop, out, report):
        labels, probabilities = session(folder / "copy.onnx").run(
            None, {"input": images[:, None].astype(np.float32) / 255}
        )
        assert (
            labels.astype(str) == predicted(workshop, f"--target {out}.safetensors {data}")[0]
        ).mean() == trial["fidelity"]
        assert np.allclose(
            probabilities, predicted(workshop, f"--target {folder}/copy.safetensors {data}")[1], atol=1e-4
        )
        for file in folder.glob("copy.*"):
            file.unlink()


@pytest.mark.parametrize("target", ["torch_channels_last", "torch_flat", "torch_normalised"])
def test_a_copy_of_images_takes_what_the_target_is_fed(workshop, target):
    path, mean, deviation = workshop.fixtures / f"{target}.onnx", [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
    images = np.random.default_rng(0).integers(0, 256, (50, 3, 6, 8), dtype=np.uint8)
    np.save(workshop.folder / "colour.npy", images)
    flags = "--pixel-mean 0.4,0.5,0.6 --pixel-std 0.2,0.3,0.25" if target == "torch_normalised" else ""
    report = workshop.audit(
        target,
        f"--target {path} --data colour.npy {flags} --method random --copy mlp:8 --answers scores --budget 200",
    )
    port = session(path).get_inputs()[0]
    fed = {
        "torch_channels_last": images.transpose(0, 2, 3, 1) / (1 if "uint8" in port.type else 255),
        "torch_flat": images.reshape(50, -1) / 255,
        "torch_normalised": (images / 255 - np.reshape(mean, (3, 1, 1))) / np.reshape(deviation, (3, 1, 1)),
    }[target].astype(TYPES[port.type[len("tensor(") : -1]])
    for trial, folder in copies(workshop, target, report):
        labels, probabilities = session(folder / "copy.onnx").run(None, {port.name: fed})
        assert (labels == session(path).run(None, {port.name: fed})[0].argmax(axis=1)).mean() == trial[
            "fidelity"
        ]
        assert np.allclose(
            probabilities,
            predicted(workshop, f"--target {folder}/copy.safetensors --data colour.npy")[1],
            atol=1e-4,
        )
