"""On real Dask clusters, on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import optuna
import psutil
import pytest
from distributed import Client
from sklearn.ensemble import IsolationForest

from svdd_opt.comparison import compare, reproduce_comparison, running
from svdd_opt.data import make_banana
from svdd_opt.search import Float, Int, Study, connect, optuna_sampler
from svdd_opt.search.optimizers import optimizer_names

EXPERIMENT = {"datasets": ["banana", "breast_cancer"], "budget": 25, "seeds": 2}


def outcome(results):
    return results.trials.drop(columns=["seconds", "overhead"]).to_csv(), results.scores.to_csv()


@pytest.fixture(scope="module")
def expected():
    return outcome(compare(EXPERIMENT))


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_give_the_same_trials(workers, expected):
    environment = dict(os.environ)
    assert outcome(compare(EXPERIMENT, workers=workers)) == expected
    assert dict(os.environ) == environment


@contextmanager
def separate_cluster(folder):
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
    commands = [["scheduler", "--port", "0"], ["worker", "--nthreads", "1"], ["worker", "--nthreads", "1"]]
    options = {"cwd": folder, "stderr": subprocess.DEVNULL}
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command, *loopback], **options) for command in commands
    ]
    try:
        with Client(scheduler_file=folder / "scheduler.json", timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield json.loads((folder / "scheduler.json").read_text())["address"], client
    finally:
        for process in processes:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
            process.kill()
            process.wait()


def test_a_separate_cluster_that_loses_a_worker_gives_the_same_trials(expected, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_SLICE_SECONDS", 0.01)  # studies then come back in many slices
    killed_at = []
    with separate_cluster(tmp_path) as (address, client):
        victim = next(iter(client.run(os.getpid).values()))

        def kill_once_under_way():
            while len(list(tmp_path.rglob("trials.jsonl"))) < 3:
                time.sleep(0.01)
            psutil.Process(victim).kill()
            killed_at.append(sum(len(path.read_text().splitlines()) - 1 for path in tmp_path.rglob("trials.jsonl")))

        threading.Thread(target=kill_once_under_way, daemon=True).start()
        assert outcome(compare(EXPERIMENT, tmp_path / "out", scheduler=address)) == expected
        assert reproduce_comparison(tmp_path / "out", scheduler=address) == 400
    assert 0 < killed_at[0] < 400


def test_one_study_spreads_its_batches_and_everything_listens_on_loopback(tmp_path):
    def objective(params, fidelity=1.0):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(0.005 * fidelity)
        return params["x"] ** 2

    space = {"x": Float(-1, 1)}
    optimizers = [*optimizer_names(), optuna_sampler(lambda seed: optuna.samplers.RandomSampler(seed))]
    with connect(workers=2) as client:
        spread = {name: Study(objective, space, name).run(30, client=client).trials for name in optimizers}
        spread_tpe = Study(objective, space, "tpe", batch_size=4).run(20, client=client).trials
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        hosts = {
            link.laddr.ip for process in processes for link in process.net_connections() if link.status == "LISTEN"
        }
    assert hosts == {"127.0.0.1"} and len(list(tmp_path.iterdir())) == 2
    assert spread == {name: Study(objective, space, name).run(30).trials for name in spread}
    assert spread_tpe == Study(objective, space, "tpe", batch_size=4).run(20).trials


def test_own_parts_run_on_workers_and_share_their_journals_with_a_local_run(tmp_path):
    def sweep(space, evaluate, seed):
        evaluate([space.decode([step / evaluate.budget]) for step in range(evaluate.budget - 1)])

    own = {
        "optimizers": {"sweep": sweep},
        "models": {"forest": (IsolationForest(), {"n_estimators": Int(2, 9)})},
        "datasets": {"arrays": make_banana(60, 30)},
        "metrics": {"gap": lambda truth, scores: scores[truth == 1].mean() - scores[truth == 0].mean()},
    }
    experiment = {"budget": 4, "seeds": 1, "models": [], "optimizers": ["de"], "objective": {"metric": "gap"}}
    spread = outcome(compare(experiment, tmp_path, workers=1, **own))
    assert spread == outcome(compare(experiment, **own)) == outcome(compare(experiment, tmp_path, **own))
    assert reproduce_comparison(tmp_path, workers=1, **own) == 7
