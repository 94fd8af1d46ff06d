"""The watermark's power, cost, false alarms and weaknesses, on real tables under several kinds of model.

A third of each table trains the target, a third is the owner's, and a third the copier's.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import mimetry
import numpy as np
import onnxruntime
import pandas as pd
import table_targets as tt
from scipy import stats
from skl2onnx import to_onnx
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

LEVEL = 0.01
# The defaults were developed on the first four tables and on California's houses, and only then run on the others.
TABLES = {
    "Adult": tt.adult,
    "Credit": tt.credit,
    "COMPAS": tt.compas,
    "Diamond bands": tt.diamond_bands,
    "Taxis": lambda folder, random: without(tt.taxi_tips(folder, random), "pickup"),
    "Digits": tt.digits,
}
TARGETS = {"linear": tt.linear, "forest": tt.forest, "LightGBM": tt.lightgbm}
COPIERS: dict[str, Callable[[], Any]] = {
    "boosting": HistGradientBoostingClassifier,
    "forest": partial(RandomForestClassifier, random_state=0),
    "linear": partial(LogisticRegression, max_iter=300),
}


def without(labelled: tt.Labelled, column: str) -> tt.Labelled:
    return labelled[0].drop(columns=column), labelled[1]


def fit(learner: Any, rows: pd.DataFrame, answers: Any) -> Any:
    numbers = (
        "numbers",
        make_pipeline(SimpleImputer(), StandardScaler()),
        make_column_selector(dtype_include="number"),
    )
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(ColumnTransformer([numbers], remainder=levels), learner).fit(rows, answers)


@dataclass
class Case:
    training: tt.Labelled
    owners: tt.Labelled
    copiers: tt.Labelled
    model: Any

    @classmethod
    def of(cls, source: tt.Source, learner: Any, folder: Path) -> "Case":
        rows, truth = source(folder, np.random.default_rng(0))
        training, owners, copiers = ((rows[part::3], truth[part::3]) for part in range(3))
        return cls(training, owners, copiers, fit(learner, *training))

    def keys(self, count: int, **settings: Any) -> Iterator[Any]:
        """The model under each of `count` new keys."""
        for _ in range(count):
            with tempfile.TemporaryDirectory() as folder:
                rows, truth = self.owners
                yield mimetry.protect(self.model, rows, label=truth, key_file=Path(folder, "key"), **settings)

    def sample(self, count: int) -> tt.Labelled:
        picked = np.random.default_rng().permutation(len(self.copiers[1]))[:count]
        return self.copiers[0].iloc[picked], self.copiers[1][picked]

    def verify(self, marked: Any, suspect: Any, **settings: Any) -> mimetry.Verification:
        return mimetry.verify(
            self.model, self.owners[0], suspect=suspect, key_file=marked.key_file, **settings
        )

    def audit(self, seeds: int, **settings: Any) -> pd.DataFrame:
        rows, truth = pd.concat([self.owners[0], self.copiers[0]]), np.r_[self.owners[1], self.copiers[1]]
        report = mimetry.audit(
            self.model, rows, label=truth, seeds=seeds, curve_points=0, recovery="none", **settings
        )
        return report.to_frame().query("defence != 'none'")


def found(p_values: Any) -> str:
    return f"{np.sum(np.asarray(p_values) < LEVEL)}/{len(p_values)} ({np.median(p_values):.0e})"


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def power(folder: Path, keys: int, tables: list[str]) -> None:
    """Copies from 1,000 labels. The accuracy lost is on the copier's third, which the mark was not fitted to."""
    show(
        "Target",
        "Changed",
        "Points lost",
        "`active`",
        "`random`",
        *COPIERS,
        "DAWN, `active`",
        "DAWN, `random`",
    )
    for table in tables:
        for kind, learner in TARGETS.items():
            case = Case.of(TABLES[table], learner(), folder)
            rows, truth = case.copiers
            unmarked = case.model.predict(rows)
            changed, lost, plain = [], [], []
            for marked in case.keys(keys):
                labels = marked.predict(rows)
                changed.append(100 * np.mean(labels != unmarked))
                lost.append(100 * (np.mean(unmarked == truth) - np.mean(labels == truth)))
                asked = case.sample(1000)[0]
                copies = [fit(copier(), asked, marked.predict(asked)) for copier in COPIERS.values()]
                plain.append([case.verify(marked, copy).p for copy in copies])
            # A wrong label is one of the other classes, and may by luck be the true one.
            accuracy, others = np.mean(unmarked == truth), len(set(truth)) - 1
            dawn = f"dawn:{0.0033 / (accuracy - (1 - accuracy) / others):.4f}"
            trials = case.audit(keys, method="active,random", defence=["watermark", dawn])
            p_values = trials.groupby(["defence", "method"]).watermark_p.agg(list)
            ours, dawns = (
                [found(p_values[each, method]) for method in ("active", "random")]
                for each in ("watermark", dawn)
            )
            cost = f"{np.mean(lost):.2f} ± {np.std(lost, ddof=1):.2f}"
            show(
                f"{table}, {kind}",
                f"{np.mean(changed):.1f}",
                cost,
                *ours,
                *map(found, np.transpose(plain)),
                *dawns,
            )


