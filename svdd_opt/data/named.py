"""Data sets by name: generated, bundled with scikit-learn, or public and downloaded on first use."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from svdd_opt.checks import check_choice, check_count
from svdd_opt.data.generators import Labelled, make_banana, make_circle

GENERATED = {"banana": make_banana, "circle": make_circle}
# scikit-learn's loader and the classes that count as normal
BUNDLED = {
    "breast_cancer": ("load_breast_cancer", [1]),
    "digits": ("load_digits", [0, 1, 2, 3, 4, 5, 6, 7]),
    "iris": ("load_iris", [0, 1]),
    "wine_cultivars": ("load_wine", [0, 1]),
}


@cache
def _sources() -> dict[str, tuple[str, str]]:
    """File -> its hash and its address."""
    lines = Path(__file__).with_name("registry.txt").read_text(encoding="utf-8").splitlines()
    return {name: (digest, url) for name, digest, url in map(str.split, lines)}


def public_names() -> list[str]:
    """The ADBench sets (Han et al. 2022)."""
    return [Path(name).stem for name in _sources() if name.startswith("adbench/")]


def dataset_names() -> list[str]:
    return [*GENERATED, *BUNDLED, *public_names()]


def fetch(name: str) -> Path:
    """The checked local copy of a public file, in `SVDD_OPT_DATA` or else in the user's cache folder."""
    import pooch

    digest, url = _sources()[name]
    path = Path(os.environ.get("SVDD_OPT_DATA") or pooch.os_cache("svdd_opt")).expanduser() / name
    if path.exists() and f"sha256:{pooch.file_hash(path)}" != digest:  # pooch would overwrite it
        raise ValueError(f"{path} is not the published file: its SHA-256 differs. Move it away to download it again.")
    try:
        return Path(pooch.retrieve(url, digest, fname=path.name, path=path.parent))
    except OSError as error:
        raise ValueError(
            f"Cannot download {url} ({type(error).__name__}). Save it as {path} yourself, "
            "or set SVDD_OPT_DATA to a folder that holds it."
        ) from error


def load_dataset(name: str, **generator_options: Any) -> Labelled:
    """X and y, with +1 for normal rows and -1 for anomalies."""
    if check_choice("data set", name, dataset_names()) in GENERATED:
        return GENERATED[name](**generator_options)
    if generator_options:
        raise ValueError(f"{', '.join(generator_options)}: only for generated data, and {name!r} is not generated.")
    if name in BUNDLED:
        from sklearn import datasets

        loader, normal_classes = BUNDLED[name]
        X, classes = getattr(datasets, loader)(return_X_y=True)
        return X, np.where(np.isin(classes, normal_classes), 1, -1)
    with np.load(fetch(f"adbench/{name}.npz")) as arrays:
        return np.ascontiguousarray(arrays["X"], dtype=np.float64), np.where(arrays["y"] == 1, -1, 1)


def load_tennessee_eastman(fault: int | None = None) -> np.ndarray:
    """A run of the 52 variables: the training run for None, a second normal run for 0, else that fault from row 160."""
    if fault is None:
        return np.loadtxt(fetch("tennessee_eastman/d00.dat")).T  # this one file is stored transposed
    return np.loadtxt(fetch(f"tennessee_eastman/d{check_count('fault', fault, 0, 21):02d}_te.dat"))


def load_skab(run: int | None = None) -> pd.DataFrame:
    """A pump rig's 8 sensors by time (Katser and Kozitsin): the normal run for None, else run 0 to 15 of `valve1`.

    Those have the column `anomaly`, 1 during the fault.
    """
    name = "anomaly-free" if run is None else f"valve1/{check_count('run', run, 0, 15)}"
    table = pd.read_csv(fetch(f"skab/{name}.csv"), sep=";", index_col="datetime", parse_dates=True)
    return table.drop(columns="changepoint", errors="ignore")


def nab_names() -> list[str]:
    return [
        name[len("nab/") : -len(".csv")] for name in _sources() if name.startswith("nab/") and name.endswith(".csv")
    ]


def load_nab(name: str) -> pd.DataFrame:
    """A series of the Numenta Anomaly Benchmark by time: `value`, and `anomaly`, 1 within Numenta's windows."""
    series = pd.read_csv(fetch(f"nab/{check_choice('series', name, nab_names())}.csv"), index_col=0, parse_dates=True)
    windows = json.loads(fetch("nab/combined_windows.json").read_bytes())[f"{name}.csv"]
    within = [(series.index >= start) & (series.index <= end) for start, end in windows]
    return series.assign(anomaly=np.any([np.zeros(len(series), dtype=bool), *within], axis=0).astype(int))
