import os
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from svdd_opt.cli.main import main

matplotlib.use("Agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def real_data():
    """`real_data("adbench/cardio.npz")` is that file in SVDD_OPT_DATA; without it the test is skipped."""

    def find(name):
        path = Path(os.environ.get("SVDD_OPT_DATA", "(unset)")) / name
        if not path.exists():
            pytest.skip(f"{name} is not in SVDD_OPT_DATA")
        return path

    return find


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, out=printed.out, err=printed.err)

    return run


@pytest.fixture(scope="session")
def plant():
    """`plant(rows, faults)`: readings with a time stamp and an identifier; in the last rows the flow is too high."""

    def make(rows=200, faults=0, seed=0):
        generator = np.random.default_rng(seed)
        load, noise = generator.normal(size=rows), generator.normal(size=(3, rows))
        faulty = np.arange(rows) >= rows - faults
        return pd.DataFrame(
            {
                "time": pd.date_range("2026-03-14", periods=rows, freq="min").astype(str),
                "part": [f"P{number:04d}" for number in range(rows)],
                "temperature": (2 * load + noise[0]).round(2),
                "pressure": (1013 + 5 * load + 2 * noise[1]).round(2),
                "flow": (30 + noise[2] + 9 * faulty).round(2),
                "state": np.where(faulty, "fault", "normal"),
            }
        )

    return make
