import json
import shutil

import pytest

from svdd_opt.comparison import compare, load_results, reproduce_comparison, tables
from svdd_opt.data.writing import write_csv

SMALL = {"budget": 6, "seeds": 2, "optimizers": ["pso", "random"]}
STUDY = "out/studies/plant/svdd/pso/seed-1"


def experiment_in(folder):
    return SMALL | {"datasets": [{"file": str(folder / "plant.csv"), "label": "state"}]}


@pytest.fixture(scope="module")
def made(plant, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    plant(120, 30).assign(flow=lambda frame: frame["flow"] % 5).to_csv(folder / "plant.csv")
    for name, table in tables.csv_files(compare(experiment_in(folder), folder / "out")).items():
        write_csv(table, folder / "out" / name)
    return folder


@pytest.fixture
def here(made, tmp_path):
    return shutil.copytree(made, tmp_path / "copy")


def test_a_folder_moves_with_its_data_and_names_no_place(made, here, cli):
    assert "24 proposals" in cli("reproduce", here / "out").out and "6 proposals" in cli("reproduce", here / STUDY).out
    assert not any(made.name in path.read_text() for path in made.rglob("*") if path.is_file())


@pytest.mark.parametrize("place", ["elsewhere", "elsewhere/renamed.csv"])
def test_it_can_be_told_where_the_data_are_now(place, here, cli):
    (here / "elsewhere").mkdir()
    (here / "plant.csv").rename(here / (place if place.endswith("csv") else f"{place}/plant.csv"))
    assert "--data" in cli("reproduce", here / "out").err
    assert cli("reproduce", here / "out", "--data", here / place).status == 0
    assert load_results(here / "out", data=here / place).model().n_features_in_ == 3


def without_seed_1(content):
    content["scores"] = [row for row in content["scores"] if row["seed"] == 0]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda content: content["scores"][0].update(test=0.123), "final scores, test is 0.123"),
        (lambda content: content["scores"][0].update(detection=0.123), "final scores, detection is 0.123"),
        (lambda content: content["scores"][0].pop("detection"), "final scores, detection is '(absent)'"),
        (lambda content: content["scores"][0].update(trials=3), "stop after 3 trials"),
        (lambda content: content["scores"].insert(0, content["scores"][0] | {"test": 1}), "2 row(s) for plant, svdd"),
        (lambda content: content["scores"].append(content["scores"][0] | {"seed": 7}), "pso, seed 7, and need none"),
        (without_seed_1, "0 row(s) for plant, svdd, pso, seed 1"),
        (lambda content: without_seed_1(content) or content["experiment"].update(seeds=[0]), "pso/seed-1"),
        (lambda content: content["experiment"].update(budget=50), "stop after 6 trials"),
        (lambda content: content["experiment"].update(false_alarm_rate=0.3), "final scores"),
        (lambda content: content.update(scores=[1]), "damaged"),
        (lambda content: content.pop("own"), "damaged"),
    ],
)
def test_an_edited_manifest_is_named(edit, message, here, cli):
    content = json.loads((here / "out/comparison.json").read_text())
    edit(content)
    (here / "out/comparison.json").write_text(json.dumps(content))
    done = cli("reproduce", here / "out")
    assert done.status == 1 and message in done.err


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        (
            f"{STUDY}/trials.jsonl",
            lambda text: text.replace('"loss": 0.', '"loss": 0.0', 1),
            "seed 1: Trial 0: the loss",
        ),
        (
            f"{STUDY}/trials.jsonl",
            lambda text: text.replace('"nu": 0.', '"nu": 0.4').replace('"nu": 0.41,', '"nu": 0.1,', 1),
            "pso, seed 1: Trial 0",
        ),
        (f"{STUDY}/trials.jsonl", lambda text: text[:-9], "has 5 of its 6 trials"),
        ("plant.csv", lambda text: text.replace(",101", ",102", 1), "data have changed"),
        ("out/scores.csv", lambda text: text.replace(",0.", ",0.9", 1), "In scores.csv, row 1 has"),
        ("out/scores.csv", lambda text: text + text.splitlines()[1], "row 7 is not in the record"),
        ("out/trials.csv", lambda text: text[: text.rindex("plant")], "In trials.csv, row 24 is missing"),
        ("out/tables/test_mean_sd.csv", lambda text: text.replace("± 0", "± 1", 1), "test_mean_sd.csv, row 1 has"),
        ("out/tables/test_scores.csv", lambda text: text.replace("pso,random", "random,pso"), "the columns are"),
    ],
)
def test_an_edited_file_is_named(name, edit, message, here, cli):
    (here / name).write_text(edit((here / name).read_text("utf-8")), "utf-8")
    done = cli("reproduce", here / "out")
    assert done.status == 1 and message in done.err


def test_a_narrower_run_says_what_it_leaves_out(here, cli):
    assert len(compare(experiment_in(here) | {"seeds": 1}, here / "out").left_out) == 2
    assert "svdd-opt report" in cli("reproduce", here / "out").err  # the tables are those of the wider run
    assert cli("report", here / "out").status == 0 and reproduce_comparison(here / "out") == 12
    assert "2 stored studies of earlier runs" in (here / "out/report.html").read_text("utf-8")
