"""The explainer that an owner deploys."""

import dice_ml
import mimetry
import numpy as np
import pytest
from sklearn import clone


@pytest.mark.parametrize("search", ["random", "kdtree"])
def test_dice_gets_the_settings_and_a_seed_gives_one_result(pipeline, loans, rows, quick, search):
    numbered = loans.assign(decision=(loans["decision"] == "refuse").astype(int))
    data = dice_ml.Data(dataframe=numbered, continuous_features=["age", "debt"], outcome_name="decision")
    model = clone(pipeline).fit(rows, numbered["decision"])
    dice = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method=search)
    settings = quick | {"method": "counterfactual", "budget": 6, "explainer": dice, "k": 2}
    first, second = (mimetry.audit(model, rows, **settings).trials[0] for _ in range(2))
    assert first["explanations"]["counterfactuals"] > 6 and first["explanations"]["validity"] > 0.5
    assert first["explanations"] == second["explanations"] and first["fidelity"] == second["fidelity"]
    if search == "random":
        only_age = mimetry.audit(
            model, rows, freeze=["debt", "job"], range={"age": (30, 31)}, **settings
        ).trials[0]
        assert only_age["explanations"]["counterfactuals"] < first["explanations"]["counterfactuals"]


def across(rows):
    return rows.assign(age=np.where(rows["age"] >= 40, 39, 40))


@pytest.mark.parametrize(
    ("explainer", "count", "validity"),
    [
        (across, 20, 1.0),
        (lambda rows: across(rows).to_numpy(), 20, 1.0),
        (lambda rows, k, seed: [across(rows).iloc[[row] * k] for row in range(len(rows))], 60, 1 / 3),
        (lambda rows, k: [None] * len(rows), 0, 0.0),
        (lambda rows: rows, 20, 0.0),
    ],
)
def test_a_callable_whose_counterfactuals_the_target_labels(rows, quick, explainer, count, validity):
    settings = quick | {"method": "counterfactual", "budget": 20, "k": 3}
    given = mimetry.audit(lambda rows: rows["age"] >= 40, rows, explainer=explainer, **settings).trials[0][
        "explanations"
    ]
    assert (given["counterfactuals"], given["validity"]) == (count, validity)


@pytest.mark.parametrize(
    ("explainer", "cause"),
    [
        (lambda rows: rows[["age"]], "lack the columns"),
        (lambda rows: [None], "1 entries"),
        (lambda rows: rows.assign(age="old"), "age"),
    ],
)
def test_counterfactuals_that_do_not_fit_are_named(pipeline, rows, quick, explainer, cause):
    with pytest.raises(ValueError, match=cause):
        mimetry.audit(pipeline, rows, explainer=explainer, **quick | {"method": "counterfactual"})
