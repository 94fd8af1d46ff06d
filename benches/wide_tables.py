"""The time and peak memory of a default audit of a wide table, whose target is a linear model in an ONNX file."""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression


def write_table_and_target(folder: Path, rows: int, columns: int, classes: int) -> None:
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, columns)).round(3).astype(np.float32)
    weights = random.normal(size=(columns, classes)) * random.exponential(size=(columns, 1)) ** 2
    model = LogisticRegression(C=0.05).fit(values, (values @ weights).argmax(1))
    pd.DataFrame(values).add_prefix("x").to_csv(folder / "rows.csv", index=False)
    (folder / "target.onnx").write_bytes(
        to_onnx(model, values[:1], options={"zipmap": False}).SerializeToString()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mimetry", default="target/release/mimetry")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--columns", type=int, default=200)
    parser.add_argument("--classes", type=int, default=20)
    options, audit_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_table_and_target(folder, options.rows, options.columns, options.classes)
        files = ["--target", folder / "target.onnx", "--data", folder / "rows.csv", "--out", folder / "run"]
        start = time.perf_counter()
        subprocess.run(
            [options.mimetry, "audit", *map(str, files), *audit_flags], check=True, stdout=subprocess.DEVNULL
        )
        seconds = time.perf_counter() - start
        report = json.loads((folder / "run/report.json").read_text())
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    print(f"{seconds:.0f} s, {megabytes:.0f} MB, floor {100 * report['floor']:.1f}")
    for summary in report["summaries"]:
        trials = [trial for trial in report["trials"] if trial["method"] == summary["method"]]
        own_seconds = np.mean([trial["seconds"] for trial in trials])
        print(f"{summary['method']}: {100 * summary['fidelity']['mean']:.1f}, in {own_seconds:.0f} s a seed")


if __name__ == "__main__":
    main()