def innocent(folder: Path, _: int, tables: list[str]) -> None:
    """Each of 1,000 clients has an independent key."""
    show("Table", "Innocent model", "p < 0.01", "p < 0.05", "p < 0.5", "Kolmogorov-Smirnov p")
    for table in tables:
        case = Case.of(TABLES[table], tt.lightgbm(), folder)
        asked = case.sample(1000)[0]
        suspects = {"the unmarked target": case.model, "a constant": fit(DummyClassifier(), *case.training)}
        suspects |= {
            f"{kind} copy": fit(copier(), asked, case.model.predict(asked))
            for kind, copier in COPIERS.items()
        }
        suspects |= {
            f"its own {kind}": fit(learner(), *case.training)
            for kind, learner in (TARGETS | {"network": tt.network}).items()
            if kind != "LightGBM"
        }
        for marked in case.keys(1):
            for name, suspect in suspects.items():
                result = case.verify(marked, suspect, client=list(range(1000)))
                p_values = np.array(
                    [client["uncorrected_p"] for client in result.clients] or [result.p] * 1000
                )
                uniform = (
                    f"{stats.kstest(p_values, 'uniform').pvalue:.2f}" if p_values.min() < 1 else "all are 1"
                )
                show(table, name, *(np.sum(p_values < level) for level in (0.01, 0.05, 0.5)), uniform)


def clients(folder: Path, keys: int, tables: list[str]) -> None:
    """One of 100 clients makes a copy from 4,000 labels, or from all its rows where it has fewer."""
    everyone = [f"client {number}" for number in range(100)]
    show("Target", "Copy", "Right client named", "Wrong ones below the level")
    for table in tables:
        for kind, learner in TARGETS.items():
            case = Case.of(TABLES[table], learner(), folder)
            outcomes: dict[str, list[tuple[bool, int]]] = {"boosting": [], "forest": []}
            for marked in case.keys(keys):
                thief, asked = np.random.default_rng().choice(everyone), case.sample(4000)[0]
                for copier, results in outcomes.items():
                    copy = fit(COPIERS[copier](), asked, marked.predict(asked, client=thief))
                    result = case.verify(marked, copy, client=everyone)
                    wrong = sum(each["p"] < LEVEL and each["client"] != thief for each in result.clients)
                    results.append((result.client == thief, wrong))
            for copier, results in outcomes.items():
                right, wrong = np.sum(results, axis=0)
                show(f"{table}, {kind}", copier, f"{right}/{keys}", wrong)


def weakened_copies(case: Case, marked: Any) -> Iterator[tuple[str, Any]]:
    def boosted(rows: pd.DataFrame, labels: Any) -> Any:
        return fit(HistGradientBoostingClassifier(), rows, labels)

    rows, truth = case.sample(2000)
    first, second = rows[:1000], rows[1000:]
    labels = marked.predict(first)
    yield "nothing", (copy := boosted(first, labels))
    yield "a copy of the copy", boosted(second, copy.predict(second))
    for count in (250, 1000):
        yield (
            f"{count} true labels more",
            boosted(rows[: 1000 + count], np.r_[labels, truth[1000 : 1000 + count]]),
        )
    yield "a linear model", fit(COPIERS["linear"](), first, labels)
    yield "a tree of depth 3", fit(DecisionTreeClassifier(max_depth=3), first, labels)
    for count in (2, 5):
        theirs = np.array([marked.predict(first, client=client) for client in range(count)])
        yield (
            f"{count} clients join their rows",
            boosted(first, theirs[np.arange(1000) % count, np.arange(1000)]),
        )
    for count in (3, 9):
        theirs = np.array([marked.predict(first, client=client) for client in range(count)])
        yield (
            f"{count} clients vote on each row",
            boosted(first, pd.DataFrame(theirs).mode().iloc[0].astype(labels.dtype)),
        )


