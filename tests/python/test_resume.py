"""A run folder belongs to one model and one explainer."""

import mimetry
import numpy as np
import pandas as pd
import pytest
from sklearn import clone
from sklearn.ensemble import RandomForestClassifier

POINTS = np.random.default_rng(0).random((4000, 6))


class Outage(Exception):
    pass


def test_another_model_cannot_resume_a_folder(pipeline, loans, rows, quick, tmp_path):
    retrained = clone(pipeline).fit(rows[1:], loans["decision"][1:])
    softer = clone(pipeline).set_params(logisticregression__C=0.5).fit(rows, loans["decision"])
    for out, before, after in [
        ("a", pipeline, retrained),
        ("b", pipeline.predict_proba, softer.predict_proba),
    ]:
        for _ in range(2):
            mimetry.audit(before, rows, out=tmp_path / out, **quick)
        with pytest.raises(ValueError, match="target has changed"):
            mimetry.audit(after, rows, out=tmp_path / out, **quick)


def above(threshold):
    return lambda rows: (rows[:, 0] + rows[:, 1] > threshold) * 1


@pytest.mark.parametrize("threshold", [0.997, 1.003])
@pytest.mark.parametrize("gives_scores", [False, True])
def test_a_boundary_that_moved_for_three_rows_in_a_thousand_is_noticed(
    quick, tmp_path, threshold, gives_scores
):
    # With this split, no row of the probe lies between the two boundaries.
    quick = quick | {"split_seed": 1}

    class Rule:
        classes_ = (0, 1)

        def __init__(self, threshold):
            self.predict = above(threshold)
            if gives_scores:
                self.predict_proba = lambda rows: np.c_[1 - rows[:, :2].mean(1), rows[:, :2].mean(1)]

    for _ in range(2):
        mimetry.audit(Rule(1.0), POINTS, out=tmp_path, **quick)
    before = (tmp_path / "report.json").read_text()
    with pytest.raises(ValueError, match="target has changed.*stored queries"):
        mimetry.audit(Rule(threshold), POINTS, out=tmp_path, **quick)
    assert (tmp_path / "report.json").read_text() == before
    mimetry.audit(Rule(threshold), POINTS, out=tmp_path, noisy=True, **quick)


def test_a_change_is_noticed_before_any_trial_has_made_a_copy(quick, tmp_path):
    asked = []

    def failing(rows):
        if sum(asked) > 2000:
            raise Outage
        asked.append(len(rows))
        return above(1.0)(rows)

    with pytest.raises(Outage):
        mimetry.audit(failing, POINTS[:, :3], out=tmp_path, **quick)
    with pytest.raises(ValueError, match="target has changed"):
        mimetry.audit(above(1.02), POINTS[:, :3], out=tmp_path, **quick)


def test_a_forest_grown_from_another_seed_is_noticed(quick, tmp_path):
    first, second = (
        RandomForestClassifier(50, random_state=seed).fit(POINTS[::2], above(1.0)(POINTS[::2]))
        for seed in (0, 1)
    )
    assert (first.predict(POINTS) == second.predict(POINTS)).mean() > 0.99
    mimetry.audit(first.predict, POINTS, out=tmp_path, **quick)
    with pytest.raises(ValueError, match="target has changed"):
        mimetry.audit(second.predict, POINTS, out=tmp_path, **quick)


def test_a_model_of_images_resumes_until_it_changes(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (600, 8, 8), dtype=np.uint8)
    settings = {"method": "random", "budget": 100, "copy": "mlp:8", "out": tmp_path}
    for _ in range(2):
        mimetry.audit(lambda batch: (batch[:, 0, 0] > 127) * 1, images, **settings)
    with pytest.raises(ValueError, match="target has changed"):
        mimetry.audit(lambda batch: (batch[:, 0, 0] > 135) * 1, images, **settings)


def test_rows_from_a_file_are_asked_again_with_the_dtypes_that_they_had(quick, tmp_path):
    table = pd.DataFrame({"x": POINTS[:400, 0], "zone": ["1", "2", "3"] * 132 + ["north"] * 4})
    table.to_csv(tmp_path / "rows.csv", index=False)
    for _ in range(2):
        mimetry.audit(
            lambda rows: (rows["zone"] == "1") | (rows["x"] > 0.8),
            tmp_path / "rows.csv",
            out=tmp_path / "run",
            **quick | {"curve_points": 30},
        )


def crossing(step, rng=None):
    """Moves the first column across the boundary, and by up to `step` more if there is a generator."""

    def explain(rows):
        beyond = step * (1 if rng is None else rng.random(len(rows)))
        first = 1 - rows[:, 1] + np.where(above(1.0)(rows), -beyond, beyond)
        return np.c_[first, rows[:, 1:]]

    return explain


@pytest.mark.parametrize(
    "rng", [None, np.random, np.random.default_rng(0)], ids=["exact", "seeded by us", "unseeded"]
)
def test_an_explainer_resumes_until_it_changes(quick, tmp_path, rng):
    settings = quick | {"method": "counterfactual", "curve_points": 3, "out": tmp_path}
    for seeds in (1, 2, 2):
        mimetry.audit(above(1.0), POINTS, explainer=crossing(0.1, rng), **settings | {"seeds": seeds})
    for method in ("counterfactual", "dualcf"):
        with pytest.raises(ValueError, match="explainer has changed"):
            mimetry.audit(above(1.0), POINTS, explainer=crossing(0.3, rng), **settings | {"method": method})
