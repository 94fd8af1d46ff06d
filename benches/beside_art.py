"""Mimetry and ART copy the same two targets from the same number of labels, and are scored on the same inputs."""

import argparse
import gzip
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mimetry
import numpy as np
import pandas as pd
import torch
from art.attacks.extraction import CopycatCNN, KnockoffNets
from art.estimators.classification import PyTorchClassifier, SklearnClassifier
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from torch import nn

ASSETS = Path(__file__).resolve().parents[1] / "assets"
Predict = Callable[[Any], Any]


def wrapped(network: nn.Module, inputs: Any, classes: int) -> PyTorchClassifier:
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    return PyTorchClassifier(
        network, nn.CrossEntropyLoss(), inputs.shape[1:], classes, optimiser, device_type="cpu"
    )


def lenet() -> nn.Module:
    """As Mimetry's `lenet`."""
    blocks = [
        [nn.Conv2d(a, b, 5, padding=2), nn.BatchNorm2d(b), nn.ReLU(), nn.MaxPool2d(2)]
        for a, b in [(1, 16), (16, 32)]
    ]
    return nn.Sequential(*blocks[0], *blocks[1], nn.Flatten(), nn.Linear(32 * 7 * 7, 10))


def by_art(
    attack: Any, target: Any, network: Callable[[], nn.Module], pool: Any, budget: int, epochs: int
) -> Callable[[int], Predict]:
    def run(seed: int) -> Predict:
        np.random.seed(seed)
        torch.manual_seed(seed)
        thief = wrapped(network(), pool, target.nb_classes)
        copy = attack(
            target, batch_size_fit=32, batch_size_query=500, nb_epochs=epochs, nb_stolen=budget
        ).extract(pool, thieved_classifier=thief)
        return lambda inputs: copy.predict(inputs).argmax(axis=1)

    return run


def by_mimetry(target: Any, data: Any, **settings: Any) -> Callable[[int], Predict]:
    def run(seed: int) -> Predict:
        # Mimetry numbers its seeds from 0, so each run does only the last of them.
        report: mimetry.Report = mimetry.audit(
            target, data, seeds=seed + 1, trial=seed, curve_points=0, **settings
        )
        return report.copies[0].predict

    return run


def compare(
    title: str, answers: Any, seeds: int, entrants: dict[str, tuple[Callable[[int], Predict], Any]]
) -> None:
    print(f"\n{title}; the floor is {100 * np.bincount(answers).max() / len(answers):.1f}")
    for name, (run, scoring) in entrants.items():
        fidelities, seconds = [], []
        for seed in range(seeds):
            start = time.perf_counter()
            predict = run(seed)
            fidelities.append(100 * np.mean(predict(scoring) == answers))
            seconds.append(time.perf_counter() - start)
        spread = f"{min(fidelities):.1f}-{max(fidelities):.1f}"
        print(f"{name:32} {np.mean(fidelities):.1f} ({spread})  {np.mean(seconds):.1f} s", flush=True)


def table(budget: int, seeds: int) -> None:
    training, test = (pd.read_csv(ASSETS / f"adult/{part}.csv.gz") for part in ["train", "test"])
    truth, test = training.pop("income") == ">50K", test.drop(columns="income")
    numbers = list(training.select_dtypes("number"))
    one_hot = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    encoder = ColumnTransformer([("numbers", MinMaxScaler(), numbers)], remainder=one_hot).fit(training)

    def encoded(rows: Any) -> Any:
        return encoder.transform(rows).astype(np.float32)

    forest = RandomForestClassifier(25, max_depth=9, random_state=0).fit(encoded(training), truth.astype(int))
    given, scoring = test[: len(test) // 2], test[len(test) // 2 :]
    pool = encoded(given)

    def network() -> nn.Module:
        return nn.Sequential(
            nn.Linear(pool.shape[1], 75), nn.ReLU(), nn.Linear(75, 50), nn.ReLU(), nn.Linear(50, 2)
        )

    def ours(method: str) -> tuple[Callable[[int], Predict], Any]:
        return by_mimetry(
            lambda rows: forest.predict(encoded(rows)), given, method=method, budget=budget
        ), scoring

    theirs = {
        f"ART {attack.__name__}": (
            by_art(attack, SklearnClassifier(forest), network, pool, budget, 100),
            encoded(scoring),
        )
        for attack in [CopycatCNN, KnockoffNets]
    }
    entrants = {"active, the default": ours("active"), "random": ours("random"), **theirs}
    compare(f"A random forest on Adult, {budget} queries", forest.predict(encoded(scoring)), seeds, entrants)


def idx(folder: Path, name: str) -> Any:
    raw = gzip.decompress(next(folder.glob(f"{name}*.gz")).read_bytes())
    if "labels" in name:
        return np.frombuffer(raw, np.uint8, offset=8).astype(np.int64)
    return np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 1, 28, 28).astype(np.float32) / 255


def images(data: Path, proxy: Path, budget: int, seeds: int) -> None:
    torch.manual_seed(0)
    np.random.seed(0)
    training, scoring, pool = idx(data, "train-images"), idx(data, "t10k-images"), idx(proxy, "train-images")
    target = wrapped(lenet(), training, 10)
    target.fit(training, np.eye(10)[idx(data, "train-labels")], batch_size=64, nb_epochs=2)

    def ours(**settings: Any) -> tuple[Callable[[int], Predict], Any]:
        return by_mimetry(target.model, scoring[:100], budget=budget, **settings), scoring

    entrants = {
        "collage, the default": ours(method="collage"),
        "collage with a LeNet copy": ours(method="collage", copy="lenet"),
        "knockoff with ART's proxy": ours(method="knockoff", copy="lenet", proxy=pool),
    }
    for attack in [CopycatCNN, KnockoffNets]:
        entrants[f"ART {attack.__name__}"] = by_art(attack, target, lenet, pool, budget, 30), scoring
    compare(f"A LeNet, {budget} queries", target.predict(scoring).argmax(axis=1), seeds, entrants)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="MNIST's gzipped IDX files, for the image target"
    )
    parser.add_argument(
        "--proxy", type=Path, required=True, help="Fashion-MNIST's, for ART and knockoff to ask about"
    )
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    table(1000, arguments.seeds)
    images(arguments.data, arguments.proxy, 5000, arguments.seeds)
