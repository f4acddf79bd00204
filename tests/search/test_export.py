import json
from wsgiref.util import setup_testing_defaults

import optuna
import pytest
from optuna_dashboard import wsgi

from svdd_opt.search import Float, Int, Study
from svdd_opt.search.export import export_to_optuna

SPACE = {"x": Float(0.01, 1, log=True), "kind": ["a", "b"], "n": Int(1, 3, when={"kind": "b"})}


def objective(params):
    return params["x"] / (params["kind"] == "b")


def test_studies_reach_optuna_once_and_the_dashboard_serves_them(tmp_path):
    address, folder = f"sqlite:///{tmp_path}/all.db", tmp_path / "runs"
    for count in (8, 12):
        studies = {name: Study(objective, SPACE, name, path=folder / name).run(count) for name in ("ga", "pso")}
        assert export_to_optuna(folder, address) == ["runs/ga", "runs/pso"]
    for name, study in studies.items():
        copy = optuna.load_study(study_name=f"runs/{name}", storage=address)
        assert [trial.params for trial in copy.trials] == [trial.params for trial in study.trials]
        assert [trial.state.name for trial in copy.trials] == ["FAIL" if t.error else "COMPLETE" for t in study.trials]
        assert copy.best_value == study.best.loss

    request = {"PATH_INFO": "/api/studies/1"}
    setup_testing_defaults(request)
    page = json.loads(b"".join(wsgi(address)(request, lambda *status: None)))
    assert (page["name"], len(page["trials"])) == ("runs/ga", 12)

    Study(objective, SPACE, "ga", seed=1, path=tmp_path / "other/runs/ga").run(2)
    with pytest.raises(ValueError, match="another study named"):
        export_to_optuna(tmp_path / "other/runs", address)
