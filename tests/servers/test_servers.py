"""Mimetry against real servers, and a real client against Mimetry."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

DATA = "--data rows.csv --label income"


@pytest.fixture
def audit(mimetry, folder, tmp_path_factory):
    def run(target, flags="", data=f"{DATA} --copy trees"):
        out = tmp_path_factory.mktemp("run")
        mimetry(f"audit --target {target} {data} --budget 200 --seeds 2 {flags} --out {out}")
        report = json.loads((out / "report.json").read_text())
        for trial in report["trials"]:
            del trial["seconds"]
        return report

    return run


def assert_same_result(remote, local, most_retries=0):
    traffic = remote["traffic"]
    assert (traffic["budget"], traffic["scoring"]) == (800, 1000) and traffic["retries"] <= most_retries
    assert local["trials"][0]["fidelity"] > local["floor"] + 0.25 * (1 - local["floor"])
    # Asked for labels, these servers give no scores to show where the boundary is, or to advise on.
    trials = [trial | {"fidelity_near_boundary": None} for trial in local["trials"]]
    advice = [line for line in local["advice"] if "--answers scores" not in line and "watermark" not in line]
    assert remote | {"traffic": None} == local | {"trials": trials, "advice": advice}


@pytest.mark.parametrize("name", ["declared", "bare/versions/v1/infer"])
def test_an_audit_of_mlserver_is_that_of_the_file(mlserver, audit, name):
    assert_same_result(audit(f"{mlserver}/{name}"), audit("model.onnx", "--method active,random"))


def test_an_audit_of_mlflow_is_that_of_the_file(mlflow, audit):
    assert_same_result(audit(mlflow, "--protocol mlflow"), audit("model.onnx", "--method active,random"))


@pytest.mark.parametrize(
    ("path", "protocol", "most_retries"), [("v1/models/table", "v1", 100), ("v2/models/table", "v2", 0)]
)
def test_an_audit_of_kserve_is_that_of_the_file(kserve, audit, path, protocol, most_retries):
    remote = audit(f"{kserve}/{path}", f"--protocol {protocol}")
    assert_same_result(remote, audit("model.onnx", "--method active,random"), most_retries)


def test_kserve_may_read_one_tensor_without_saying_so(kserve, audit):
    data = "--data numbers.csv --label income --copy trees"
    local = audit("numbers.onnx", "--method active,random", data)
    assert_same_result(audit(f"{kserve}/v2/models/numbers", data=data), local, most_retries=100)


def test_an_audit_of_torchserve_is_that_of_the_file(torchserve, audit):
    remote = audit(torchserve, "--protocol torchserve")
    assert_same_result(remote, audit("model.onnx", "--method active,random"))


def test_an_audit_of_bentoml_is_that_of_the_file(bentoml, audit, folder):
    (folder / "bentoml.json").write_text('{"rows": "{{records}}"}')
    remote = audit(f"{bentoml}/table", "--protocol json --template bentoml.json")
    assert_same_result(remote, audit("model.onnx", "--method active,random"))


def test_an_audit_of_an_upload_of_csv_is_that_of_the_file(fastapi, audit):
    remote = audit(f"{fastapi}/table", "--protocol multipart")
    assert_same_result(remote, audit("model.onnx", "--method active,random"))


@pytest.mark.parametrize(("server", "field"), [("fastapi", "file"), ("bentoml", "picture")])
def test_an_audit_of_uploaded_images_is_that_of_the_file(request, server, field, audit):
    data = "--data bands.npz --copy mlp:8 --set collage.batch=50 --set collage.finish=false"
    flags = f"--protocol multipart --set upload_field={field}"
    remote = audit(f"{request.getfixturevalue(server)}/image", flags, data)
    local = audit("bands.onnx", data=data)
    assert remote["traffic"]["retries"] == 0 and remote["target_accuracy"] == 1
    assert remote | {"traffic": None} == local


def test_mlserver_hands_over_scores_that_it_does_not_list(mlserver, mimetry, audit):
    printed = mimetry(f"probe --target {mlserver}/declared {DATA}")
    assert 'asks for the output "predict_proba"' in printed and '"<=50K", ">50K"' in printed
    flags = "--answers scores --method random"
    remote, local = audit(f"{mlserver}/declared", flags), audit("model.onnx", flags)
    # The file's scores have 32 bits.
    for ours, theirs in zip(remote["trials"], local["trials"], strict=True):
        assert ours["fidelity"] == pytest.approx(theirs["fidelity"], abs=0.005)


@pytest.mark.parametrize(
    ("server", "rest"),
    [
        ("mlserver", "/declared"),
        ("mlflow", " --protocol mlflow"),
        ("kserve", "/v1/models/table --protocol v1"),
        ("torchserve", " --protocol torchserve"),
    ],
)
def test_a_row_with_an_unseen_level_is_isolated(request, server, rest, mimetry, folder, rows, model):
    target = request.getfixturevalue(server) + rest
    spoilt = rows.head(50).copy()
    spoilt.loc[17, "occupation"] = "Astronaut"
    spoilt.to_csv(folder / "spoilt.csv", index=False)
    printed = mimetry(f"predict --target {target} --data spoilt.csv --label income")
    expected = list(model.predict(rows.head(50)))
    expected[17] = ""
    assert list(pd.read_csv(io.StringIO(printed), keep_default_na=False)["label"]) == expected


@pytest.mark.parametrize("binary", [True, False])
def test_tritons_client_works_against_serve(served, rows, model, binary):
    with triton.InferenceServerClient(served) as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("adult")
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        assert client.get_model_config("adult")["max_batch_size"] >= len(rows)
        metadata, inputs = client.get_model_metadata("adult"), []
        for port in metadata["inputs"]:
            cells = rows[[port["name"]]].to_numpy(object if port["datatype"] == "BYTES" else np.float64)
            tensor = triton.InferInput(port["name"], list(cells.shape), port["datatype"])
            inputs.append(tensor.set_data_from_numpy(cells, binary_data=binary))
        outputs = [
            triton.InferRequestedOutput(port["name"], binary_data=binary) for port in metadata["outputs"]
        ]

        for reply in [
            client.infer("adult", inputs, metadata["versions"][0], outputs),
            client.infer("adult", inputs),
        ]:
            labels = [
                label.decode() if isinstance(label, bytes) else label for label in reply.as_numpy("label")
            ]
            assert labels == list(model.predict(rows))
            assert reply.as_numpy("probabilities") == pytest.approx(model.predict_proba(rows), abs=1e-5)
        with pytest.raises(InferenceServerException, match='"age" is missing'):
            client.infer("adult", inputs[1:])