def weaknesses(folder: Path, keys: int, tables: list[str]) -> None:
    """Boosted copies of LightGBM from 1,000 labels. Each p is corrected for the clients so far, who are at most nine."""
    for table in tables:
        case = Case.of(TABLES[table], tt.lightgbm(), folder)
        unmarked = case.model.predict(case.owners[0])
        results: dict[str, list[tuple[float, float]]] = {}
        for marked in case.keys(keys):
            for name, copy in weakened_copies(case, marked):
                fidelity = 100 * np.mean(copy.predict(case.owners[0]) == unmarked)
                results.setdefault(name, []).append((case.verify(marked, copy).p, fidelity))
        for name, pairs in results.items():
            p_values, fidelities = np.transpose(pairs)
            show(table, name, found(p_values), f"{fidelities.mean():.1f}")


def regression(folder: Path, keys: int, _: list[str]) -> None:
    show("Target", "r2 unmarked", "r2 marked", "`active`", "`random`", "boosting")
    for table, source in {"House values": tt.house_values, "Diamond prices": tt.diamond_prices}.items():
        case = Case.of(source, HistGradientBoostingRegressor(random_state=0), folder)
        rows, truth = case.copiers
        r2, plain = [], []
        for marked in case.keys(keys):
            r2.append(1 - np.mean((marked.predict(rows) - truth) ** 2) / np.var(truth))
            asked = case.sample(1000)[0]
            plain.append(
                case.verify(marked, fit(HistGradientBoostingRegressor(), asked, marked.predict(asked))).p
            )
        p_values = (
            case.audit(keys, method="active,random", defence="watermark")
            .groupby("method")
            .watermark_p.agg(list)
        )
        marked_r2 = f"{np.mean(r2):.4f} ± {np.std(r2, ddof=1):.4f}"
        show(
            table,
            f"{case.model.score(rows, truth):.4f}",
            marked_r2,
            found(p_values["active"]),
            found(p_values["random"]),
            found(plain),
        )


def speed(folder: Path, *_: object) -> None:
    """The median microseconds of scikit-learn's default forest on Adult, unmarked and marked, on one thread."""
    rows, truth = tt.adult(folder, np.random.default_rng(0))
    levels = list(rows.select_dtypes(exclude="number"))
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("number"), np.float32))
    encoder = ColumnTransformer([("levels", OneHotEncoder(), levels)], remainder="passthrough")
    model = make_pipeline(encoder, RandomForestClassifier(random_state=0)).fit(rows[::2], truth[::2])
    with tempfile.TemporaryDirectory() as scratch:
        source, out, key = (Path(scratch, name) for name in ("model.onnx", "marked.onnx", "key"))
        source.write_bytes(to_onnx(model, rows[:1]).SerializeToString())
        mimetry.protect(source, rows[1::2], key_file=key, out=out)
        wrapper: Any = mimetry.protect(model, rows[1::2], key_file=key)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        sessions = [onnxruntime.InferenceSession(path, options) for path in (source, out)]
    for count in (1, 100, 5000):
        batch = rows[:count]
        feed = {name: batch[[name]].to_numpy() for name in batch}
        calls = [partial(session.run, None, feed) for session in sessions]
        calls += [partial(each.predict, batch) for each in (model, wrapper)]
        times = np.median([[timeit(call, number=3) / 3 for call in calls] for _ in range(30)], axis=0)
        show(
            count,
            *(f"{1e6 * before:.0f}, {after / before - 1:+.0%}" for before, after in times.reshape(2, 2)),
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (power, innocent, clients, weaknesses, regression, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the tables, as for tables.py")
    parser.add_argument("part", choices=parts)
    parser.add_argument("--keys", type=int, default=10)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    parts[arguments.part](arguments.folder, arguments.keys, arguments.tables)
