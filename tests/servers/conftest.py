"""Trains scikit-learn models, and serves them from real servers on loopback."""

import contextlib
import json
import os
import pickle
import shlex
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "target"
MIMETRY = Path(os.environ.get("CARGO_TARGET_DIR", TOOLS)) / "release/mimetry"
APPS = Path(__file__).parent / "apps"
LABEL = "income"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

SAVE_FOR_MLFLOW = """
import pickle, mlflow.sklearn, pandas as pd
from mlflow.models import infer_signature
model, rows = pickle.load(open("model.pkl", "rb")), pd.read_csv("rows.csv").drop(columns="income")
mlflow.sklearn.save_model(model, "mlflow", signature=infer_signature(rows, model.predict(rows)),
                          serialization_format="pickle", pip_requirements=[])
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command, folder, ready, environment=None):
    log = folder / f"{Path(command[0]).name}.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        for _ in range(1200):
            assert server.poll() is None, log.read_text()
            with contextlib.suppress(OSError):
                DIRECT.open(ready, timeout=5).close()
                break
            time.sleep(0.1)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="session")
def rows():
    return pd.read_csv(ROOT / "assets/adult/test.csv.gz", nrows=2000, keep_default_na=False)


@pytest.fixture(scope="session")
def model():
    """A tree, whose answers to whole numbers are the same in ONNX's 32 bits."""
    training = pd.read_csv(ROOT / "assets/adult/train.csv.gz", keep_default_na=False)
    features = training.drop(columns=LABEL)
    texts = list(features.select_dtypes(exclude="number"))
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), texts), remainder="passthrough")
    tree = DecisionTreeClassifier(max_depth=6, random_state=0)
    return make_pipeline(encoder, tree).fit(features, training[LABEL])


@pytest.fixture(scope="session")
def folder(tmp_path_factory, model, rows):
    folder = tmp_path_factory.mktemp("servers")
    rows.to_csv(folder / "rows.csv", index=False)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    example = rows.drop(columns=LABEL).head(1)
    types = {name: "float32" if kind.kind == "i" else object for name, kind in example.dtypes.items()}
    (folder / "model.onnx").write_bytes(to_onnx(model, example.astype(types)).SerializeToString())

    numbers = rows.select_dtypes("number")
    numbers.assign(**{LABEL: rows[LABEL]}).to_csv(folder / "numbers.csv", index=False)
    tree = DecisionTreeClassifier(max_depth=6, random_state=0).fit(numbers.to_numpy(), rows[LABEL])
    (folder / "numbers.pkl").write_bytes(pickle.dumps(tree))
    (folder / "numbers.onnx").write_bytes(to_onnx(tree, numbers.to_numpy(np.float32)).SerializeToString())
    write_bands(folder)
    return folder


