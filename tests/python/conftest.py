import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


@pytest.fixture(scope="session")
def loans():
    """Made-up applications, granted by a linear rule."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "age": rng.integers(18, 70, 800),
            "debt": rng.integers(0, 100, 800) / 100,
            "job": rng.choice(["clerk", "nurse", "pilot"], 800),
        }
    )
    total = 2 * rows["age"] - 100 * rows["debt"] + 40 * (rows["job"] == "pilot")
    return rows.assign(decision=np.where(total > 50, "grant", "refuse"))


@pytest.fixture(scope="session")
def rows(loans):
    return loans.drop(columns="decision")


@pytest.fixture(scope="session")
def pipeline(loans, rows):
    encoder = make_column_transformer((StandardScaler(), ["age", "debt"]), (OneHotEncoder(), ["job"]))
    return make_pipeline(encoder, LogisticRegression()).fit(rows, loans["decision"])


@pytest.fixture
def quick():
    return {"method": "random", "budget": 150, "seeds": 1, "copy": "linear", "curve_points": 0}
