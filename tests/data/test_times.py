import numpy as np
import pandas as pd
import pytest

from svdd_opt.data.columns import read_table
from svdd_opt.data.rows import read_later
from svdd_opt.data.times import Clock

TIMES = pd.date_range("2026-03-01 21:30", periods=60, freq="95min")
SECONDS = (TIMES - pd.Timestamp(0)).total_seconds().astype(int)
FORMATS = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y/%m/%d %H:%M", "%Y%m%dT%H%M%S", "%Y-%m-%d %H:%M:%S,000 UTC"),
    *("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%d.%m.%y %H:%M:%S", "%d/%m/%Y %H.%M.%S", "%d-%b-%y %H:%M:%S"),
    *("%b %d, %Y %I:%M %p", "%A, %d %B %Y %H:%M", "%a %b %d %H:%M:%S %Y", "%Y%m%d%H%M"),
]
COLUMNS = {form: {"time": TIMES.strftime(form)} for form in FORMATS} | {
    "unpadded": {"when": [f"{t.month}/{t.day}/{t.year} {t.hour % 12 or 12}:{t:%M:%S %p}" for t in TIMES]},
    "zone": {"when": TIMES.tz_localize("UTC").tz_convert("America/St_Johns").astype(str)},
    "two columns": {"Date": TIMES.strftime("%d/%m/%Y"), "Time": TIMES.strftime("%H:%M:%S")},
    "dotted clock": {"Date": TIMES.strftime("%d/%m/%Y"), "Time": TIMES.strftime("%H.%M.%S")},
    "numeric date": {"date": TIMES.strftime("%Y%m%d"), "clock": TIMES.strftime("%H:%M")},
    "calendar": {part: getattr(TIMES, part) for part in ("year", "month", "day", "hour", "minute")},
    "unix": {"ts": SECONDS},
    "milliseconds": {"timestamp_ms": SECONDS * 1000},
    "serial": {"Time": SECONDS / 86400 + 25569},
    "beside the export's date": {"exported": "2026-04-01 08:00", "at": TIMES.astype(str)},
}


def save(columns, path):
    frame = pd.DataFrame(columns).assign(level=np.random.default_rng(0).normal(size=60))
    {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[path.suffix](path, index=False)
    return path


@pytest.mark.parametrize("spelling", COLUMNS)
def test_every_spelling_gives_the_same_times(spelling, tmp_path):
    table = read_table(save(COLUMNS[spelling], tmp_path / "a.csv"))
    assert list(table.X) == ["level"] and np.array_equal(table.times, TIMES)
    assert np.array_equal(read_later(tmp_path / "a.csv", table.schema).times, TIMES)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_typed_times(name, tmp_path):
    for columns in ({"at": TIMES}, {"day": TIMES.date, "clock": TIMES.time}):
        assert np.array_equal(read_table(save(columns, tmp_path / name)).times, TIMES)


def test_elapsed_time_is_a_time_and_a_counter_is_not(tmp_path):
    assert read_table(save({"Time (s)": np.arange(60) / 4}, tmp_path / "a.csv")).times.tolist()[:3] == [0, 0.25, 0.5]
    clock = read_table(save({"time": TIMES.strftime("%H:%M")}, tmp_path / "a.csv"))
    assert set(np.diff(clock.times)) == {95 * 60} and clock.stamps[0] == "21:30"
    assert read_table(save({"sample": np.arange(60)}, tmp_path / "a.csv")).times is None


def test_hours_without_minutes(tmp_path):
    table = read_table(save({"when": TIMES.strftime("%d/%m/%y %H")}, tmp_path / "a.csv"))
    assert np.array_equal(table.times, TIMES.floor("h"))


def test_an_unreadable_stamp_keeps_its_row(tmp_path):
    stamps = TIMES.astype(str).tolist()
    stamps[4:8] = ["", "später", "2026-02-30 10:00:00", "2026-03-02 10:75:00"]
    table = read_table(save({"time": stamps}, tmp_path / "a.csv"))
    assert np.flatnonzero(np.isnat(table.times)).tolist() == [4, 5, 6, 7] and table.stamps.tolist() == stamps


def test_a_later_file_keeps_the_order_of_day_and_month(tmp_path):
    schema = read_table(save(COLUMNS["%d/%m/%Y %H:%M"], tmp_path / "a.csv")).schema
    (tmp_path / "b.csv").write_text("time,level\n04/05/2026 10:00,1\n")
    assert read_later(tmp_path / "b.csv", schema).times[0] == np.datetime64("2026-05-04T10:00")


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M"])
def test_a_second_time_stamp_is_no_clock_time_of_the_first(form):
    start, end = (times.strftime(form).to_numpy(object) for times in (TIMES, TIMES + pd.Timedelta("1h")))
    assert np.array_equal(Clock().read([start, end], "."), TIMES)