def write_bands(folder):
    """Noisy images whose class is which of three bands is bright, and a model of them."""
    labels = np.arange(150) % 3
    images = np.random.default_rng(0).integers(0, 130, (150, 9, 9), np.uint8)
    images += (np.arange(9) // 3 == labels[:, None])[:, :, None] * np.uint8(120)
    np.savez(folder / "bands.npz", x=images, y=labels)
    pixels = images.reshape(150, -1).astype(np.float32) / 255
    exported = to_onnx(LogisticRegression().fit(pixels, labels), pixels, options={"zipmap": False})
    (folder / "bands.onnx").write_bytes(exported.SerializeToString())


@pytest.fixture(scope="session")
def mimetry(folder):
    def run(arguments, environment=None):
        done = subprocess.run(
            [MIMETRY, *shlex.split(arguments)],
            check=False,
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def mlserver(folder, rows):
    """The URL above two models: `declared` publishes its inputs, and `bare` does not."""
    port = free_port()
    inputs = [
        {"name": name, "datatype": "INT64" if kind.kind == "i" else "BYTES", "shape": [-1, 1]}
        for name, kind in rows.drop(columns=LABEL).dtypes.items()
    ]
    for name, published in [("declared", inputs), ("bare", [])]:
        (folder / "models" / name).mkdir(parents=True)
        settings = {
            "name": name,
            "implementation": "mlserver_sklearn.SKLearnModel",
            "parameters": {"uri": str(folder / "model.pkl"), "version": "v1"},
            "inputs": published,
        }
        (folder / "models" / name / "model-settings.json").write_text(json.dumps(settings))
    settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": free_port(),
        "metrics_endpoint": None,
        "parallel_workers": 0,
    }
    (folder / "models/settings.json").write_text(json.dumps(settings))
    url = f"http://127.0.0.1:{port}/v2/models"
    with running([TOOLS / "python-mlserver/bin/mlserver", "start", "models"], folder, f"{url}/bare/ready"):
        yield url


@pytest.fixture(scope="session")
def mlflow(folder):
    tools, port = TOOLS / "python-mlflow/bin", free_port()
    environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "MLFLOW_DISABLE_TELEMETRY": "true"}
    subprocess.run([tools / "python", "-c", SAVE_FOR_MLFLOW], cwd=folder, env=environment, check=True)
    serve = f"models serve --model-uri mlflow --env-manager local --host 127.0.0.1 --port {port}"
    url = f"http://127.0.0.1:{port}"
    with running([tools / "mlflow", *serve.split()], folder, f"{url}/ping", environment):
        yield url


@pytest.fixture(scope="session")
def kserve(folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with running([TOOLS / "python-kserve/bin/python", APPS / "kserve_app.py", str(port)], folder, url):
        yield url


@pytest.fixture(scope="session")
def torchserve(folder):
    tools, port = TOOLS / "python-frameworks/bin", free_port()
    environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "TEMP": str(folder)}
    (folder / "store").mkdir()
    archive = f"--model-name adult --version 1 --extra-files model.pkl --export-path store --handler {APPS}/torchserve_handler.py"
    subprocess.run([tools / "torch-model-archiver", *archive.split()], cwd=folder, check=True)
    settings = {
        "inference_address": f"http://127.0.0.1:{port}",
        "management_address": f"http://127.0.0.1:{free_port()}",
        "metrics_address": f"http://127.0.0.1:{free_port()}",
        "grpc_inference_port": free_port(),
        "grpc_management_port": free_port(),
        "default_workers_per_model": 1,
        "disable_system_metrics": "true",
    }
    (folder / "config.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    start = "--start --foreground --ncs --model-store store --models adult.mar --ts-config config.properties"
    command = [tools / "torchserve", *start.split(), "--disable-token-auth"]
    with running(command, folder, f"http://127.0.0.1:{port}/ping", environment):
        yield f"http://127.0.0.1:{port}/predictions/adult"


@pytest.fixture(scope="session")
def uploads_environment(folder):
    """Puts the app that BentoML and FastAPI share in the folder, and gives the environment that it runs in."""
    shutil.copy(APPS / "uploads.py", folder)
    return os.environ | {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": str(folder / "bentoml")}


@pytest.fixture(scope="session")
def bentoml(folder, uploads_environment):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    serve = f"serve uploads:Models --host 127.0.0.1 --port {port}"
    command = [TOOLS / "python-bentoml/bin/bentoml", *serve.split()]
    with running(command, folder, f"{url}/readyz", uploads_environment):
        yield url


@pytest.fixture(scope="session")
def fastapi(folder, uploads_environment):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [TOOLS / "python-bentoml/bin/uvicorn", *f"uploads:app --host 127.0.0.1 --port {port}".split()]
    with running(command, folder, f"{url}/docs", uploads_environment):
        yield url


@pytest.fixture(scope="session")
def served(folder):
    """The host and port of `mimetry serve`."""
    port = free_port()
    command = [MIMETRY, *f"serve --target model.onnx --answers scores --port {port}".split()]
    with running(command, folder, f"http://127.0.0.1:{port}/v2"):
        yield f"127.0.0.1:{port}"
