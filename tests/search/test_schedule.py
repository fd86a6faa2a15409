import math

from markets import quotes, task_of, walk

from lobforecast.search.schedule import Schedule
from lobforecast.search.space import make_space


def first_tried(frame, count):
    space = make_space(task_of(frame).problem, "ridge,lightgbm,xgboost", None, None)
    schedule = Schedule(space, seed=0, timed=False, earlier=[])
    return [schedule.next(math.inf)[1].model.name for _ in range(count)]


def test_a_model_that_leads_goes_before_cheaper_ones():
    assert first_tried(quotes(), 3) == ["lightgbm", "ridge", "xgboost"]
    assert first_tried(walk(), 3) == ["ridge", "lightgbm", "xgboost"]
