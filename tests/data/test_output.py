import numpy as np
import pandas as pd
import pytest

from svdd_opt.data.output import EVENT_COLUMNS, SCORE_COLUMNS, open_output

SCORES = np.array([1 / 3, np.nan, 2.5e-12])
RESULTS = [SCORES, np.array([0.5, 1, 0.01]), np.array([False, True, True]), ["", "a, b", 'x"\ty'], ["", "flow", ""]]
CARRIED = [["007", "=1+1", "-5"]]


def write(path, live=False, then=None, data=None):
    with open_output(path, SCORE_COLUMNS, data, carried=["Score"], live=live) as output:
        output.write(RESULTS, CARRIED)
        output.write(RESULTS, CARRIED)
        if then:
            raise then


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.csv.gz", "a.tsv.bz2", "a.csv.xz"])
def test_the_format_follows_the_ending_and_replaces_its_own_kind(name, tmp_path):
    for live in (False, True, False):
        write(tmp_path / name, live)
    table = pd.read_csv(tmp_path / name, sep="\t" if "tsv" in name.lower() else ",", dtype={"input_Score": str})
    assert list(table) == ["input_Score", *SCORE_COLUMNS] and [path.name for path in tmp_path.iterdir()] == [name]
    assert table["input_Score"].tolist() == ["007", "'=1+1", "-5"] * 2
    assert table["top_features"].fillna("").tolist() == RESULTS[3] * 2 and table["alarm"].tolist() == [0, 1, 1] * 2
    np.testing.assert_allclose(table["score"], np.tile(SCORES, 2), rtol=2e-9)


def test_standard_output(capsys):
    write(None)
    assert capsys.readouterr().out.splitlines()[1:3] == ["007,0.333333333,0.5,0,,", '\'=1+1,,1,1,"a, b",flow']


@pytest.mark.parametrize("name", ["a.xlsx", "a.json", "a.parquet", "a.xlsx.gz"])
def test_other_endings_are_refused(name, tmp_path):
    with pytest.raises(ValueError, match="results are written as"):
        write(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
@pytest.mark.parametrize(
    "content", [b"\nnotes\n", b"\xff\x00", b"my_score,p_value,alarm,top_features\n", b"a,b\n1,2\n"]
)
def test_no_other_file_is_replaced(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match="something else"):
        write(tmp_path / name)
    assert (tmp_path / name).read_bytes() == content


def test_earlier_scores_are_replaced_but_not_by_events_or_as_the_input(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("time,score,p_value,alarm,top_features\n")
    with pytest.raises(ValueError, match="holds the input"):
        write(path, data=path)
    with pytest.raises(ValueError, match="something else"), open_output(path, EVENT_COLUMNS):
        pass
    write(path)
    assert len(pd.read_csv(path)) == 6


def test_no_events_leave_a_header(tmp_path):
    with open_output(tmp_path / "a.csv", EVENT_COLUMNS):
        pass
    assert (tmp_path / "a.csv").read_text() == "start,end,rows,kind,peak_score,top_features\n"


@pytest.mark.parametrize("live", [False, True])
def test_an_error_keeps_the_earlier_result_and_ctrl_c_the_new_rows(live, tmp_path):
    path, earlier = tmp_path / "a.csv", ",".join(SCORE_COLUMNS) + "\n1,1,0,,\n"
    path.write_text(earlier)
    with pytest.raises(ValueError, match="bad row"):
        write(path, live, then=ValueError("bad row"))
    assert path.read_text() == earlier
    assert [len(pd.read_csv(partial)) for partial in tmp_path.glob("partial-*")] == [6] * live
    with pytest.raises(KeyboardInterrupt), open_output(path, SCORE_COLUMNS, live=live):
        raise KeyboardInterrupt
    assert path.read_text() == earlier
    with pytest.raises(KeyboardInterrupt):
        write(path, live, then=KeyboardInterrupt())
    assert len(pd.read_csv(path)) == 6 and len(list(tmp_path.iterdir())) == 1 + live


def test_live_rows_can_be_watched_in_the_file(tmp_path):
    with open_output(tmp_path / "a.csv", SCORE_COLUMNS, live=True) as output:
        output.write(RESULTS)
        assert len(pd.read_csv(tmp_path / "a.csv")) == 3
