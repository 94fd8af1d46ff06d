"""The targets of `tables.py`: real and generated tables with awkward columns, under many kinds of model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

MOST_ROWS = 16_000
Labelled = tuple[pd.DataFrame, Any]
Source = Callable[[Path, np.random.Generator], Labelled]


@dataclass
class Target:
    """A model that was trained on one half of a table, and the other half, which an audit gets."""

    predict: Callable[[pd.DataFrame], Any]
    rows: pd.DataFrame


def real(name: str, label: str, to_answer: Callable[[Any], Any] = np.asarray) -> Source:
    def read(folder: Path, random: np.random.Generator) -> Labelled:
        table = pd.read_csv(folder / f"{name}.csv").sample(frac=1, random_state=random).head(MOST_ROWS)
        texts = table.select_dtypes(exclude="number").columns
        table = table.fillna(dict.fromkeys(texts, "unknown")).reset_index(drop=True)
        return table.drop(columns=label), to_answer(table[label])

    return read


adult = real("adult", "income")
compas = real("compas", "two_year_recid")
credit = real("default_credit", "default_payment")
diamond_cuts = real("diamonds", "cut", lambda cuts: pd.factorize(cuts, sort=True)[0])
diamond_bands = real("diamonds", "price", lambda prices: np.asarray(pd.qcut(prices, 4, labels=False)))
diamond_prices = real("diamonds", "price")
dear_houses = real("housing", "median_house_value", lambda values: np.asarray(values > 200_000, int))
house_values = real("housing", "median_house_value")


def taxi_tips(folder: Path, random: np.random.Generator) -> Labelled:
    rides, tipped = real("taxis", "tip", lambda tips: np.asarray(tips > 2, int))(folder, random)
    return rides.drop(columns=["dropoff", "total", "payment"]), tipped


def digits(_: Path, random: np.random.Generator) -> Labelled:
    pixels, digit = load_digits(return_X_y=True)
    picked = random.integers(0, len(digit), 10_000)
    return numbered((pixels[picked] + random.normal(0, 3, (10_000, 64))).clip(0, 16)), digit[picked]


def numbered(values: Any) -> pd.DataFrame:
    return pd.DataFrame(values.round(3)).add_prefix("x")


def noisy_sign(values: Any, random: np.random.Generator) -> Any:
    values = np.asarray(values, float)
    return (values - np.median(values) + random.normal(0, 0.3 * values.std(), len(values)) > 0).astype(int)


def curved(normal: Any, random: np.random.Generator) -> Any:
    """A sum of the columns, with a product and a bend."""
    weights = random.normal(size=normal.shape[1])
    return normal @ weights + 1.5 * normal[:, 0] * normal[:, 1] + 1.5 * np.abs(normal[:, 2])


def with_sentinel(sentinel: float, share: float) -> Source:
    def make(_: Path, random: np.random.Generator) -> Labelled:
        normal = random.normal(size=(MOST_ROWS, 12))
        values = 40 + 8 * normal
        values[:, :4][random.random((MOST_ROWS, 4)) < share] = sentinel
        return numbered(values), noisy_sign(curved(normal, random), random)

    return make


def amounts(_: Path, random: np.random.Generator) -> Labelled:
    normal = random.normal(size=(MOST_ROWS, 20))
    return numbered(np.exp(6 + 1.8 * normal)), noisy_sign(normal @ random.normal(size=20), random)


def counts(_: Path, random: np.random.Generator) -> Labelled:
    values = random.negative_binomial(0.7, random.uniform(0.03, 0.4, 15), (MOST_ROWS, 15))
    return numbered(values), noisy_sign(curved(np.log1p(values) - 1, random), random)


def with_levels(levels: int, skew: float) -> Source:
    def make(_: Path, random: np.random.Generator) -> Labelled:
        shares = np.arange(1.0, levels + 1) ** -skew
        level = random.choice(levels, MOST_ROWS, p=shares / shares.sum())
        normal = random.normal(size=(MOST_ROWS, 4))
        table = numbered(normal).assign(seller=[f"seller {number}" for number in level])
        return table, noisy_sign(2 * random.normal(size=levels)[level] + normal @ [1, 0.6, 0.3, 0], random)

    return make


def orders(_: Path, random: np.random.Generator) -> Labelled:
    day = random.integers(0, 2500, MOST_ROWS)
    date = pd.Timestamp("2016-01-01") + pd.to_timedelta(day, "D")
    normal = random.normal(size=(MOST_ROWS, 3))
    risk = day / 700 + 1.5 * (date.weekday >= 5) + (date.month == 12) + normal[:, 0]
    return numbered(normal).assign(ordered=date.strftime("%Y-%m-%d")), noisy_sign(risk, random)


def sixty_columns(_: Path, random: np.random.Generator) -> Labelled:
    normal = random.normal(size=(MOST_ROWS, 60))
    weights = random.normal(size=(60, 6)) * random.exponential(size=(60, 1)) ** 2
    return numbered(normal), (normal @ weights + random.normal(0, 3, (MOST_ROWS, 6))).argmax(1)


def frauds(rows: int) -> Source:
    def make(_: Path, random: np.random.Generator) -> Labelled:
        normal = random.normal(size=(rows, 10))
        risk = normal[:, :4] @ [1.5, 1, 1, 0.5] + normal[:, 0] * normal[:, 4] + random.normal(0, 0.3, rows)
        return numbered(np.exp(4 + normal)), (risk > np.quantile(risk, 0.99)).astype(int)

    return make


def dearest_diamonds(folder: Path, random: np.random.Generator) -> Labelled:
    return real("diamonds", "price", lambda prices: np.asarray(prices > 16_000, int))(folder, random)


def date_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name in ("ordered", "pickup")]


def with_date_parts(table: pd.DataFrame) -> pd.DataFrame:
    for name in date_columns(table):
        time = pd.to_datetime(table[name]).dt
        day = time.year * 366 + time.dayofyear
        table = table.assign(**{name: day}, weekday=time.day_of_week, month=time.month, hour=time.hour)
    return table


def model(scaler: Any, last: Any, *, missing: float = np.nan, levels: Any = None) -> Any:
    """With no `scaler`, numbers pass as they are, missing ones too."""
    numbers = make_pipeline(SimpleImputer(missing_values=missing), scaler) if scaler else "passthrough"
    levels = levels or OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    parts = [("numbers", numbers, make_column_selector(dtype_include="number"))]
    return make_pipeline(
        FunctionTransformer(with_date_parts), ColumnTransformer(parts, remainder=levels), last
    )


def logarithm() -> Any:
    return make_pipeline(FunctionTransformer(lambda values: np.log1p(values.clip(0))), StandardScaler())


def target_encoder() -> Any:
    return TargetEncoder(cv=StratifiedKFold(5, shuffle=True, random_state=0))


def linear() -> Any:
    return LogisticRegression(max_iter=500)


def network() -> Any:
    return MLPClassifier((64, 32), early_stopping=True, random_state=0)


def lightgbm() -> Any:
    return LGBMClassifier(n_jobs=1, verbose=-1, random_state=0)


def xgboost() -> Any:
    return XGBClassifier(n_estimators=100, max_depth=4, learning_rate=0.1, n_jobs=1)


def forest() -> Any:
    return RandomForestClassifier(50, min_samples_leaf=5, random_state=0)


# The defaults were developed on the first set, and only then run on the second.
DEVELOPMENT = {
    "Adult, LightGBM": (adult, model(None, lightgbm())),
    "Adult, network": (adult, model(StandardScaler(), network())),
    "Credit, quantiles and linear": (credit, model(QuantileTransformer(random_state=0), linear())),
    "COMPAS, kernel": (compas, model(StandardScaler(), SVC())),
    "Diamond cuts, XGBoost": (diamond_cuts, model(None, xgboost())),
    "Housing, forest": (dear_houses, model(StandardScaler(), forest())),
    "Sentinel of -1e10, linear": (
        with_sentinel(-1e10, 0.002),
        model(StandardScaler(), linear(), missing=-1e10),
    ),
    "Heavy tails, logarithm and linear": (amounts, model(logarithm(), linear())),
    "Counts, logarithm and network": (counts, model(logarithm(), network())),
    "300 levels, linear": (with_levels(300, 0), model(StandardScaler(), linear())),
    "Dates, XGBoost": (orders, model(None, xgboost())),
    "60 columns and 6 classes, network": (sixty_columns, model(StandardScaler(), network())),
}
CONFIRMATION = {
    "Adult, kernel": (adult, model(StandardScaler(), SVC())),
    "Credit, LightGBM": (credit, model(None, lightgbm())),
    "Credit, Yeo-Johnson and network": (credit, model(PowerTransformer(), network())),
    "COMPAS, one tree": (compas, model(None, DecisionTreeClassifier(max_depth=6, random_state=0))),
    "Diamond prices, logarithm and linear": (diamond_bands, model(logarithm(), linear())),
    "Housing, neighbours": (dear_houses, model(StandardScaler(), KNeighborsClassifier(25))),
    "Taxis with times, LightGBM": (taxi_tips, model(None, lightgbm())),
    "Missing values, XGBoost": (with_sentinel(np.nan, 0.2), model(None, xgboost())),
    "Sentinel of -999, network": (with_sentinel(-999, 0.1), model(StandardScaler(), network(), missing=-999)),
    "Heavy tails, linear": (amounts, model(StandardScaler(), linear())),
    "3,000 levels, boosted": (
        with_levels(3000, 1),
        model(None, HistGradientBoostingClassifier(random_state=0), levels=target_encoder()),
    ),
    "Digits, kernel": (digits, model(None, SVC())),
}
RARE = {
    "Frauds, XGBoost": (frauds(16_000), model(None, xgboost())),
    "Frauds in 60,000 rows, XGBoost": (frauds(60_000), model(None, xgboost())),
    "Frauds in 60,000 rows, forest": (frauds(60_000), model(None, forest())),
    "Frauds, network": (frauds(16_000), model(logarithm(), MLPClassifier((64, 32), random_state=0))),
    "Frauds, linear": (frauds(16_000), model(logarithm(), LogisticRegression(C=100))),
    "The dearest diamonds, XGBoost": (dearest_diamonds, model(None, xgboost())),
}
REGRESSION = {
    "Housing, LightGBM": (house_values, model(None, LGBMRegressor(n_jobs=1, verbose=-1))),
    "Housing, XGBoost": (house_values, model(None, XGBRegressor(max_depth=4, learning_rate=0.1, n_jobs=1))),
    "Diamonds, LightGBM": (diamond_prices, model(None, LGBMRegressor(n_jobs=1, verbose=-1))),
}


def train(source: Source, untrained: Any, folder: Path) -> Target:
    table, labels = source(folder, np.random.default_rng(0))
    half = len(table) // 2
    trained = untrained.fit(table[:half], labels[:half])
    return Target(trained.predict, table[half:].reset_index(drop=True))
