import runpy
import sys
from pathlib import Path

from markets import quotes

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "edge_after_costs.py"


def test_the_example_tunes_on_one_day_and_scores_and_refits_on_the_next(
    tmp_path, monkeypatch, capsys
):
    days = [tmp_path / f"BOOK_2024-03-0{day}.csv" for day in (4, 5, 6)]
    for path, frame in zip(days, quotes(18_000, days=3).iter_slices(6_000), strict=True):
        frame.write_csv(path)
    monkeypatch.setattr(sys, "argv", ["example", *map(str, days), "--trials", "2"])
    runpy.run_path(str(EXAMPLE))
    printed = capsys.readouterr().out
    assert "Day 3: Better than no-change" in printed
    assert printed.count("the edge does not exceed the cost") == 3
