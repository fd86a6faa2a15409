"""Numbers, dates, separators and encodings as people write them."""

import csv
import gzip
import io
import zipfile
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lobforecast.data import limits, read
from lobforecast.plugin import InputError

TIDY = "date,close\n2024-02-14,1.5\n2024-02-15,2.5\n"
reusing_files = settings(
    max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def closes(*cells):
    return "date;close\n" + "".join(f"2024-02-{14 + i};{cell}\n" for i, cell in enumerate(cells))


def times(*cells, header="date"):
    return f"{header};close\n" + "".join(f"{cell};{i + 1}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["8.700", "8.7"], [8.7, 8.7]),
        (["8.700", "1.008.700"], [8700, 1_008_700]),
        (["8,700", "950,5"], [8.7, 950.5]),
        (["0.125", "1.250"], [0.125, 1.25]),
        (["1'234.5", "CHF 7"], [1234.5, 7]),
        (["1\u202f234,5 €", "12,5 zł"], [1234.5, 12.5]),
        (["(1.5)", "\u22122.5", "3.5-", "-$4.5"], [-1.5, -2.5, -3.5, -4.5]),
        (["1.5e-9", "2E-9"], [1.5e-9, 2e-9]),
        (["445,92M", "1,1K"], [445_920_000, 1100]),
        (["1.5", "#N/A", "n/a", "NaN", "inf", ".", "2"], [1.5, 2]),
    ],
)
def test_a_columns_own_values_decide_its_number_format(table, cells, expected):
    assert table(closes(*cells)).frame["close"].to_list() == expected


@pytest.mark.parametrize("separator", ";,")
def test_a_point_that_could_group_thousands_needs_an_option(table, separator):
    text = closes("8.700", "8.725").replace(";", separator)
    with pytest.raises(InputError, match=r"column 'close', '8.700'.*--decimal"):
        table(text)
    assert table(text, decimal="comma").frame["close"].to_list() == [8700, 8725]
    assert table(text, decimal="point").frame["close"].to_list() == [8.7, 8.725]


@pytest.mark.parametrize(
    ("early", "late", "expected"), [("950", "1.025,5", 1025.5), ("9", "9.5", 9.5)]
)
def test_a_late_row_has_a_say_too(table, early, late, expected):
    days = [date(2020, 1, 1) + timedelta(i) for i in range(500)]
    text = "date;close\n" + "".join(f"{day};{late if day == days[-1] else early}\n" for day in days)
    assert table(text).frame["close"][[0, -1]].to_list() == [float(early), expected]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/02/2024", "13/02/2024"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["1/2/24", "1/13/24"], [date(2024, 1, 2), date(2024, 1, 13)]),
        (["13.02.24", "14.02.24"], [date(2024, 2, 13), date(2024, 2, 14)]),
        (["24-02-13", "24-02-14"], [date(2024, 2, 13), date(2024, 2, 14)]),
        (["31-Dec-99", "03-Jan-00"], [date(1999, 12, 31), date(2000, 1, 3)]),
        (["1er févr. 2024", "2 août 2024"], [date(2024, 2, 1), date(2024, 8, 2)]),
        (["Mär 2024", "Okt 2024"], [date(2024, 3, 1), date(2024, 10, 1)]),
        (["Agu '23", "Des '23"], [date(2023, 8, 1), date(2023, 12, 1)]),
        (["Jan 24", "Feb 24"], [date(2024, 1, 1), date(2024, 2, 1)]),
        (["5 paź 2024", "6 listopada 2024"], [date(2024, 10, 5), date(2024, 11, 6)]),
        (["Monday, March 4th, 2024"], [date(2024, 3, 4)]),
        (["2024-01", "2024-02"], [date(2024, 1, 1), date(2024, 2, 1)]),
        (["2024Q1", "2024Q2"], [date(2024, 1, 1), date(2024, 4, 1)]),
        (["2023", "2024"], [date(2023, 1, 1), date(2024, 1, 1)]),
        (["45336", "45337"], [date(2024, 2, 14), date(2024, 2, 15)]),
        (["2/14/2024 16:00:00", "2/15/2024 16:00:00"], [date(2024, 2, 14), date(2024, 2, 15)]),
        (
            ["2/14/2024 12:05 AM", "2/14/2024 1:05 PM"],
            [datetime(2024, 2, 14, 0, 5), datetime(2024, 2, 14, 13, 5)],
        ),
        (
            ["2024-11-03T01:30:00-04:00", "2024-11-03T01:15:00-05:00"],
            [datetime(2024, 11, 3, 5, 30, tzinfo=UTC), datetime(2024, 11, 3, 6, 15, tzinfo=UTC)],
        ),
        (
            ["2024-03-08 00:00:00-05:00", "2024-03-11 00:00:00-04:00"],
            [date(2024, 3, 8), date(2024, 3, 11)],
        ),
    ],
)
def test_a_columns_own_values_decide_its_date_format(table, cells, expected):
    assert table(times(*cells)).frame["time"].to_list() == expected


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("time", ["93000", "155900"]),
        ("time", ["0930", "1559"]),
        ("time", ["93000000", "155900000"]),
        ("time", ["34200", "57540", "57599"]),
        ("time", ["34200000", "57540000", "57599000"]),
        ("when", ["9:30:00", "15:59:00"]),
    ],
)
def test_a_date_is_joined_with_its_time_of_day(table, header, cells):
    found = table(times(*(f"2024-02-14;{cell}" for cell in cells), header=f"date;{header}"))
    assert found.frame["time"].to_list()[:2] == [
        datetime(2024, 2, 14, 9, 30),
        datetime(2024, 2, 14, 15, 59),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Ticker,AAPL\nPrice,USD\n\n" + TIDY.replace("close", "AAPL"),
        TIDY + "\nSource: the exchange, 2024, all rights reserved\n",
        TIDY + "Total,4\n",
        TIDY.replace("1.5\n", "1.5\ndate,close\n"),
        "sep=;\n" + TIDY.replace(",", ";"),
        TIDY.replace("close\n", "close\n,USD\n"),
        TIDY.replace("date,", ""),
        "Price\n" + TIDY,
    ],
)
def test_lines_around_the_table_are_no_rows(table, text):
    assert table(text).frame.equals(table(TIDY).frame)


