import io
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

from svdd_opt.data import decoding, delimited
from svdd_opt.data.cells import parse_number
from svdd_opt.data.columns import Roles, read_table
from svdd_opt.data.decoding import read_text
from svdd_opt.data.source import ReadOptions

NAMES = ["temperature", "pressure", "flow"]


@pytest.fixture(scope="module")
def frame(plant):
    return plant(40, 4)


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def insert(text, line, *added):
    lines = text.splitlines()
    return "\n".join(lines[:line] + list(added) + lines[line:]) + "\n"


def dated(frame, pattern):
    return csv(frame.assign(time=pd.to_datetime(frame["time"]).dt.strftime(pattern)))


SPELLINGS = {
    "semicolons and decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "thousands": lambda f: csv(f.assign(pressure=f["pressure"].map("{:,.2f}".format))),
    "thousands points": lambda f: re.sub(r";1(\d{3},)", r";1.\1", csv(f, sep=";", decimal=",")),
    "tabs": lambda f: csv(f, sep="\t"),
    "bars": lambda f: csv(f, sep="|"),
    "aligned": lambda f: f.drop(columns="time").to_string(index=False),
    "aligned with an index": lambda f: f.drop(columns="time").to_string(),
    "spaces after commas": lambda f: csv(f).replace(",", " , "),
    "all quoted": lambda f: csv(f, quoting=1),
    "bom": lambda f: csv(f).encode("utf-8-sig"),
    "utf-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "windows": lambda f: csv(f.assign(part="Gehäuse 5 °C"), lineterminator="\r\n").encode("cp1252"),
    "old mac": lambda f: csv(f, lineterminator="\r"),
    "excel hint": lambda f: "sep=;\n" + csv(f, sep=";"),
    "title": lambda f: "Pump 3, March\n\n" + csv(f),
    "padded title": lambda f: "Pump 3,,,,,\nRows:,40,,,,\n,,,,,\n" + csv(f),
    "comments": lambda f: insert("# logger 2.1\n" + csv(f), 9, "# restarted, by hand, at, noon, on, day, 2, again"),
    "units": lambda f: insert(csv(f), 1, ",,°C,hPa,l/s,"),
    "no units": lambda f: insert(csv(f), 1, ",,-,-,-,"),
    "empty rows": lambda f: insert(csv(f), 7, "", ",,,,,", "  ") + "\n\n",
    "totals and footer": lambda f: csv(f) + "Total,,1,2,3,\nEnd of export\n",
    "trailing separator": lambda f: csv(f).replace("\n", ",\n"),
    "capitals and spaces": lambda f: csv(f.rename(columns=lambda name: f" {name.upper()} ")),
    "saved index": lambda f: csv(f, index=True),
    "shuffled index": lambda f: csv(f.set_axis(np.random.default_rng(0).permutation(400)[:40]), index=True),
    "day first": lambda f: dated(f, "%d.%m.%Y %H:%M"),
    "month names": lambda f: dated(f, "%b %d, %Y %I:%M %p"),
    "compact stamps": lambda f: dated(f, "%Y%m%d%H%M"),
    "epoch": lambda f: csv(f.assign(time=1_700_000_000 + np.arange(40) ** 2).rename(columns={"time": "when"})),
    "serial dates": lambda f: csv(f.assign(time=46000 + np.arange(40) / 1440)),
    "numeric ids": lambda f: csv(f.assign(part=np.arange(40) % 7).rename(columns={"part": "sensorId"})),
    "code fence": lambda f: f"```csv\n{csv(f)}```\n",
    "joined files": lambda f: csv(f[:25]) + csv(f[25:]),
    "signs set apart": lambda f: csv(f.assign(pressure="+ " + f["pressure"].astype(str))),
    "padded comment and footer": lambda f: insert(csv(f), 9, "# restarted,,,,,") + "End of export,,,,,\n",
    "ranges": lambda f: insert(csv(f), 1, "Unit,,K,hPa,l/s,", "Low limit,,-20,900,0,", ",,-20..20,900-1100,0..50,"),
    "long preamble": lambda f: "".join(f"Setting {n}: on, always\n" for n in range(400)) + csv(f, sep=";"),
    "table of channels above": lambda f: "No,Name,Unit\n1,temperature,K\n2,pressure,hPa\nData\n" + csv(f),
    "group titles": lambda f: ",,Inlet,,Outlet,\n" + csv(f),
    "units in cells": lambda f: csv(f.assign(temperature=f["temperature"].astype(str) + " °C")),
    "inch marks": lambda f: csv(f).replace("P0007", 'pipe 2"').replace("P0031", 'valve 6"'),
    "late umlaut": lambda f: csv(f).replace("P0038", "Gehäuse").encode("cp1252"),
    "one long name": lambda f: csv(f).replace("P0038", "P" * 90),
    "line break in a cell": lambda f: csv(f.assign(part="two\nlines")),
    "typographic minus": lambda f: csv(f).replace(",-", ",\N{MINUS SIGN}"),
}


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("block", [2**23, 700])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_text_file_gives_the_clean_files_table(spelling, block, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 1000 if block > 700 or spelling == "long preamble" else 25)
    table = read_table(write(tmp_path / "x[1].CSV", SPELLINGS[spelling](frame)), Roles(label="State"))
    assert [name.lower() for name in table.X] == NAMES
    assert np.array_equal(table.X, frame[NAMES])
    assert [label.strip() for label in table.labels] == frame["state"].tolist()


