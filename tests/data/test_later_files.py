"""Files and pipes that are read under a training file's schema."""

import io
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.io

from svdd_opt.data import decoding, delimited
from svdd_opt.data.columns import read_table
from svdd_opt.data.rows import open_rows, read_later
from svdd_opt.data.schema import Schema
from svdd_opt.data.source import ReadOptions

NAMES = ["temperature", "pressure", "flow"]
HEADER = "time,part,temperature,pressure,flow,state,grade\n"


@pytest.fixture(scope="module")
def schema(plant, tmp_path_factory):
    path = tmp_path_factory.mktemp("training") / "a.csv"
    plant(60).assign(grade=["thin", "thick"] * 30).to_csv(path, index=False)
    return Schema.from_dict(json.loads(json.dumps(read_table(path).schema.to_dict())))


def batches(path, schema, **options):
    with open_rows(path, schema, **options) as rows:
        return list(rows), rows


@pytest.mark.parametrize(
    "damage", [{"features": []}, {"features": "flow"}, {"codes": {"flow": ["x"]}}, {"time_form": "%"}, {"other": 1}]
)
def test_a_damaged_schema_is_refused(damage, schema):
    assert Schema.from_dict(schema.to_dict()) == schema
    with pytest.raises(ValueError, match="damaged"):
        Schema.from_dict(schema.to_dict() | damage)


def test_columns_match_by_name_or_by_order(schema, plant, tmp_path):
    frame, path = plant(30, 5, seed=1).assign(grade="Thin"), tmp_path / "a.csv"
    for changed, header in (
        (frame.iloc[:, ::-1].rename(columns=str.upper), True),
        (frame, False),
        (frame[NAMES], False),
    ):
        changed.to_csv(path, index=False, header=header, sep=";", decimal=",")
        later = read_later(path, schema)
        assert np.array_equal(later.X, frame[NAMES]) and ("by their order" in str(later.notes)) != header
        if changed.shape[1] > 3:
            assert set(later.categories["grade"]) == {"thin"} and later.labels.tolist() == frame["state"].tolist()
            assert np.array_equal(later.times, pd.to_datetime(frame["time"]))
    frame.drop(columns="flow").to_csv(path)
    with pytest.raises(ValueError, match="lacks 1 of the model's 3 columns: flow"):
        read_later(path, schema)
    assert set(read_later(path, Schema.from_names(NAMES, constants={"flow": 2})).X["flow"]) == {2}


def test_later_labels_are_read_as_the_training_labels_were(plant, tmp_path):
    plant(30)[NAMES].assign(anomaly=0, changepoint=0).to_csv(tmp_path / "a.csv")
    plant(30)[NAMES].assign(changepoint=0, anomaly=[0] * 5 + [1] * 25).to_csv(tmp_path / "b.csv")
    schema = read_table(tmp_path / "a.csv").schema
    assert schema.read_labels(read_later(tmp_path / "b.csv", schema).labels).signs.tolist() == [1] * 5 + [-1] * 25


def test_missing_readings_are_counted_over_all_batches(schema, plant, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 40)
    flow = ["Bad Input", -9999, 31.5, "", "inf", 77] * 50
    plant(300).assign(flow=flow).to_csv(tmp_path / "a.csv", index=False)
    found, rows = batches(tmp_path / "a.csv", schema, options=ReadOptions(missing=["77"]))
    assert len(found) > 3 and np.concatenate([batch.rows for batch in found]).tolist() == [*range(2, 302)]
    assert rows.missing == {"flow": dict.fromkeys(["Bad Input", "-9999", "empty", "inf", "77"], 50)}
    assert np.isfinite(np.concatenate([batch.X[:, 2] for batch in found])).sum() == 50


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_carried_cells_stay_as_they_were(name, schema, plant, tmp_path):
    times = pd.date_range("2026-03-14", periods=30, freq="D" if name == "a.parquet" else "12h")
    frame = plant(30)[NAMES].assign(
        time=times, order=pd.array([4001234, None] * 15, "Int64"), code=["007", "1.50"] * 15
    )
    {"a.csv": frame.to_csv, "a.xlsx": frame.to_excel, "a.parquet": frame.to_parquet}[name](tmp_path / name, index=False)
    (batch,), rows = batches(tmp_path / name, schema)
    assert rows.carried == ["time", "order", "code"] and batch.carried[1:] == [
        ["4001234", ""] * 15,
        ["007", "1.50"] * 15,
    ]
    assert batch.carried[0] == batch.stamps.tolist() == times.strftime("%Y-%m-%d %H:%M:%S").tolist()


def test_one_row_of_a_matlab_file_is_a_row(schema, tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"X": [[1.5, 1013, 30]]})
    assert read_later(tmp_path / "a.mat", schema).X.to_numpy().tolist() == [[1.5, 1013, 30]]


