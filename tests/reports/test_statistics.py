"""The report's intervals and tests, worked out again from its trials with SciPy."""

import numpy as np
from pytest import approx
from scipy import stats


def seeds(report, position, measure="fidelity"):
    summary = report["summaries"][position]
    same = [
        trial
        for trial in report["trials"]
        if all(trial[key] == summary[key] for key in ("method", "defence", "variant"))
    ]
    return np.array([trial[measure] for trial in same])


def test_intervals(table_report):
    count = table_report["scoring_queries"]
    for trial in table_report["trials"]:
        hits = round(trial["fidelity"] * count)
        assert trial["fidelity_interval"] == approx(
            list(stats.binomtest(hits, count).proportion_ci(method="wilson"))
        )
        assert sum(each["inputs"] * each["fidelity"] for each in trial["by_class"]) == approx(hits)
    for position, summary in enumerate(table_report["summaries"]):
        values = seeds(table_report, position)
        assert summary["fidelity"]["margin"] == approx(stats.t.ppf(0.975, 2) * stats.sem(values))


def test_welch_between_methods_and_between_defences(table_report):
    tests = {(test["first"], test["second"], test["measure"]): test for test in table_report["comparisons"]}
    for (first, second, measure), test in tests.items():
        expected = stats.ttest_ind(
            seeds(table_report, first, measure), seeds(table_report, second, measure), equal_var=False
        )
        assert (test["t"], test["p"]) == approx((expected.statistic, expected.pvalue), abs=1e-9)

    family = sorted(
        (tests[each["against"], each["strongest"], "fidelity"] for each in table_report["defences"]),
        key=lambda test: test["p"],
    )
    holm = np.maximum.accumulate([min(1, (3 - rank) * test["p"]) for rank, test in enumerate(family)])
    assert [test["p_adjusted"] for test in family] == approx(list(holm))


def test_compared_rows_differ_in_one_thing(table_report):
    def terms(summary):
        variant = dict(summary["variant"])
        # Under a defence on scores, a copier is free to ignore them.
        if summary["defence"] != "none":
            variant.pop("answers", None)
        return {"method": summary["method"], "defence": summary["defence"], "variant": variant}

    differences = set()
    for test in table_report["comparisons"]:
        first, second = (terms(table_report["summaries"][test[side]]) for side in ("first", "second"))
        # The best copy under each defence may come from another way of undoing it.
        if first["defence"] != second["defence"]:
            for each in (first, second):
                each["variant"].pop("recovery", None)
        differences.add(tuple(key for key in first if first[key] != second[key]))
    assert differences == {("method",), ("defence",)}
