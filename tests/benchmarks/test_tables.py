from dataclasses import replace

import numpy as np
import pytest
from contest.machine import Failure
from contest.results import Result, Results, score
from contest.suites import SUITES
from contest.tables import section


def test_the_score_agrees_with_a_hand_calculation():
    result = score(np.array([11.0, 9]), actual=np.array([12.0, 7]), last=np.array([10.0, 11]))
    assert (result.mse, result.no_change_mse, result.skill, result.error) == (2.5, 10, 0.75, 0.5)


@pytest.mark.parametrize("forecasts", [[1.0], [1.0, np.nan], [[1.0], [2.0]]])
def test_a_missing_forecast_is_a_failure(forecasts):
    with pytest.raises(Failure):
        score(np.array(forecasts), np.ones(2), np.zeros(2))


def table(folder, name, **errors):
    """The accuracy table's columns, from each contestant's MSE over no-change's; None fails."""
    suite, results = SUITES[name], Results(folder)
    suite = replace(suite, contests=suite.contests[:2])
    for contestant, column in errors.items():
        for contest, mse in zip(suite.contests, column, strict=False):
            result = Result(failure="it broke") if mse is None else Result(mse, 1.0, 60)
            results.put(contest.name, contestant, result)
    lines = section(suite, results).split("\n\n")[2].splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return {head: rest for head, _, *rest in zip(*cells, strict=True)}


def test_skill_ratios_have_a_geometric_mean_and_their_least_is_worst(tmp_path):
    columns = table(tmp_path, "books", lobforecast=[0.2, 0.9], flaml=[0.9, 0.8])
    assert columns["lobforecast / FLAML"] == ["8.000", "0.500", "2.000", "0.500", "1 of 2"]


def test_the_greatest_error_ratio_is_worst(tmp_path):
    columns = table(tmp_path, "ranges", lobforecast=[0.04, 1], har=[0.25, 0.390625])
    assert columns["lobforecast / HAR"] == ["0.4000", "1.6000", "0.8000", "1.6000", "1 of 2"]


def test_a_negative_skill_is_not_left_out_of_the_mean(tmp_path):
    columns = table(tmp_path, "books", lobforecast=[0.8, 1.1], flaml=[0.9, 0.9])
    assert columns["lobforecast / FLAML"] == ["2.000", "-1.000", "undefined", "-1.000", "1 of 2"]


def test_failures_and_gaps_show(tmp_path):
    columns = table(tmp_path, "other-books", lobforecast=[0.75, None], flaml=[1.25])
    assert columns["lobforecast"][:3] == ["0.250", "failed", "0.250 (1 of 2)"]
    assert columns["FLAML"][:2] == ["-0.250", "not run"]
    assert columns["lobforecast - FLAML"][:3] == ["0.500", "", "0.500 (1 of 2)"]
