"""No row and no column goes astray."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from svdd_opt.data import decoding, delimited
from svdd_opt.data.columns import Roles, read_table
from svdd_opt.data.rows import read_later
from svdd_opt.data.schema import Schema
from svdd_opt.data.source import ReadOptions

NAMES = ["temperature", "pressure", "flow"]


@pytest.fixture
def read(tmp_path):
    def run(content, roles=None, missing=(), **saving):
        text = content if isinstance(content, str) else content.to_csv(index=False, **saving)
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "a.csv", roles, ReadOptions(missing=missing))

    return run


def same(table, frame):
    return np.array_equal(table.X, np.asarray(frame, dtype=float), equal_nan=True)


@pytest.mark.parametrize("block", [2**22, 300])
@pytest.mark.parametrize("unclear_rows", [0, 400])
def test_the_decimal_mark_is_not_settled_by_idle_rows(block, unclear_rows, read, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block)
    table = read("a;b\n" + "0;0\n" * 1500 + "12,345;3,125\n" * unclear_rows + "70,125;4,5\n")
    assert same(table, [[0, 0]] * 1500 + [[12.345, 3.125]] * unclear_rows + [[70.125, 4.5]])
    with pytest.raises(ValueError, match=r"row 1502.*--decimal"):
        read("a;b\n" + "0;0\n" * 1500 + "12,345;3,125\n")


def test_rows_are_not_judged_by_their_words(plant, read):
    frame = plant(30)[NAMES]
    for names in (["B"] * 9 + ["# 4"] * 12 + ["Total"] * 9, ["B"] * 29 + ["Max"], ["#7"] + ["B"] * 28 + ["mean"]):
        assert same(read(frame.set_axis(names).rename_axis("line").reset_index()), frame)


@pytest.mark.parametrize("statistic", ["sum", "mean", "max"])
def test_a_total_is_known_by_its_numbers(statistic, plant, read):
    frame = plant(30).set_index("part")[NAMES]
    table = read(pd.concat([frame, frame.agg([statistic]).round(2)]).reset_index())
    assert same(table, frame) and "total row(s): row 32" in " ".join(table.notes)


def test_a_total_among_names_of_rows_is_known_by_its_lack_of_a_time_stamp(plant, read):
    frame = plant(30)[["part", "time", *NAMES]].assign(part=["A"] * 29 + ["Max"])
    assert same(read(frame.to_csv(index=False) + "Total,,1,2,3\n"), frame[NAMES])


@pytest.mark.parametrize("first", ["time", "part", None])
@pytest.mark.parametrize("word", ["", "Comm Fail", "NaN"])
def test_an_outage_at_either_end_is_data(first, word, plant, read):
    frame = plant(30).assign(time=lambda f: pd.to_datetime(f["time"]).dt.strftime("%a %d %b %Y %H:%M"))
    out = frame.index.to_series().isin([0, 1, 27, 28, 29])
    cells = frame[NAMES].astype(object).mask(out, word, axis=0)
    table = read(pd.concat([frame[[first] if first else []], cells], axis=1))
    # A line with nothing on it is no row.
    assert same(table, frame[NAMES].mask(out, axis=0) if first or word else frame[NAMES][~out])


def test_a_blank_in_aligned_text_is_refused(plant, read):
    frame = plant(30)[NAMES]
    frame.iloc[3, 1] = np.nan
    with pytest.raises(ValueError, match="Row 5 has 2 cells, not 3"):
        read(frame.to_string(index=False, na_rep=""))


RANDOM = np.random.default_rng(5)
SLOW = (55 + np.arange(300) / 40).round()
FEW = RANDOM.integers(0, 12, 300)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        *[(name, SLOW, "reading") for name in ("T_winding", "T", "t_in", "temp_sample", "time_constant_gain")],
        *[(name, FEW, "reading") for name in ("offset_y", "fault_current", "speed_target", "parts_per_batch")],
        ("cycle_time", RANDOM.normal(30, 1, 300), "reading"),
        ("label", RANDOM.normal(size=300), "reading"),
        ("viscosity_index", RANDOM.permutation(900)[:300], "reading"),
        ("setpoint", np.linspace(5, 9, 300), "reading"),
        ("run", FEW % 2, "reading"),
        *[(name, FEW % 2, "label") for name in ("is_anomaly", "Machine failure", "ATTACK_FLAG", "y", "changepoint")],
        ("verdict", np.where(FEW, "OK", "Fail"), "label"),
        *[(name, np.arange(300) % 60, "counter") for name in ("sample", "cycle", "Row No.")],
        *[(name, np.arange(300) // 50 + 3, "identifier") for name in ("unit", "engine_no", "Batch")],
        ("serial_number", RANDOM.permutation(900)[:300], "identifier"),
        ("order", [f"B{row // 30}" for row in range(300)], "identifier"),
        ("valve", np.where(FEW % 2, "ON", " off"), "category"),
        ("size", np.where(FEW % 2, "500 g", "1 kg"), "category"),
        ("comment", np.where(FEW % 2, "checked", "cleaned"), "text"),
        ("found", [f"leak {row}" if row % 20 == 0 else "dry" for row in range(300)], "text"),
        ("spare", np.where(FEW > 8, 1.5, np.nan), "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_is_left_out_only_if_name_and_values_agree(name, values, role, plant, read):
    table = read(plant(300)[NAMES].assign(**{name: values}))
    assert {column.name: column.role for column in table.roles} == dict.fromkeys(NAMES, "reading") | {name: role}
    assert (name in table.X, name in table.categories) == (role == "reading", role == "category")


def test_every_column_is_named_and_the_doubtful_come_first(plant, read):
    frame = plant(60)[NAMES].assign(**{f"probe_{n}": RANDOM.normal(size=60) for n in range(40)}, alarm=FEW[:60] % 2)
    table = read(frame)
    assert table.roles[0].name == "alarm" and table.roles[0].doubtful and "alarm" in table.notes[1]
    assert all(name in " ".join(table.notes) for name in frame)


def test_categories_follow_the_options(plant, read):
    frame = plant(60)[[*NAMES, "part"]].assign(grade=["Thin", "THIN ", "thick", "", "n/a"] * 12)
    assert read(frame).categories["grade"][:5].fillna("?").tolist() == ["thin", "thin", "thick", "?", "?"]
    assert list(read(frame, Roles(ignore=["grade"], features=["part"])).categories) == ["part"]


@pytest.mark.parametrize("code", [-9999, -999.25, -200, 9999, 32767, -1, 9.9e37])
def test_a_code_far_from_the_readings_is_missing(code, plant, read, tmp_path):
    frame = plant(200)[["pressure", "flow"]]
    coded = RANDOM.random(frame.shape) < 0.1
    table = read(frame.mask(coded, code))
    assert same(table, frame.mask(coded))
    assert list(table.missing["flow"].values()) == [coded[:, 1].sum()] and table.roles[0].doubtful
    (tmp_path / "b.csv").write_text(f"pressure,flow\n1013,{code}\n")
    assert same(read_later(tmp_path / "b.csv", table.schema), [[1013, np.nan]])
    assert same(read(frame.mask(coded, code), missing=["none"]), frame.mask(coded, code))


def test_values_that_only_look_like_codes_are_readings(read):
    frame = pd.DataFrame(
        {
            "idle": np.where(FEW, RANDOM.normal(900, 5, 300), 0),
            "hPa": np.where(FEW, RANDOM.integers(1005, 1009, 300), 999),
            "cold": RANDOM.integers(-200, -150, 300),
            "gear": RANDOM.choice([-5, 1, 2], 300),
            "limit": np.where(FEW, RANDOM.normal(20, 1, 300), 1500),
        }
    )
    assert same(read(frame), frame)


def test_codes_of_several_kinds_and_in_wide_columns(read):
    frame = pd.DataFrame({"gas": RANDOM.uniform(2, 1500, 300), "air": RANDOM.uniform(-5, 40, 300)})
    coded = frame.mask(pd.Series(FEW == 0), -200, axis=0).mask(pd.Series(FEW == 1), -9999, axis=0)
    assert same(read(coded), frame.mask(pd.Series(FEW < 2), axis=0))


def test_words_and_named_values_are_missing_in_readings_and_labels(plant, read):
    frame = plant(40)[NAMES].astype(object).assign(label=["0"] * 35 + ["1", "null", "-9999", "Bad Input", "7"])
    frame.iloc[0, :3], frame.iloc[5:8, 2], frame.iloc[9, 1] = "Shutdown", "Scan Off", 7
    table = read(frame, Roles(label="label"), missing=["7"])
    assert table.missing == {
        "temperature": {"Shutdown": 1},
        "pressure": {"Shutdown": 1, "7": 1},
        "flow": {"Shutdown": 1, "Scan Off": 3},
    }
    assert table.X.isna().sum().tolist() == [1, 2, 4] and np.isnan(table.labels[36:]).all() and table.labels[35] == 1


def test_several_files_are_separate_runs(plant, tmp_path):
    frames = [plant(20, seed=seed) for seed in range(3)]
    frames[0].to_csv(tmp_path / "run2.csv", index=False)
    frames[1].iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "run10.csv", index=False, sep=";", decimal=",")
    frames[2].drop(columns="flow").to_excel(tmp_path / "last.xlsx", index=False)
    table = read_table([tmp_path / "run*.csv", tmp_path / "last.xlsx", tmp_path / "run2.csv"])
    assert same(table, pd.concat([*frames[:2], frames[2].assign(flow=np.nan)])[NAMES]) and list(table.X) == NAMES
    assert table.runs.tolist() == [0] * 20 + [1] * 20 + [2] * 20 and table.rows.tolist() == [*range(2, 22)] * 3
    assert np.array_equal(table.times, pd.to_datetime(pd.concat(frames)["time"])) and "lacks flow" in str(table.notes)
    frames[0].add_prefix("other_").to_csv(tmp_path / "run3.csv", index=False)
    with pytest.raises(ValueError, match="same column names"):
        read_table(tmp_path / "run*.csv")
    with pytest.raises(ValueError, match="no data file"):
        read_table(tmp_path / "absent*.csv")


def test_each_machine_is_a_run(plant, read):
    assert read(plant(60).assign(unit=np.repeat([7, 3, 9], 20))).runs.tolist() == np.repeat([0, 1, 2], 20).tolist()


@pytest.mark.parametrize("order", ["time", "tag"])
@pytest.mark.parametrize("names", [("tag", "value"), ("what", "amount")])
def test_a_long_file_is_its_wide_file(order, names, plant, read, tmp_path):
    wide = plant(50)[["time", *NAMES]]
    wide.iloc[7, 2] = np.nan
    long = wide.melt("time", var_name="tag").dropna().sort_values(order, kind="stable").assign(quality="Good", name="A")
    table = read(long.rename(columns=dict(zip(("tag", "value"), names, strict=True))))
    assert same(table, wide[list(table.X)]) and table.stamps.tolist() == wide["time"].tolist()
    assert same(read_later(tmp_path / "a.csv", table.schema), table.X)
    assert same(read_later(tmp_path / "a.csv", Schema.from_names(NAMES)), wide[NAMES])
    assert same(read_later(tmp_path / "a.csv", Schema.from_dict(table.schema.to_dict())), table.X)


def test_tags_logged_at_different_times(read):
    lines = [(second, "fast", second / 7) for second in range(0, 600, 10)]
    lines += [(second + 2, "slow", second % 77) for second in range(0, 300, 30)]
    table = read(pd.DataFrame(sorted(lines), columns=["time", "tag", "value"]), Roles(features=["fast", "slow"]))
    held = np.repeat(np.arange(0, 300, 30) % 77, 3)
    assert same(table, np.column_stack([np.arange(0, 600, 10) / 7, [*held, *[np.nan] * 30]]))


def test_one_sensor_with_a_grade_is_not_a_long_file(plant, read):
    table = read(plant(60)[["time", "flow"]].assign(grade=["a", "b"] * 30))
    assert (list(table.X), list(table.categories)) == (["flow"], ["grade"])


@settings(max_examples=200)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([12, 25, 70]),
    marks=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), ("\t", "."), ("|", ".")]),
    first=st.sampled_from([None, "%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M", "%b %d %Y %I:%M %p", "names"]),
    preamble=st.lists(
        st.sampled_from(["Pump 3", "", "# v2.1", "Rate|10", "Operator|Kim", "Gain|1|1|1\n**"]), max_size=3
    ),
    heading=st.sampled_from([None, ["°C", "bar", "l/min"], ["[K]", "[-]", "[%]"], ["0..100", "0..16", "0..250"]]),
    absent=st.sampled_from(["", "NaN", "Bad Input", "I/O Timeout", "#N/A", "-9999"]),
    extras=st.sets(st.sampled_from(["unit", "idle", "remarks", "footer", "comment", "crlf", "cp1252", "small blocks"])),
)
def test_what_is_read_is_what_was_written(tmp_path, seed, rows, marks, first, preamble, heading, absent, extras):
    random, (separator, decimal) = np.random.default_rng(seed), marks
    values = random.normal([70, 4, 120], [2, 0.2, 5], (rows, 3)).round(random.choice([1, 2, 3, 12]))
    values[: rows // 2] *= "idle" not in extras
    values[(random.random((rows, 3)) < 0.1) & (np.arange(rows) % 3 == 0)[:, None]] = np.nan
    cells = pd.DataFrame(values, columns=NAMES).map(lambda v: f"{v!r}".removesuffix(".0").replace(".", decimal))
    cells["temperature"] += " °C" if "unit" in extras else ""
    cells = cells.mask(np.isnan(values), absent)
    if first:
        stamps = pd.date_range("2026-01-30 22:00", periods=rows, freq="h").strftime(first)
        cells.insert(0, "key", random.choice(["A", "# 2", "Max", "Total"], rows) if first == "names" else stamps)
    if "remarks" in extras:
        cells["remark"] = random.choice(["", "fine", '6" valve', "two\nlines", f"a{separator} b"], rows)
    header, body = cells.to_csv(sep=separator, index=False, lineterminator="\n").split("\n", 1)
    lines = [*(line.replace("|", separator) for line in preamble), header]
    lines += [separator.join([""] * bool(first) + heading)] if heading else []
    text = (
        "\n".join([*lines, body]) + "# restarted\n" * ("comment" in extras) + "End of export\n" * ("footer" in extras)
    )
    path = tmp_path / "a.csv"
    path.write_text(text, "cp1252" if "cp1252" in extras else "utf-8", newline="\r\n" if "crlf" in extras else "\n")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", 900 if "small blocks" in extras else 2**22)
        patch.setattr(delimited, "HEAD_ROWS", 40 if "small blocks" in extras else 1000)
        try:
            table = read_table(path)
        except ValueError as error:
            assert "--decimal" in str(error) and np.array_equal(values, values.round(3), equal_nan=True)
            return
        kept = values if first or absent or "remarks" in extras else values[~np.isnan(values).all(axis=1)]
        assert list(table.X) == NAMES and same(table, kept) and same(read_later(path, table.schema), kept)


@pytest.mark.parametrize("block", [2**22, 1000])
@pytest.mark.parametrize("every", [7, 1000])
def test_odd_lines_in_a_large_file(block, every, plant, read, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block)
    frame = plant(3000)
    frame.loc[5::every, "part"] = 'a\nb, "c"\n\n# d\ne'
    rows = frame.to_csv(index=False, lineterminator="|").split("|")
    text = "\n".join([*rows[:90], "# cleaned", *rows[90:2500], "Restart", *rows[2500:], "End", ""])
    table = read(text, Roles(features=["part"]))
    assert np.array_equal(table.X.dropna(), frame[NAMES]) and table.rows[table.X["flow"].isna()].tolist() == [2502]
    assert table.rows[-1] == 3003 and table.categories["part"].iloc[5] == 'a b, "c" # d e'