@pytest.fixture
def pipe(monkeypatch):
    """`send(bytes)` writes to a real pipe on standard input; `soon(f)` fails if f waits for more."""
    (reading, writing), threads_before = os.pipe(), set(threading.enumerate())
    with ThreadPoolExecutor(1) as pool, os.fdopen(reading, "rb") as source, os.fdopen(writing, "wb", 0) as sink:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(source))
        yield sink, lambda function, *arguments: pool.submit(function, *arguments).result(20)
        # The next pipe gets the same descriptor, and a reader that is still on its way would take that one's bytes.
        sink.close()
        for thread in set(threading.enumerate()) - threads_before:
            thread.join(5 if thread.daemon else 0)


def test_each_line_of_a_pipe_is_answered_before_the_next(schema, pipe):
    sink, soon = pipe
    sink.write(b"Logger 7\r\n" + HEADER.encode())
    opening = open_rows("-", schema)
    rows = soon(opening.__enter__)
    sink.write(b",,K,hPa,l/s,,\r\n")
    found = iter(rows)
    lines = {
        b"2026-03-14 00:00,P1,Bad,Bad,Bad,normal,thin": None,
        b"2026-03-14 00:01,P2,1.5,1013,30,fault,THICK": None,
        b"2026-03-14 00:02,P3,1.5,1013,30,normal,thin,1,2": "more than 7 cells",
        b'2026-03-14 00:03,"P4,1.5,1013,30,normal,thin': "quote",
        b"2026-03-14 00:04,P\xff,1.5,1013,30,normal,thin": "not utf-8",
        b'2026-03-14 00:05,P6,"1,5",1013,30,normal,thin': "decimal mark",
        b"2026-03-14 00:06": "1 cell",
        b"2026-03-14 00:07,Total,1.5,1013,30,normal,thin": None,
    }
    for minute, (line, problem) in enumerate(lines.items()):
        sink.write(line + b"\r\n")
        batch = soon(next, found)
        assert batch.rows.tolist() == [4 + minute] and batch.times[0] == np.datetime64(f"2026-03-14T00:0{minute}")
        assert problem in batch.problems[0] if problem else not batch.problems
        expected = [np.nan] * 3 if problem or not minute else [1.5, 1013, 30]
        assert np.array_equal(batch.X, [expected], equal_nan=True)
    sink.close()
    assert soon(next, found, None) is None and "5 line(s) could not be read." in rows.notes
    opening.__exit__(None, None, None)


@pytest.mark.parametrize("line", ["1.5 1013 30", "1,5;1013;30", "1.5,1013,30", "2026-03-14 00:01,P2,1.5,1013,30,,thin"])
def test_the_first_row_starts_a_pipe_without_a_header(line, schema, pipe):
    sink, soon = pipe
    sink.write(line.encode() + b"\n")
    opening = open_rows("-", schema)
    assert soon(next, iter(soon(opening.__enter__))).X.tolist() == [[1.5, 1013, 30]]
    opening.__exit__(None, None, None)


def test_a_title_with_a_number_is_not_the_first_row_of_a_pipe(pipe):
    sink, soon = pipe
    sink.write(b"Pump 3\n")
    threading.Timer(0.1, sink.write, [b"line,a\nA,2\n"]).start()
    opening = open_rows("-", Schema.from_names(["a"], ["line", "a"]))
    assert soon(next, iter(soon(opening.__enter__))).X.tolist() == [[2]]
    opening.__exit__(None, None, None)


def test_a_long_pipe_gives_a_row_once_its_tags_have_come(plant, pipe, tmp_path):
    long = plant(20)[["time", *NAMES]].melt("time", var_name="tag").sort_values("time", kind="stable")
    long.to_csv(tmp_path / "a.csv", index=False)
    table, (sink, soon) = read_table(tmp_path / "a.csv"), pipe
    lines = (tmp_path / "a.csv").read_bytes().splitlines(keepends=True)
    sink.write(lines[0])
    opening = open_rows("-", table.schema)
    found = iter(soon(opening.__enter__))
    for row in range(3):
        sink.write(b"".join(lines[1 + 3 * row : 4 + 3 * row]))
        assert np.array_equal(soon(next, found).X, table.X[row : row + 1])
    opening.__exit__(None, None, None)


def test_a_bulk_pipe_comes_in_large_batches_and_outlives_a_bad_line(schema, plant, pipe):
    frame = plant(20_000).assign(grade="thin")
    frame.loc[::500, "part"] = "two\nlines"
    text = frame.to_csv(index=False).replace("P7001,", '"P7001,')

    def send():
        with pipe[0], open(pipe[0].fileno(), "wb", closefd=False) as buffered:
            buffered.write(text.encode())

    threading.Thread(target=send).start()
    found = batches("-", schema)[0]
    expected = frame[NAMES].mask(frame["part"] == "P7001", axis=0)
    assert np.array_equal(np.concatenate([batch.X for batch in found]), expected, equal_nan=True) and len(found) < 100


def test_a_program_ends_while_its_pipe_stays_open():
    program = (
        "from svdd_opt.data.rows import open_rows; from svdd_opt.data.schema import Schema\n"
        "with open_rows('-', Schema.from_names(['a', 'b'])) as rows: print(next(iter(rows)).X.tolist())"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(b"a,b\n1,2\n")
        child.stdin.flush()
        assert child.wait(60) == 0 and child.stdout.read().strip() == b"[[1.0, 2.0]]"
