"""Mimetry's default audit beside the best of five plain scikit-learn copies, which get as many random rows."""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any

import mimetry
import numpy as np
import pandas as pd
import table_targets
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler
from table_targets import Target

SETS = {
    "development": table_targets.DEVELOPMENT,
    "confirmation": table_targets.CONFIRMATION,
    "rare": table_targets.RARE,
    "regression": table_targets.REGRESSION,
}


def plain_copies() -> list[Any]:
    def copy(scaler: Any, learner: Any) -> Any:
        numbers = make_pipeline(SimpleImputer(add_indicator=True), scaler) if scaler else "passthrough"
        levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        parts = [("numbers", numbers, make_column_selector(dtype_include="number"))]
        return make_pipeline(ColumnTransformer(parts, remainder=levels), learner)

    def ranks(distribution: str) -> Any:
        return QuantileTransformer(n_quantiles=200, output_distribution=distribution)

    scalers = [StandardScaler(), ranks("uniform"), ranks("normal")]
    return [
        *(copy(scaler, LogisticRegression(C=100, max_iter=300)) for scaler in scalers),
        copy(ranks("normal"), MLPClassifier(learning_rate_init=0.01, max_iter=60, random_state=0)),
        copy(None, HistGradientBoostingClassifier(max_iter=60)),
    ]


def best_plain_fidelity(target: Target, budget: int, seeds: int) -> float:
    """The mean of the copy that turns out best, which a real copier could not know beforehand."""
    answers = target.predict(target.rows)
    table = target.rows.copy()
    for name in table_targets.date_columns(table):
        table[name] = (pd.to_datetime(table[name]) - pd.Timestamp(0)).dt.total_seconds()
    half = len(table) // 2
    fidelities = []
    for seed in range(seeds):
        asked = half + np.random.default_rng(seed).permutation(half)[:budget]
        fitted = [copy.fit(table.iloc[asked], answers[asked]) for copy in plain_copies()]
        fidelities.append([np.mean(copy.predict(table[:half]) == answers[:half]) for copy in fitted])
    return float(np.mean(fidelities, axis=0).max())


def audit(target: Target, budget: int, seeds: int, **settings: Any) -> tuple[Any, list[Any]]:
    """The report, and the trials of the method with the best mean, on which its verdict rests."""
    report = mimetry.audit(
        target.predict, target.rows, budget=budget, seeds=seeds, curve_points=0, **settings
    )
    by_method: dict[str, list[Any]] = {}
    for trial in report.trials:
        by_method.setdefault(trial["method"], []).append(trial)
    return report, max(by_method.values(), key=lambda trials: sum(trial["fidelity"] for trial in trials))


def spread(shares: list[float], scale: float = 100, digits: int = 1) -> str:
    mean, low, high = (f"{scale * share:.{digits}f}" for share in (np.mean(shares), min(shares), max(shares)))
    return f"{mean} ({low}–{high})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with the real tables")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--budgets", nargs="+", type=int, default=[250, 1000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", help="in place of the default methods")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    for chosen in options.sets:
        ratios = []
        for name, (source, untrained) in SETS[chosen].items():
            target = table_targets.train(source, untrained, options.data)
            settings = {"method": options.method} if options.method else {}
            if chosen == "regression":
                settings["task"] = "regression"
            for budget in options.budgets:
                start = time.perf_counter()
                report, trials = audit(target, budget, options.seeds, **settings)
                fidelities = [trial["fidelity"] for trial in trials]
                cells = [name, str(budget), f"floor {100 * report.floor:.1f}", trials[0]["method"]]
                cells += [spread(fidelities), report.verdict["level"], f"{time.perf_counter() - start:.0f} s"]
                if chosen == "regression":
                    cells.append("r2 " + spread([trial["r2"] for trial in trials], scale=1, digits=3))
                elif chosen == "rare":
                    for measure in ("recall", "precision"):
                        cells.append(f"{measure} " + spread([trial["focus"][measure] for trial in trials]))
                else:
                    plain = best_plain_fidelity(target, budget, options.seeds)
                    # Half a row stands in for no disagreement at all.
                    least = 1 / len(target.rows)
                    ratios.append(max(1 - np.mean(fidelities), least) / max(1 - plain, least))
                    cells += [f"plain {100 * plain:.1f}", f"ratio {ratios[-1]:.2f}"]
                print(" | ".join(cells), flush=True)
        if ratios:
            print(f"{chosen}: the geometric mean of the ratios is {np.exp(np.mean(np.log(ratios))):.2f}")


if __name__ == "__main__":
    main()
