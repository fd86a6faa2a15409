"""A study is not fooled: not by luck, not by a leak, and not by the holdout."""

import faulty
import numpy as np
import polars as pl
import pytest
from markets import bars, series, walk

import lobforecast

CHEAP = "drift,ses,holt,arima,har,ridge,lightgbm"


def tune_each(frames, **options):
    """Through one pool of workers, which is far quicker than a call for each."""
    long = pl.concat(frame.with_columns(ticker=pl.lit(name)) for name, frame in frames.items())
    return lobforecast.tune(long, id_column="ticker", jobs=1, quiet=True, **options).series


def test_ten_random_walks_yield_no_change():
    studies = tune_each(
        {f"s{seed}": walk(800, seed) for seed in range(10)}, trials=25, models=CHEAP
    )
    summaries = [study.summary for study in studies.values()]
    ratios = [np.sqrt(1 - summary["holdout"]["skill"]) for summary in summaries]
    assert [summary["verdict"] for summary in summaries].count("better") <= 1
    assert np.mean(ratios) == pytest.approx(1, abs=0.003)


@pytest.fixture(scope="module")
def planted():
    """The same series twice, with the second's holdout replaced from row 1,350 on."""
    frame = bars(1_500, seed=1, autocorrelation=0.4)
    other = pl.concat([frame[:1_350], bars(1_500, seed=2)[1_350:]])
    wholly = pl.concat([frame[:1_200], bars(1_500, seed=3)[1_200:]])
    return tune_each({"plain": frame, "altered": other, "wholly": wholly}, trials=22, models=CHEAP)


def test_a_planted_autocorrelation_is_found(planted):
    assert planted["plain"].verdict == "better"
    assert planted["plain"].summary["holdout"]["skill"] > 0.08  # 0.16 at best


@pytest.mark.parametrize(("name", "first_altered"), [("altered", 1_350), ("wholly", 1_200)])
def test_altering_the_holdout_changes_no_choice_and_no_earlier_forecast(
    planted, name, first_altered
):
    plain, altered = planted["plain"], planted[name]
    assert altered.summary["winner"] == plain.summary["winner"]
    assert altered.trials.drop("seconds").equals(plain.trials.drop("seconds"))
    earlier = plain.holdout["row"] < first_altered
    same = altered.holdout["forecast"] == plain.holdout["forecast"]
    assert same.filter(earlier).all() and not same.filter(~earlier).any()


def test_leaky_plugins_are_caught_named_and_dropped():
    study = lobforecast.tune(
        walk(800),
        models=["ridge", faulty.Oracle],
        features=["lags", faulty.NextChange, faulty.LeaksOnLongBlocks],
        trials=12,
        jobs=1,
        quiet=True,
    )
    notes = " ".join(study.summary["notes"])
    for name in ("oracle", "next-change", "leaks-on-long-blocks"):
        assert f"'{name}' looks ahead" in notes
    assert [member["model"] for member in study.summary["winner"]] == ["naive"]
    leaky = study.trials.filter(pl.col("features").str.contains("leaks|next"))
    assert leaky.height > 1 and "complete" not in leaky["state"]


def test_a_leaky_backtest_is_refused(tmp_path):
    with pytest.raises(lobforecast.InputError, match="'oracle' looks ahead"):
        lobforecast.backtest(walk(200), faulty.Oracle, out=tmp_path / "study", quiet=True)
    assert not (tmp_path / "study").exists()


def test_odd_series_give_sane_results():
    close = walk(700, 4, autocorrelation=0.5)["close"].to_numpy()
    misprinted = close.copy()
    misprinted[[200, 400, 650]] /= 5
    frames = {
        "plain": series(close),
        "tiny": series(close * 1e-11),
        "negative": series(close - 200),
        "split": series(np.r_[close[:450] * 5, close[450:]]),
        "misprinted": series(misprinted),
        "gappy": series(close)
        .filter(pl.int_range(700) % 50 > 3)
        .sample(fraction=1, shuffle=True, seed=0),
        "holed": series(np.where(np.arange(700) % 37 == 5, np.nan, close)),
        "constant": series(np.full(700, 5.0)),
        "short": series(close[:3]),
    }
    studies = tune_each(frames, trials=9, models="ses,arima,ridge")
    assert "Too few rows" in str(studies.pop("short"))
    constant = studies.pop("constant")
    assert (constant.verdict, constant.next_forecast) == ("no evidence", {1: 5.0})
    assert {name: study.verdict for name, study in studies.items()} == dict.fromkeys(
        studies, "better"
    )
    skill = studies["plain"].summary["holdout"]["skill"]
    for name in ("tiny", "negative", "split"):
        assert studies[name].summary["holdout"]["skill"] == pytest.approx(skill, abs=0.04)
