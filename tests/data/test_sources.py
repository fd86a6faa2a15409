"""Frames, folders and long tables; one series or many."""

import subprocess
import sys
from datetime import date

import pandas as pd
import polars as pl
import pytest

from lobforecast.data import ReadOptions, read, read_many
from lobforecast.plugin import InputError

DAYS = [date(2024, 2, 14), date(2024, 2, 15)]
ROWS = [(DAYS[0], 1.5), (DAYS[1], 2.5)]


def long_table(header, last="40"):
    rows = [
        (day, name, base + day) for day in range(13, 19) for name, base in (("007", 0), ("B", 9))
    ]
    lines = "".join(f"2024-02-{day},{name},{close}\n" for day, name, close in rows)
    return f"date,{header},close\n{lines}2024-02-19,B,{last}\n"


def quotes(day, bid=1):
    return f"time,bid,ask\n2024-02-{day} 09:30:00,{bid},9\n2024-02-{day} 09:30:01,{bid},9\n"


@pytest.mark.parametrize(
    "data",
    [
        pd.Series([1.5, 2.5], pd.DatetimeIndex(DAYS)),
        pd.Series([1.5, 2.5], pd.DatetimeIndex(DAYS, tz="Asia/Jakarta"), name="BBCA"),
        pd.Series([1.5, 2.5], pd.DatetimeIndex(DAYS, tz="+07:00")),
        pd.Series([1.5, 2.5], pd.period_range(DAYS[0], periods=2, freq="D")),
        pd.Series([1.5, 2.5], DAYS, dtype="Float64"),
        pd.DataFrame({"when": ["2024-02-14", "2024-02-15"], "Close": ["1.5", "2.5"]}, [7, 9]),
        pd.DataFrame({("Close", "A"): [1.5, 2.5]}, pd.DatetimeIndex(DAYS, name="Date")),
        pl.DataFrame({"ds": DAYS, "y": [1.5, 2.5]}),
        pl.LazyFrame({"Close": [2.5, 1.5], "stamp": DAYS[::-1]}),
    ],
)
def test_frames_have_their_dates_in_a_column_or_the_index(data):
    assert read(data).frame.rows() == ROWS


def test_zoned_times_stay_in_order_across_a_clock_change():
    index = pd.date_range("2024-11-03", periods=5, freq="h", tz="America/New_York")
    frame = read(pd.Series([1.0, 2, 3, 4, 5], index)).frame
    assert frame["time"].dt.hour().to_list() == [0, 1, 1, 2, 3]
    assert frame["close"].to_list() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "text", ["close\n1.5\n2.5\n", "1.5\n2.5\n", ",0\n0,1.5\n1,2.5\n", "Kurs\n1,5\n2,5\n"]
)
def test_a_series_needs_no_dates(table, text):
    found = table(text)
    assert found.frame.to_dict(as_series=False) == {"close": [1.5, 2.5]}
    assert any("no dates" in note for note in found.notes)


def test_a_table_is_returned_as_it_is():
    found = read(pl.Series([1.0, 2.0]))
    assert read(found) is found


def test_several_tickers_are_never_one_series(save):
    path = save(long_table("Ticker"))
    assert {name: len(t.frame) for name, t in read_many(path).items()} == {"007": 6, "B": 7}
    assert read(path, ReadOptions(series="b")).frame["close"][0] == 22
    with pytest.raises(InputError, match=r"2 series \(007, B\).*--series"):
        read(path)
    path = save(long_table("firm"))
    with pytest.raises(InputError, match="--id-column 'firm'"):
        read(path)
    assert list(read_many(path, ReadOptions(id_column="firm"))) == ["007", "B"]


def test_interleaved_quotes_are_noticed_but_venues_are_not_series(table):
    def text(apart):
        rows = (
            f"2024-02-14 09:30:{i:02},{'XY'[i % 2]},{10 + i // 2 + apart * (i % 2)},999\n"
            for i in range(40)
        )
        return "time,what,bid,ask\n" + "".join(rows)

    assert len(table(text(0)).frame) == 40
    with pytest.raises(InputError, match="--id-column 'what'"):
        table(text(500))


def test_yfinances_wide_table_is_a_series_for_each_ticker(save):
    text = "Price,Close,Close,Volume,Volume\nTicker,A,B,A,B\nDate,,,,\n"
    text += "2024-02-14,1.5,,7,\n2024-02-15,2.5,9,8,3\n"
    found = {name: t.frame.rows() for name, t in read_many(save(text)).items()}
    assert found == {"A": [(DAYS[0], 1.5, 7), (DAYS[1], 2.5, 8)], "B": [(DAYS[1], 9, 3)]}


def test_a_faulty_series_does_not_stop_the_rest(save, tmp_path):
    found = read_many(save(long_table("symbol", last="forty"), "long/all.csv"))
    assert len(found["007"].frame) == 6
    assert "'forty'" in str(found["B"])
    save("date,close\n2024-02-14,1\n", "many/600519.csv")
    save("", "many/000001.csv")
    save("About", "many/README.txt")
    found = read_many(tmp_path / "many")
    assert [(name, isinstance(t, InputError)) for name, t in found.items()] == [
        ("000001", True),
        ("600519", False),
    ]


def test_days_of_one_instrument_are_one_series(save, tmp_path):
    paths = [save(quotes(day, bid=day - 13), f"A_2024-02-{day}.csv") for day in (15, 14)]
    save(quotes(16), "B_2024-02-16.csv")
    assert read(paths).frame["bid"].to_list() == [1, 1, 2, 2]
    assert {n: len(t.frame) for n, t in read_many(str(tmp_path / "*.csv")).items()} == {
        "A": 4,
        "B_2024-02-16": 2,
    }


def test_files_of_one_name_in_different_folders_stay_apart(save, tmp_path):
    for folder in ("spot", "futures"):
        save(quotes(14), f"{folder}/A.csv")
    assert list(read_many(tmp_path)) == ["futures/A", "spot/A"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("nowhere/prices.csv", "no file nowhere/prices.csv"),
        ("nowhere/*.csv", "No file matches"),
        ("sp50", "Did you mean 'sp500'"),
        ("yahoo", "yahoo:TICKER"),
        ("https://example.com/a.csv", "Download the file"),
        (42, "Give a path"),
        (pl.DataFrame(), "no rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_data_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_reading_a_csv_imports_no_heavy_library(save):
    script = (
        "import sys; from lobforecast.data import read; read(sys.argv[1]); read('sp500');"
        "print(*{'arch', 'numba', 'pandas', 'pyarrow', 'pydantic', 'scipy'} & {*sys.modules})"
    )
    run = subprocess.run(
        [sys.executable, "-c", script, save(quotes(14))], capture_output=True, text=True
    )
    assert (run.returncode, run.stdout.strip()) == (0, "")