def test_day_or_month_first_needs_an_option_when_no_value_tells(table):
    text = times("01/02/2024", "02/02/2024", "05/02/2024")
    with pytest.raises(InputError, match=r"column 'date', '01/02/2024'.*--date-format dmy"):
        table(text)
    assert table(text, date_format="dmy").frame["time"][0] == date(2024, 2, 1)
    assert table(text, date_format="%m/%d/%Y").frame["time"][0] == date(2024, 1, 2)


def test_firsts_of_the_month_over_years_are_monthly(table):
    months = [date(2020 + i // 12, i % 12 + 1, 1) for i in range(30)]
    for pattern in ("%d.%m.%Y", "%m/%d/%Y"):
        assert table(times(*(f"{m:{pattern}}" for m in months))).frame["time"].to_list() == months


def test_local_midnights_written_in_utc_keep_the_exchanges_date(table):
    found = table(times(*(f"2024-02-{day} 17:00:00+00:00" for day in range(11, 16))))
    assert found.frame["time"].to_list() == [date(2024, 2, day) for day in range(12, 17)]


@reusing_files
@given(
    cents=st.lists(st.integers(1, 10**9), min_size=20, max_size=30),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0")]),
    pattern=st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from([[], [["Cours de l'indice"], []], [["Exporté le", "2024-05-01"]]]),
    case=st.sampled_from([str, str.upper, str.lower]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_resaved_table_is_the_same_table(
    table, cents, separator, marks, pattern, encoding, ending, above, case, quoting
):
    rows = [(date(2024, 1, 1) + timedelta(i), c / 100) for i, c in enumerate(cents)]
    swap = {ord("."): marks[0], ord(","): marks[1]}
    cells = [[f"{day:{pattern}}", f"{close:,.2f}".translate(swap)] for day, close in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([*above, [case("Séance"), case("Clôture")], *cells[:3], [], *cells[3:]])
    assert table(text.getvalue().encode(encoding)).frame.rows() == rows


@reusing_files
@given(st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(table, data):
    text = "Date,Time,Symbol,Open,High,Low,Close\n" + "2024-02-14,09:30,A,1.5,2,1,1.75\n" * 3
    at = data.draw(st.integers(0, len(text)))
    junk = data.draw(st.text('",;\n-:e9 .{[', max_size=4))
    damaged = text[:at] + junk + text[at + data.draw(st.integers(0, 40)) :]
    try:
        found = table(damaged)
    except InputError as error:
        named = str(error).partition(": ")[0]  # the file, or a series by its symbol
        assert "prices" in str(error) or "A" in str(error) or named in f"{damaged} (no id)"
    else:
        assert found.frame["close"].null_count() == 0


def test_polish_in_its_windows_code_page(table):
    text = "Data;Zamknięcie;Najwyższy;Najniższy\n5 paź 2024;1,5;2;1\n6 paź 2024;2,5;3;2\n"
    assert table(text.encode("cp1250")).frame.row(0) == (date(2024, 10, 5), 2, 1, 1.5)


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/prices.csv", content)
        archive.writestr("README.txt", "About these prices")
        archive.writestr("__MACOSX/a/._prices.csv", "\0")
    return packed.getvalue()


def parquet(content):
    packed = io.BytesIO()
    pl.read_csv(content, try_parse_dates=True).write_parquet(packed)
    return packed.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, zipped, parquet, lambda text: pl.read_csv(text).write_ndjson()]
)
def test_the_content_tells_the_format_whatever_the_name(table, pack):
    assert table(pack(TIDY.encode()), "download").frame.equals(table(TIDY).frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("date,close\n", "no rows"),
        ("date,close\n2024-02-14,high\n2024-02-15,low\n", "'close' is not numeric.*'high'"),
        ("city,colour\nParis,red\nRome,blue\n", "no numeric column"),
        ("date,a,b\n2024-02-14,1,2\n", "a, b.*--value-column"),
        ("date,close\n2024-02-14,1\n2024-02-30,2\n2024-03-01,3\n", "'2024-02-30'.*--date-format"),
        ("date,close\n2024-02-14,1\n2024-02-30,2\n", "'2024-02-30'"),
        (times("13/02/2024", "02/14/2024"), "not spelled like the rest"),
        ("date,close\n2024-02-14,951\n2024-02-15,1.023\n", "--decimal"),
        ("time,bid,ask\n34200100,1,2\n57000000,1,2\n34200000,1,2\n", "--time-column none"),
        (closes("1.5", "2,5"), "not numeric throughout"),
        ("date,close\n" + "2024-02-14,1\n" * 3 + "2024-02-15,1,234.5\n", "stray separator"),
        ("<!DOCTYPE html><html></html>", "web page"),
        ('{"error": "Too many requests"}', "holds no table.*Too many requests"),
        ('{"data": [', "not valid JSON"),
        (bytes(range(256)) * 9, "not text"),
        (gzip.compress(TIDY.encode())[:-9], "damaged"),
        (zipped(TIDY)[:60], "workbook|damaged"),
        (parquet(TIDY.encode())[:-20], "damaged"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_read_gets_its_cause_named(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content)


def test_limits_refuse_what_is_far_beyond_real_use(table, monkeypatch):
    with pytest.raises(InputError, match="limit of 10,000"):
        table(",".join(["1"] * 10_001) + "\n")
    for pack in (gzip.compress, zipped):
        with pytest.raises(InputError, match="limit of 200 times"):
            table(pack(b"0" * 70 * 2**20))
    monkeypatch.setattr(limits, "MAX_ROWS", 1)
    for pack in (bytes, parquet):
        with pytest.raises(InputError, match="limit of 1 rows"):
            table(pack(TIDY.encode()))


@pytest.mark.parametrize("word", ["null", "NA", "N/A", "#N/A", "."])
@pytest.mark.parametrize("size", ["7", "7.5"])
def test_a_null_word_far_below_plain_rows_is_missing(tmp_path, word, size):
    rows = [f"{1_700_000_000 + row},10.25,10.5,{size}" for row in range(300)]
    path = tmp_path / "book.csv"
    path.write_text("\n".join(["time,bid,ask,bid_size", *rows, f"1700000300,10.25,10.5,{word}"]))
    assert read(path).frame["bid_size"].to_list() == [float(size)] * 300 + [None]


def test_a_short_year_far_below_iso_dates_is_not_in_the_first_century(tmp_path):
    days = pl.date_range(date(2020, 1, 1), date(2020, 12, 31), eager=True)
    path = tmp_path / "prices.csv"
    path.write_text("\n".join(["date,close", *(f"{day},1.5" for day in days), "21-01-01,1.5"]))
    assert read(path).frame["time"].to_list() == [*days, date(2021, 1, 1)]