def save_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate([list(frame), *frame.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


def save_sheets(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Pump 3"]}).to_excel(book, sheet_name="Cover", index=False)
        frame.assign(time=pd.to_datetime(frame["time"])).to_excel(book, sheet_name="Data", startrow=2, startcol=1)


FORMATS = {
    "a.xlsx": save_sheets,
    "a.xls": save_xls,
    "a.npy": lambda f, path: np.save(path, f[NAMES]),
    "a.npz": lambda f, path: np.savez(path, X=f[NAMES], y=f["state"] == "fault"),
    "columns.npz": lambda f, path: np.savez(path, **f[NAMES]),
    "records.npy": lambda f, path: np.save(path, f[NAMES].to_records(index=False)),
    "a.mat": lambda f, path: scipy.io.savemat(path, {"data": f[NAMES].to_numpy(), "label": np.ones(len(f))}),
    "a.parquet": lambda f, path: f.set_axis(np.arange(len(f)) ** 2).to_parquet(path),
    "zero.svm": lambda f, path: dump_svmlight_file(f[NAMES], np.ones(len(f)), str(path)),
    "one.txt": lambda f, path: dump_svmlight_file(f[NAMES], np.ones(len(f)), str(path), zero_based=False),
    "a.dat": lambda f, path: np.savetxt(path, f[NAMES]),
    "named.dat": lambda f, path: np.savetxt(path, f[NAMES], header=" ".join(NAMES)),
    "bare.csv": lambda f, path: f.to_csv(path, header=False, index=False),
    "numbered.csv": lambda f, path: pd.DataFrame(f[NAMES].to_numpy()).to_csv(path),
    **{f"a.csv.{ending}": lambda f, path: f.to_csv(path) for ending in ("gz", "bz2", "xz", "zip", "tar.gz")},
    "a.jsonl": lambda f, path: f.to_json(path, orient="records", lines=True),
    "a.json": lambda f, path: f.to_json(path, orient="records", indent=1),
    "sparse.npz": lambda f, path: scipy.sparse.save_npz(path, scipy.sparse.csr_array(f[NAMES].to_numpy())),
    "ranked.svm": lambda f, path: dump_svmlight_file(f[NAMES], np.ones(len(f)), str(path), query_id=np.arange(40) // 9),
    "struct.mat": lambda f, path: scipy.io.savemat(path, {"run": {"X": f[NAMES].to_numpy(), "y": np.ones(len(f))}}),
    "lists.parquet": lambda f, path: f.assign(tags=[[1, 2]] * 40, extra=[{"a": 1}] * 40).to_parquet(path),
    "a.arff": lambda f, path: path.write_text(
        "% Pumps\n@relation r\n"
        + "".join(f"@attribute {name} numeric\n" for name in NAMES)
        + "@attribute class {normal,fault}\n@data\n"
        + csv(f[[*NAMES, "state"]], header=False)
    ),
    "toa5.dat": lambda f, path: path.write_text(
        '"TOA5","Well","CR1000","E4668","Std.32","CPU:w.CR1","Sig","Hourly"\n'
        '"TIMESTAMP","RECORD","temperature","pressure","flow"\n"TS","RN","Deg C","hPa","l/s"\n"","","Avg","Smp","Tot"\n'
        + csv(f.assign(part=np.arange(40) + 977).drop(columns="state"), header=False, quoting=2)
    ),
    "labview.txt": lambda f, path: path.write_text(
        "LabVIEW Measurement\t\nDecimal_Separator\t,\n***End_of_Header***\t\n\nChannels\t3\t\t\t\n"
        "Date\t2026/03/14\t2026/03/14\t2026/03/14\t\nX0\t0,0E+0\t0,0E+0\t0,0E+0\t\n***End_of_Header***\t\t\t\t\n"
        "X_Value\ttemperature\tpressure\tflow\tComment\n"
        + f[NAMES].set_axis(np.arange(40) / 8).to_csv(sep="\t", decimal=",", header=False)
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_readings(name, frame, tmp_path):
    FORMATS[name](frame, tmp_path / name)
    np.testing.assert_allclose(read_table(tmp_path / name).X, frame[NAMES], rtol=1e-15)


@pytest.mark.parametrize(
    "name",
    [name for name in FORMATS if name.split(".")[-1] in ("xlsx", "xls", "npy", "npz", "mat", "parquet", "gz", "zip")],
)
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_truncated_file_gets_a_message(name, share, frame, tmp_path):
    FORMATS[name](frame, tmp_path / name)
    content = (tmp_path / name).read_bytes()
    with pytest.raises(ValueError, match=re.escape(name)):
        read_table(write(tmp_path / name, content[: int(share * len(content))]))


@given(
    st.lists(
        st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3), min_size=3, max_size=9
    ),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), ("\t", "."), (" ", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
def test_any_numbers_come_back_exactly(tmp_path, rows, marks, encoding, ending, header):
    written = pd.DataFrame([[0.25, 1.5, -7.0], *rows], columns=["größe", "b", "c"])
    text = csv(written, sep=marks[0], decimal=marks[1], lineterminator=ending, header=header)
    table = read_table(write(tmp_path / "a.txt", text.encode(encoding)), Roles(features=["1", "2", "3"]))
    assert np.array_equal(table.X, written) and table.X.columns[0] == ("größe" if header else "x1")


@given(st.text('01,.;-e"\n\t #a:', max_size=60))
def test_any_text_gives_a_table_or_a_message_of_ours(tmp_path, text):
    try:
        assert len(read_table(write(tmp_path / "a.csv", text)).X)
    except ValueError as error:
        assert "a.csv" in str(error) and type(error.__cause__) in (ValueError, type(None))


@pytest.mark.parametrize(
    ("text", "value"),
    [("(1.5)", -1.5), ("1.5-", -1.5), ("1,234.5", 1234.5), ("12%", 0.12), ("TRUE", 1), ("1,5", None), ("1_0", None)],
)
def test_number_spellings(text, value):
    assert parse_number(text) == value


def test_one_column(tmp_path):
    for text in ("level\n1.5\n2.25\n0.5\n", "level\n1,5\n2,25\n0,5\n", "1.5\n2.25\n0.5\n"):
        assert read_table(write(tmp_path / "a.csv", text)).X.to_numpy().tolist() == [[1.5], [2.25], [0.5]]


def test_all_that_is_left_out_is_said(frame, tmp_path):
    wide = frame.assign(is_anomaly=frame["state"] == "fault", valve=np.arange(40) % 3 // 2, spare=None)
    notes = " ".join(read_table(write(tmp_path / "a.csv", "Pump 3\n" + insert(csv(wide), 5, "") + "Total,,1\n")).notes)
    for expected in ("Read 40 rows", "'Pump 3'", "empty row(s): row 7", "total row(s): row 44"):
        assert expected in notes
    assert re.search(r"only 0/1.*: valve.*--label\): state, is_anomaly.*flow.*: time.*: part.*empty\): spare", notes)


def test_missing_values_stay_rows(tmp_path):
    text = "a,b\nNaN,n/a\n1.5,2\n,3\n#DIV/0!,?\n2.5,7\n0.5,1\n4,4\n"
    assert read_table(write(tmp_path / "a.csv", text)).X.isna().sum(axis=1).tolist() == [2, 0, 1, 2, 0, 0, 0]
    assert len(read_table(write(tmp_path / "a.csv", text.removeprefix("a,b\n"))).X) == 7


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: insert(text, 6, "", 't,p,1,"2,5",3,normal'), r"row 8, column 'pressure': '2,5' does not fit"),
        (lambda text: insert(text, 6, "t,p,1 °C,2,3,", "t,p,1 °F,2,3,"), "'1 °F' is not in the column's unit, °C"),
        (lambda text: insert(text, 30, "t,p,1,2,3,normal,7"), "Row 31 has more than 6 cells"),
        (lambda text: insert(text, 30, "t,p" + ",1" * 30), "Row 31 has more than 6 cells"),
        (lambda text: insert(text, 39, 't,p,"1,2,3,normal'), "Row 40 opens a quote"),
        (lambda text: insert(text, 9, 't,"p, q,1,2,3,normal'), "Row 10 opens a quote"),
        (lambda text: text.replace("P0007", '"see log').replace("P0008", 'valve 6"'), "Row 9 opens a quote"),
        (lambda text: "a b c\n1.5 2.25 3\n10.5 3\n100.5 2 3\n1 2 7\n", "Row 3 has 2 cells, not 3"),
        (lambda text: '{"a": 1}\n{"a": \n', "Row 2 is no JSON"),
        (lambda text: "@relation r\n@attribute a string\n@data\nx\n", "string attributes"),
        (lambda text: insert(text, 20, "time,part,flow,pressure,temperature,state"), "Row 21 holds names"),
        (lambda text: text + "\nSummary\nsensor,,least,most\nflow,,27,33\n", "Row 44 holds names"),
        (lambda text: text.splitlines()[0], "no data rows"),
        (lambda text: "", "empty"),
        (lambda text: "a;b\n1,234;5\n2,345;6\n3,456;9\n", "decimals or thousands"),
        (lambda text: "a;b\n1.035;5\n987;6\n1.024;9\n", "decimals or thousands"),
        (lambda text: "a,b\n1,5,2,5\n3,5,4,5\n1,5,1,5\n", "has 2 names"),
        (lambda text: "a,b\nx,y\nz,w\n", "no column of readings"),
        (lambda text: ",".join("1" * 10_001), "the limit is 10,000"),
        (lambda text: "1 99999999:1\n", "the limit is 10,000"),
    ],
)
def test_a_faulty_file_gets_a_message_that_names_the_cause(edit, message, frame, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_table(write(tmp_path / "a.csv", edit(csv(frame))))


def test_options_override_what_is_found(frame, tmp_path):
    path = write(tmp_path / "a.csv", "400;402\n1,234;5\n2,345;6\n1,001;4\n".encode("utf-32"))
    table = read_table(path, options=ReadOptions(decimal=",", header_row=1, encoding="utf-32"))
    assert table.X.to_dict("list") == {"400": [1.234, 2.345, 1.001], "402": [5, 6, 4]}
    save_sheets(frame, tmp_path / "a.xlsx")
    assert len(read_table(tmp_path / "a.xlsx", Roles(ignore=["FLOW"]), ReadOptions(sheet="data")).X.columns) == 2
    with pytest.raises(ValueError, match="Choose from: Cover, Data"):
        read_table(tmp_path / "a.xlsx", options=ReadOptions(sheet="March"))


def test_python_objects_and_huge_sheets_are_refused(frame, tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([[{}]], dtype=object))
    with pytest.raises(ValueError, match="Python objects"):
        read_table(tmp_path / "a.npz")
    buffer = io.BytesIO()
    frame.to_excel(buffer)
    with zipfile.ZipFile(buffer) as old, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'G41"', b'XFD1048576"'))
    with pytest.raises(ValueError, match="the limit is 2 GiB"):
        read_table(tmp_path / "a.xlsx")


def test_a_formatted_empty_cell_does_not_make_a_sheet_huge(frame, tmp_path):
    frame.to_excel(tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    book.active["BZ1048576"].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    assert np.array_equal(read_table(tmp_path / "a.xlsx").X, frame[NAMES])


def test_remarks_on_a_sheet(frame, tmp_path):
    rows = frame[NAMES].to_numpy().tolist()
    pd.DataFrame(
        [*rows[:9], ["# cleaned", "", ""], *rows[9:], [""] * 3, ["Signed, Kim", "", ""]], columns=NAMES
    ).to_excel(tmp_path / "a.xlsx", index=False)
    assert np.array_equal(read_table(tmp_path / "a.xlsx").X, frame[NAMES])


def test_the_manual_shows_what_is_printed(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/files.md").read_text(encoding="utf-8")
    content, printed = re.findall(r"```text\n(.*?)```", page, re.DOTALL)[:2]
    monkeypatch.chdir(tmp_path)
    assert read_table(write(Path("pump.csv"), content)).notes == printed.splitlines()


def test_two_structs_are_asked_about(tmp_path):
    X = np.random.default_rng(0).normal(size=(2, 12, 3))
    sets = {"train": {"X": X[0], "y": np.ones(12)}, "test": {"X": X[1], "y": -np.ones(12)}}
    scipy.io.savemat(tmp_path / "a.mat", sets)
    with pytest.raises(ValueError, match=r"train\.X.*test\.X.*--sheet"):
        read_table(tmp_path / "a.mat")
    table = read_table(tmp_path / "a.mat", options=ReadOptions(sheet="train.X"))
    assert np.array_equal(table.X, X[0]) and set(table.labels) == {1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_small_file_becomes_text(encoding, tmp_path):
    assert read_text(write(tmp_path / "a", 'name = "Kühler °C"\r\n'.encode(encoding))) == 'name = "Kühler °C"\n'
