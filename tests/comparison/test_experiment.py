from pathlib import Path

import pytest

import svdd_opt
from svdd_opt.comparison import load_experiment
from svdd_opt.comparison.tasks import safe_name

ROOT = Path(__file__).parents[2]
GOOD = 'budget = 5\nseeds = 1\ndatasets = ["banana"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budgit = 5\n" + GOOD, "Unknown key 'budgit'. Did you mean 'budget'?"),
        (GOOD.replace("= 5", "= 0"), "budget: Input should be greater than or equal to 1, got 0"),
        (GOOD.replace("= 5", "= true"), "budget cannot be true"),
        (GOOD.replace("= 5", "= 10000000"), "budget: Input should be less than or equal to 100000"),
        (GOOD.replace("= 1", "= 1000000000"), "seeds must be a whole number from 1 to 1,000"),
        (GOOD.replace("banana", "bananna"), "datasets[1]: Unknown data set 'bananna'"),
        (GOOD.replace('"banana"', '{ file = "absent.csv" }'), "There is no data file"),
        (GOOD.replace('"banana"', '{ name = "banana", options = { nois = 1 } }'), "'nois'"),
        (GOOD.replace('"banana"', '{ name = "banana", options = { n_abnormal = 3 } }'), "rarest class has 3 rows"),
        (GOOD.replace('"banana"', "“banana”"), "straight quotes"),
        ("", "datasets: Field required"),
        (GOOD + 'optimizers = ["tpe", "pos"]', "Did you mean 'pso'"),
        (GOOD + 'optimizers = ["ga", "ga"]', "Give each its own title"),
        (GOOD + 'optimizers = [{ name = "pso", options = { swarmsize = 3 } }]', "Did you mean 'swarm_size'"),
        (GOOD + 'optimizers = [{ name = "pso", options = { swarm_size = 1 } }]', "swarm_size must be"),
        (GOOD + '[objective]\nmetric = "rocauc"', "Did you mean 'roc_auc'"),
        (GOOD + "[objective]\ntest_share = 0.2", "Move it above"),
        (GOOD + "[models.space]\ngama = { low = 1, high = 2 }", "Did you mean 'gamma'"),
        (GOOD + "[models.space]\ngamma = { low = 0, high = 2, log = true }", "models[1].space.gamma: low"),
        (GOOD + "[models.space]\nnu = { low = 0.1, high = 2 }", "nu must be"),
        (GOOD + '[models.space]\nkernel = ["gaussian", "ploy"]', "Did you mean 'poly'"),
        (GOOD + '[models]\nscaling = "zscore"', "Unknown scaling 'zscore'"),
        (GOOD + 'focus = "pos"', "Did you mean 'pso'"),
        (GOOD + "false_alarm_rate = 5", "false_alarm_rate: Input should be less than or equal to 0.5"),
        (GOOD + 'models = ["isolation"]', "Did you mean 'isolation_forest'"),
        (GOOD + "[models]\nparams = { C = 0.1 }\nspace = { nu = [0.1, 0.2] }", "C replaces nu"),
        (GOOD + 'models = ["linear_svm"]\nobjective = { kind = "label-free" }', "needs the labelled objective"),
        (GOOD.replace('"banana"', '{ name = "iris", test_file = "a.csv" }'), "only for a data set with a file"),
        (GOOD + "[models]\npca = 5", "pca can be at most 2"),
        (GOOD + "[models.params]\nkernal = 1", "Did you mean 'kernel'"),
    ],
)
def test_a_mistake_is_named_before_any_work(text, message, tmp_path, cli):
    (tmp_path / "a.toml").write_text(text, encoding="utf-8")
    done = cli("compare", tmp_path / "a.toml", "--out", tmp_path / "out")
    assert done.status == 1 and message in done.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "content",
    [
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        b'Budget = "5"\nseeds = [0]\n[datasets]\nname = "banana"\n# gr\xf6\xdfer\n',
    ],
)
def test_ways_of_typing_the_same_experiment(content, tmp_path):
    (tmp_path / "a.toml").write_text(GOOD)
    expected = load_experiment(tmp_path / "a.toml").model_dump()
    (tmp_path / "a.toml").write_bytes(content)
    assert load_experiment(tmp_path / "a.toml").model_dump() == expected


def test_the_package_ships_the_quickstart_of_the_checkout():
    shipped = Path(svdd_opt.__file__).parent / "cli/templates/quickstart.toml"
    assert shipped.read_text() == (ROOT / "experiments/quickstart.toml").read_text()


def test_any_title_gives_its_own_harmless_folder():
    titles = ["../x", "x", "X", "<b>", "=1+1", "$x_1^{", "con", "", "数据", "a" * 999]
    names = [safe_name(title) for title in titles]
    assert len(set(names)) == len(titles) and all(name.replace("-", "").replace("_", "").isalnum() for name in names)
