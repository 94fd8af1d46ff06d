"""Runs Mimetry's explainers and dice-ml's on one network and the same rows, and prints how they compare."""

import argparse
import contextlib
import io
import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dice_ml
import numpy as np
import pandas as pd
import torch
from raiutils.exceptions import UserConfigValidationException
from safetensors import safe_open

ROOT = Path(__file__).resolve().parent.parent
TRAINING, HELD_OUT, LABEL = ROOT / "assets/adult/train.csv.gz", ROOT / "assets/adult/test.csv.gz", "income"
# Mimetry is timed on this many, so that starting up, which its time includes, counts for little.
TIMED_ROWS = 1000


class Network:
    """A model from `mimetry train`, as both of dice-ml's back ends take it."""

    def __init__(self, path: Path) -> None:
        with safe_open(path, "np") as file:
            description = json.loads(file.metadata()["mimetry"])
            layers = enumerate(description["networks"][0])
            linear = [at for at, layer in layers if layer["layer"] == "linear"]
            self.layers = [
                [file.get_tensor(f"0.{at}.{role}") for role in ("weight", "bias")] for at in linear
            ]
        self.columns = description["input"]["table"]["columns"]
        self.numbers = [column["name"] for column in self.columns if column["type"] == "numeric"]

    def predict_proba(self, rows: Any) -> Any:
        def encoded(column: dict[str, Any]) -> Any:
            cells = rows[column["name"]].to_numpy()[:, None]
            if column["type"] == "numeric":
                return (cells.astype(float) - column["min"]) / (column["max"] - column["min"])
            return cells.astype(str) == np.array(column["levels"])

        values = np.hstack([encoded(column) for column in self.columns])
        for at, (weight, bias) in enumerate(self.layers):
            values = (np.maximum(values, 0) if at else values) @ weight.T + bias
        second = 1 / (1 + np.exp(-values))
        return np.hstack([1 - second, second])

    def predict(self, rows: Any) -> Any:
        return self.predict_proba(rows).argmax(axis=1)

    def in_pytorch(self) -> Any:
        """dice-ml puts the numbers first."""
        is_level = [each["type"] != "numeric" for each in self.columns for _ in each.get("levels", [0])]
        modules = []
        for at, (weight, bias) in enumerate(self.layers):
            linear = torch.nn.Linear(*weight.T.shape)
            linear.weight.data = torch.tensor(
                weight if at else weight[:, np.argsort(is_level, kind="stable")]
            )
            linear.bias.data = torch.tensor(bias)
            modules += [linear, torch.nn.ReLU()]
        return torch.nn.Sequential(*modules[:-1], torch.nn.Sigmoid())


class Found(NamedTuple):
    # Indexed by the position of the row that each explains.
    counterfactuals: Any
    seconds_a_row: float


def ours(program: Path, target: Path, method: str, rows: Any) -> Found:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    rows.to_csv(target.with_suffix(".csv"), index=False)
    places = ["--target", target, "--data", TRAINING, "--rows", target.with_suffix(".csv")]
    command = [program, "explain", *places, "--explainer", method, "--threads", "1"]
    start = cpu_seconds()
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout
    return Found(pd.read_csv(io.StringIO(output), index_col="row"), (cpu_seconds() - start) / len(rows))


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        yield


def theirs(network: Network, training: Any, method: str, rows: Any) -> Found:
    labelled = training.assign(**{LABEL: network.predict(training)})
    data = dice_ml.Data(dataframe=labelled, continuous_features=network.numbers, outcome_name=LABEL)
    if method == "gradient":
        model = dice_ml.Model(model=network.in_pytorch(), backend="PYT", func="ohe-min-max")
    else:
        model = dice_ml.Model(model=network, backend="sklearn")
    explainer, found = dice_ml.Dice(data, model, method=method), []
    start = time.process_time()
    for at in range(len(rows)):
        # It raises this for a row that gets none.
        with contextlib.suppress(UserConfigValidationException), silenced():
            given = explainer.generate_counterfactuals(rows[at : at + 1], 1).cf_examples_list[0]
            best = given.final_cfs_df if given.final_cfs_df_sparse is None else given.final_cfs_df_sparse
            found.append(best[:1].set_axis([at]))
    return Found(pd.concat(found), (time.process_time() - start) / len(rows))


def distances(found: Found, rows: Any, network: Network, training: Any) -> Any:
    """From each row to its counterfactual, if it has a valid one; measured as in Mimetry's reports."""
    after = found.counterfactuals.loc[found.counterfactuals.index < len(rows), rows.columns]
    before = rows.loc[after.index]
    deviations = (training[network.numbers] - training[network.numbers].median()).abs()
    units = deviations.median().where(deviations.median() > 0, deviations.mean())
    numbers = ((after[network.numbers].astype(float) - before[network.numbers]).abs() / units).sum(axis=1)
    levels = (after.astype(str) != before.astype(str)).drop(columns=network.numbers).sum(axis=1)
    return (numbers + levels)[network.predict(after) != network.predict(before)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "target/release/mimetry")
    parser.add_argument("--rows", type=int, default=40, help="how many both sides explain")
    parser.add_argument("--methods", nargs="+", default=["gradient", "random", "genetic", "kdtree"])
    given = parser.parse_args()
    training = pd.read_csv(TRAINING).drop(columns=LABEL)
    held_out = pd.read_csv(HELD_OUT).drop(columns=LABEL)[: max(TIMED_ROWS, given.rows)]
    rows = held_out[: given.rows]

    print(
        "| Explainer | CPU ms a row | Times as fast | Valid | Proximity where both are |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch) / "target.safetensors"
        command = [given.program, "train", "--data", TRAINING, "--label", LABEL, "--out", target]
        subprocess.run(list(map(str, command)), capture_output=True, check=True)
        network = Network(target)
        for method in given.methods:
            sides = ours(given.program, target, method, held_out), theirs(network, training, method, rows)
            measured = pd.concat([distances(side, rows, network, training) for side in sides], axis=1)
            cells = [
                f"`{method}`",
                " and ".join(f"{1000 * side.seconds_a_row:,.2f}" for side in sides),
                f"{sides[1].seconds_a_row / sides[0].seconds_a_row:,.0f}",
                " and ".join(map(str, measured.count())) + f" of {len(rows)}",
                " and ".join(f"{mean:.2f}" for mean in measured.dropna().mean()),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
