"""Runs the real program in one folder, on made-up data."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]
MIMETRY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release/mimetry"


class Workshop:
    fixtures = ROOT / "tests/fixtures/onnx"

    def __init__(self, folder):
        self.folder = folder

    def run(self, arguments):
        done = subprocess.run(
            [MIMETRY, *shlex.split(arguments)], check=False, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def audit(self, out, arguments):
        self.run(f"audit {arguments} --out {out}")
        return json.loads((self.folder / out / "report.json").read_text())


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """With `rows.csv`, whose names are hostile, `bands.npz`, and a model of each."""
    workshop, rng = Workshop(tmp_path_factory.mktemp("reports")), np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "<script>alert(1)</script>": rng.integers(7_000_000, 7_000_900, 1600),
            "=1+1": np.where(rng.random(1600) < 0.1, np.nan, rng.integers(0, 30, 1600) / 10),
            "label": rng.choice(["private-a", "private-b", "private-c"], 1600),
            "a|b " + "long" * 30: rng.integers(0, 20, 1600) / 10,
        }
    )
    total = (
        (rows.iloc[:, 0] - 7e6) / 300
        + rows["=1+1"].fillna(1)
        + (rows["label"] == "private-a")
        + rows.iloc[:, 3]
    )
    rows["class"] = pd.cut(
        total, [-1, 3.5, 5, 99], labels=["<img src=http://localhost:9/x>", "=2+2", "@b|[c](d)"]
    )
    rows.to_csv(workshop.folder / "rows.csv", index=False)
    workshop.run(
        "train --data rows.csv --label class --arch mlp:16 --set fit.rate=0.01 --out rows.safetensors"
    )

    labels = np.arange(300) % 3
    images = rng.integers(0, 150, (300, 12, 12)) + 100 * (
        np.arange(12)[None, :, None] // 4 == labels[:, None, None]
    )
    np.savez(workshop.folder / "bands.npz", x=images.astype(np.uint8), y=labels)
    workshop.run("train --data bands.npz --arch mlp:16 --out bands.safetensors")
    return workshop


@pytest.fixture(scope="session")
def table_report(workshop):
    return workshop.audit(
        "table",
        "--target rows.safetensors --data rows.csv --label class --method counterfactual,random --answers scores"
        " --copy linear --seeds 3 --sweep budget=60,120 --sweep knowledge=rows,ranges --price 0.01"
        " --defence noise:0.5 --defence round:1 --defence 'one-sided:<img src=http://localhost:9/x>'",
    )
