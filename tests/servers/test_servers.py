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
    def run(target, flags=""):
        out = tmp_path_factory.mktemp("run")
        mimetry(f"audit --target {target} {DATA} --budget 200 --seeds 2 --copy trees {flags} --out {out}")
        report = json.loads((out / "report.json").read_text())
        for trial in report["trials"]:
            del trial["seconds"]
        return report

    return run


def assert_same_result(remote, local):
    traffic = remote["traffic"]
    assert (traffic["budget"], traffic["scoring"], traffic["retries"]) == (800, 1000, 0)
    assert local["trials"][0]["fidelity"] > local["floor"] + 0.1
    # Asked for labels, these servers give no scores to show where the boundary is.
    trials = [trial | {"fidelity_near_boundary": None} for trial in local["trials"]]
    assert remote | {"traffic": None} == local | {"trials": trials}


@pytest.mark.parametrize("name", ["declared", "bare/versions/v1/infer"])
def test_an_audit_of_mlserver_is_that_of_the_file(mlserver, audit, name):
    assert_same_result(audit(f"{mlserver}/{name}"), audit("model.onnx", "--method active,random"))


def test_an_audit_of_mlflow_is_that_of_the_file(mlflow, audit):
    assert_same_result(audit(mlflow, "--protocol mlflow"), audit("model.onnx", "--method active,random"))


def test_mlserver_hands_over_scores_that_it_does_not_list(mlserver, mimetry, audit):
    printed = mimetry(f"probe --target {mlserver}/declared {DATA}")
    assert 'asks for the output "predict_proba"' in printed and '"<=50K", ">50K"' in printed
    flags = "--answers scores --method random"
    remote, local = audit(f"{mlserver}/declared", flags), audit("model.onnx", flags)
    # The file's scores have 32 bits.
    for ours, theirs in zip(remote["trials"], local["trials"], strict=True):
        assert ours["fidelity"] == pytest.approx(theirs["fidelity"], abs=0.005)


@pytest.mark.parametrize("server", ["mlserver", "mlflow"])
def test_a_row_with_an_unseen_level_is_isolated(request, server, mimetry, folder, rows, model):
    target = request.getfixturevalue(server) + ("/declared" if server == "mlserver" else " --protocol mlflow")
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
