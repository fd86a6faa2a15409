import faulty
from markets import walk

import lobforecast


def test_a_fit_that_would_outlast_the_time_limit_is_killed_and_recorded():
    study = lobforecast.tune(walk(200), models=[faulty.Hangs], time=3, jobs=1, quiet=True)
    assert study.trials.select("model", "state", "reason").row(1) == (
        "hangs",
        "pruned",
        "out of time",
    )
    assert study.summary["winner"][0]["model"] == "naive"
