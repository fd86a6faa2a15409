"""Layouts that vendors export, each cut down to two rows."""

# ruff: noqa: E501 (a line of a file stays one line)

import io
import json
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter

from lobforecast.data import ReadOptions, read, read_many
from lobforecast.plugin import InputError

DAYS = [date(2024, 2, 14), date(2024, 2, 15)]
BARS = [(1200.5, 1250.0, 1190.0, 1234.5), (1235.0, 1260.0, 1230.0, 1240.25)]
LAYOUTS = {
    "nse shares": (
        '"Date ","series ","OPEN ","HIGH ","LOW ","PREV. CLOSE ","ltp ","close ","52W H ","VOLUME ","VALUE "\n'
        '"15-Feb-2024","EQ","1,235.00","1,260.00","1,230.00","1,234.50","1,241.00","1,240.25","1,300.00","1,23,45,678","9,99,99,999.50"\n'
        '"15-Feb-2024","BL","1,231.00","1,231.00","1,231.00","1,234.50","1,231.00","1,231.00","1,300.00","5,00,000","9,999.50"\n'
        '"14-Feb-2024","EQ","1,200.50","1,250.00","1,190.00","1,199.00","1,233.00","1,234.50","1,300.00","12,345","9,999.50"\n'
    ),
    "nse archive": (
        "Symbol  ,Series  ,Date  ,Prev Close  ,Open Price  ,High Price  ,Low Price  ,Last Price  ,Close Price  ,Turnover \u20b9  \n"
        "TCS,EQ,14-FEB-24,1199,1200.5,1250,1190,1233,1234.5,-\nTCS,EQ,15-FEB-24,1234.5,1235,1260,1230,1241,1240.25,5\n"
    ),
    "older nasdaq": (
        "Date, Close/Last, Volume, Open, High, Low\n"
        "02/15/2024, $1240.25, N/A, $1235, $1260, $1230\n02/14/2024, $1234.50, 100, $1200.5, $1250, $1190\n"
    ),
    "investing french": (
        '"Date","Dernier","Ouv."," Plus Haut","Plus Bas","Vol.","Variation %"\n'
        '"15/02/2024","1.240,25","1.235,00","1.260,00","1.230,00","1,5M","0,47%"\n'
        '"14/02/2024","1.234,50","1.200,50","1.250,00","1.190,00","","-0,10%"\n'
    ),
    "investing polish": (
        '"Data","Ostatnio","Otwarcie","Max.","Min.","Wol.","Zmiana%"\n'
        '"15.02.2024","1.240,25","1.235,00","1.260,00","1.230,00","1,5K","0,47%"\n'
        '"14.02.2024","1.234,50","1.200,50","1.250,00","1.190,00","-","-0,10%"\n'
    ),
    "older investing": (
        '"Date","Price","Open","High","Low","Vol.","Change %"\n'
        '"Feb 15, 2024","1,240.25","1,235.00","1,260.00","1,230.00","-","0.47%"\n'
        '"Feb 14, 2024","1,234.50","1,200.50","1,250.00","1,190.00","1.2B","0.1%"\n'
        '"","Highest:1,260.00","Lowest:1,190.00","Difference:70.00","Average:1,237.38","Change %:0.5"\n'
    ),
    "casablanca": (
        "SEANCE;COURS_OUVERTURE;COURS_CLOTURE;COURS_PLUS_HAUT;COURS_PLUS_BAS;COURS_VEILLE\n"
        "14/02/2024;1 200,50;1 234,50;1 250,00;1 190,00;1 199\n15/02/2024;1 235;1 240,25;1 260;1 230;1 234,5\n"
    ),
    "stooq bulk": (
        "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>\n"
        "A.US,D,20240214,000000,1200.5,1250,1190,1234.5,7,0\nA.US,D,20240215,000000,1235,1260,1230,1240.25,8,0\n"
    ),
    "metatrader 4": (
        "2024.02.14,00:00,1200.5,1250,1190,1234.5,7\n2024.02.15,00:00,1235,1260,1230,1240.25,8\n"
    ),
    "histdata": (
        "20240214 000000;1200.5;1250;1190;1234.5;0\n20240215 000000;1235;1260;1230;1240.25;0\n"
    ),
    "yfinance history": (
        "Date,Open,High,Low,Close,Volume,Dividends,Stock Splits\n"
        "2024-02-14 00:00:00+07:00,1200.5,1250,1190,1234.5,7,0.0,0.0\n"
        "2024-02-15 00:00:00+07:00,1235,1260,1230,1240.25,8,0.0,0.0\n"
    ),
    "yfinance by ticker": (
        "Ticker,A,A,A,A\nPrice,Open,High,Low,Close\nDate,,,,\n"
        "2024-02-14,1200.5,1250,1190,1234.5\n2024-02-15,1235,1260,1230,1240.25\n"
    ),
    "yfinance with a row number": (
        ",Date,Close,High,Low,Open\n,,A,A,A,A\n"
        "0,2024-02-14,1234.5,1250,1190,1200.5\n1,2024-02-15,1240.25,1260,1230,1235\n"
    ),
    "quantmod": (
        '"","A.Open","A.High","A.Low","A.Close","A.Adjusted"\n'
        '"2024-02-14",1200.5,1250,1190,1234.5,1\n"2024-02-15",1235,1260,1230,1240.25,2\n'
    ),
    "binance with a header": (
        "open_time,open,high,low,close,volume,close_time,count,ignore\n"
        "1707868800000,1200.5,1250,1190,1234.5,7,1707955199999,3,0\n"
        "1707955200000000,1235,1260,1230,1240.25,8,1708041599999999,3,0\n"
    ),
    "a line of credit above": (
        "https://example.com\nunix,date,symbol,open,high,low,close,Volume BTC\n"
        "1707955200,2024-02-15 00:00:00,BTC/USD,1235,1260,1230,1240.25,1.5\n"
        "1707868800,2024-02-14 00:00:00,BTC/USD,1200.5,1250,1190,1234.5,2.5\n"
    ),
    "aligned with spaces": (
        "Date        Open    High  Low   Close\n"
        "2024-02-14  1200.5  1250  1190  1234.5\n2024-02-15  1235    1260  1230  1240.25\n"
    ),
    "json keyed by date": json.dumps(
        {
            "Meta Data": {"2. Symbol": "A"},
            "Time Series (Daily)": {
                str(day): dict(
                    zip(["1. open", "2. high", "3. low", "4. close"], map(str, bar), strict=True)
                )
                for day, bar in zip(DAYS, BARS, strict=True)
            },
        }
    ),
    "yahoo's chart": json.dumps(
        {
            "chart": {
                "result": [
                    {
                        "meta": {"symbol": "A.NZ", "exchangeTimezoneName": "Pacific/Auckland"},
                        "timestamp": [1707858000, 1707944400],
                        "indicators": {
                            "quote": [
                                dict(
                                    zip(
                                        ["open", "high", "low", "close"],
                                        zip(*BARS, strict=True),
                                        strict=True,
                                    )
                                )
                            ]
                        },
                    }
                ]
            }
        }
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_bars(table, layout):
    found = table(LAYOUTS[layout])
    assert found.kind == "bars"
    assert found.frame["time"].to_list() == DAYS
    assert found.frame["open", "high", "low", "close"].rows() == BARS


def test_indian_digit_groups_and_suffixes_are_numbers(table):
    assert table(LAYOUTS["nse shares"]).frame["volume"].to_list() == [12_345, 12_345_678]
    assert table(LAYOUTS["investing french"]).frame["volume"].to_list() == [None, 1_500_000]


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
@pytest.mark.parametrize("date_format", ["iso", "epoch"])
@pytest.mark.filterwarnings("ignore:.*epoch")
def test_json_as_pandas_writes_it(table, orient, date_format):
    import pandas as pd

    frame = pd.DataFrame(
        {"close": [1.5, 2.5], "volume": [7, 8]}, pd.DatetimeIndex(DAYS, name="Date")
    )
    frame = frame.reset_index() if orient == "records" else frame
    text = frame.to_json(orient=orient, date_format="iso" if orient == "table" else date_format)
    assert table(text, "a.json").frame.rows() == [(DAYS[0], 1.5, 7), (DAYS[1], 2.5, 8)]


@pytest.mark.parametrize(
    "text",
    [
        "USD/JPY,20240214 22:00:00.295,150.655,150.728\nUSD/JPY,20240214 22:00:01.000,150.657,150.728\n",
        "20240214 220000295,150.655,150.728,0\n20240214 220001000,150.657,150.728,0\n",
        "<DATE>\t<TIME>\t<BID>\t<ASK>\t<LAST>\t<FLAGS>\n"
        "2024.02.14\t22:00:00.295\t150.655\t150.728\t\t6\n2024.02.14\t22:00:01.000\t150.657\t\t\t2\n",
        "Gmt time,Ask,Bid\n14.02.2024 22:00:00.295,150.728,150.655\n14.02.2024 22:00:01.000,150.728,150.657\n",
    ],
    ids=["truefx", "histdata", "metatrader", "dukascopy"],
)
def test_currency_ticks(table, text):
    assert table(text).frame["time", "bid", "ask"].rows() == [
        (datetime(2024, 2, 14, 22, 0, 0, 295_000), 150.655, 150.728),
        (datetime(2024, 2, 14, 22, 0, 1), 150.657, 150.728),
    ]


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name.lstrip("_"))
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def index_sheet(days, close):
    header = [[], ["Indices"], [], [None, "Séance", "Valeur indice", "Plus haut", "Plus bas"]]
    return header + [[None, day, close, close * 2, close / 2] for day in days]


def test_a_workbook_gives_the_sheet_with_the_prices(table):
    found = table(
        workbook(Notes=[["Source", "Bourse"]], Empty=[], MASI=index_sheet(DAYS, 1.25e-10))
    )
    assert found.frame["time", "close"].rows() == [(day, 1.25e-10) for day in DAYS]
    assert any("'MASI'" in note for note in found.notes)


def test_sheets_alike_are_separate_series_unless_they_are_years(save):
    path = save(workbook(MASI=index_sheet(DAYS, 10), MSI20=index_sheet(DAYS, 20)), "a.xlsx")
    assert {n: t.frame["close"][0] for n, t in read_many(path).items()} == {"MASI": 10, "MSI20": 20}
    assert read(path, ReadOptions(sheet="2")).frame["close"][0] == 20
    with pytest.raises(InputError, match="Unknown sheet 'MAS'"):
        read(path, ReadOptions(sheet="MAS"))
    years = workbook(_2023=index_sheet([date(2023, 5, 1)], 9), _2024=index_sheet(DAYS, 10))
    assert read(save(years, "b.xlsx")).frame["close"].to_list() == [9, 10, 10]


def test_a_workbook_with_date_and_time_cells(table):
    content = io.BytesIO()
    times = [datetime(2024, 2, 14, 9, 30), datetime(2024, 2, 14, 9, 31)]
    frame = pl.DataFrame(
        {"Date": DAYS[:1] * 2, "Time": [t.time() for t in times], "Close": [1.5, 2.0]}
    )
    frame.write_excel(content)
    assert table(content.getvalue(), "a.xlsx").frame["time"].to_list() == times
