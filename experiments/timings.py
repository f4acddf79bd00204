"""Seconds for whole jobs, through Python and the command line."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from common import keep, parser
from workloads import labelled, normal_rows, timed

from svdd_opt import SVDD, LinearSVM, Monitor, TunedSVDD, load_model, reporting
from svdd_opt.data import make_circle
from svdd_opt.reporting import style
from svdd_opt.search import Float, Study
from svdd_opt.workflows.score import score

Jobs = Iterator[tuple[str, Callable[[], object] | float]]  # a job to time, or seconds that it has measured itself


def command_line(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "svdd_opt", *map(str, arguments)]


def command(*arguments: object, piped: Path | None = None, **environment: str) -> None:
    text = None if piped is None else piped.read_bytes()
    subprocess.run(command_line(*arguments), input=text, check=True, capture_output=True, env=os.environ | environment)


def live_delay(model: Path, data: Path) -> float:
    """The median time from writing a row into `score -` to reading its line."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command_line("score", model, "-"), text=True, bufsize=1, **pipes) as process:
        delays = []
        for line in data.read_text().splitlines(keepends=True)[:300]:
            start = time.perf_counter()
            process.stdin.write(line)
            process.stdout.readline()
            delays.append(time.perf_counter() - start)
    return float(np.median(delays))


def detector_jobs() -> Jobs:
    """What time, gaps, labels and width cost, at the usual size and at ten times that."""
    for count in (2000, 20_000):
        X = labelled("plant")[0][:count]
        gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
        labels, size = np.where(np.arange(count) % 100, 1, -1), f"{count:,} x 52"
        plain, dynamic = TunedSVDD(), TunedSVDD(dynamic=True)
        yield f"TunedSVDD, {size}", partial(plain.fit, X)
        yield f"TunedSVDD, {size}, dynamic", partial(dynamic.fit, X)
        yield f"TunedSVDD, {size}, 5% gaps", partial(TunedSVDD().fit, gappy)
        yield f"TunedSVDD, {size}, 1% labelled anomalies", partial(TunedSVDD().fit, X, labels)
        yield f"score_samples, {size}", partial(plain.score_samples, X)
        yield f"score_samples, {size}, dynamic", partial(dynamic.score_samples, X)
        yield f"score_samples, {size}, 5% gaps", partial(plain.score_samples, gappy)
        yield f"Monitor with events, {size}, dynamic", partial(Monitor(dynamic).score, X)
    generator = np.random.default_rng(0)
    X = generator.normal(size=(4000, 30)) @ generator.normal(size=(30, 2000)) + generator.normal(0, 3, (4000, 2000))
    yield "TunedSVDD, 5 trials, 4,000 x 2,000", timed(partial(TunedSVDD(n_trials=5).fit, X), 15.0)[0]
    yield "  X @ X.T alone", lambda: X @ X.T


def python_jobs(folder: Path) -> Jobs:
    for name in ("cardio", "satellite", "mnist"):
        X = normal_rows(name, 1500)
        yield f"TunedSVDD().fit, 1,500 rows of {name} ({X.shape[1]} features)", partial(TunedSVDD().fit, X)
    X = normal_rows("cover", 20_000)
    yield "explain, 20,000 rows", partial(TunedSVDD().fit(X[:1500]).explain, X)
    y = X[:, 0] + np.random.default_rng(0).normal(size=len(X)) > 0
    for method in ("lp", "qp"):
        yield f"LinearSVM({method!r}), 20,000 rows", partial(LinearSVM(method).fit, X, y)
    for plot, dim in ((reporting.plot_boundary, 2), (reporting.plot_boundary_3d, 3)):
        rows = make_circle(5000, 0, dim=dim)[0]

        def picture(plot: Any = plot, rows: np.ndarray = rows) -> None:
            ax = style.figure().add_subplot(projection="3d" if rows.shape[1] == 3 else None)
            style.save(plot(SVDD().fit(rows), rows, ax=ax).figure, folder / "plot.png")

        yield f"{plot.__name__} to a file, 5,000 rows", picture
    for optimizer in ("tpe", "pso", "ga"):
        study = partial(
            Study,
            lambda params: sum(params.values()) ** 2,
            dict.fromkeys("abc", Float(-1, 1)),
            optimizer,
            0,
            folder / optimizer,
        )
        study().run(2000)
        yield (
            f"resume 2,000 {optimizer} trials and add one",
            lambda study=study: (again := study()).run(len(again.trials) + 1),
        )


def command_jobs(folder: Path) -> Jobs:
    generator, source = np.random.default_rng(0), labelled("cover")[0]
    rows = source[generator.integers(len(source), size=10**6)] + generator.normal(size=(10**6, 10))
    frame = pd.DataFrame(rows.round(3), columns=list("abcdefghij"))
    frame.insert(0, "time", pd.date_range("2026-01-01", periods=len(frame), freq="s"))
    big, small = folder / "big.csv", folder / "small.csv"
    frame.to_csv(big, index=False)
    frame[:1500].to_csv(small, index=False)
    fresh = (folder / f"out-{number}" for number in range(999))
    yield "svdd-opt --help", partial(command, "--help")
    yield (
        "tune, 1,500 rows, compiling first",
        lambda: command("tune", small, "--out", next(fresh), "--no-dynamic", NUMBA_CACHE_DIR=str(next(fresh))),
    )
    command("tune", small, "--out", next(fresh), "--trials", 12)  # so that the compiled code is on disk
    yield "tune, 1,500 rows", partial(command, "tune", small, "--out", folder / "small", "--no-dynamic")
    yield "tune, 1,500 rows, dynamic", partial(command, "tune", small, "--out", folder / "dynamic")
    yield "score, 1,500 rows", partial(command, "score", folder / "small", small)
    yield "reproduce of that tuning", partial(command, "reproduce", folder / "small")
    yield "tune, 1,000,000 rows", partial(command, "tune", big, "--out", folder / "big", "--no-dynamic")
    yield "tune, 1,000,000 rows, dynamic", partial(command, "tune", big, "--out", next(fresh))
    for name in ("small", "big"):
        detector = load_model(folder / name)
        vectors, scaled = len(detector.model_.support_), detector.preprocessor_.transform(rows)
        jobs = {
            f"score, 1,000,000 rows, {vectors:,} support vectors": partial(
                command, "score", folder / name, big, "--out", folder / "scores.csv"
            ),
            "  from Python, without the start-up": partial(score, detector, big, folder / "scores.csv"),
            "  its kernel sums alone": partial(detector.model_.score_samples, scaled),
        }
        yield from ((title, timed(job, 5.0)[0]) for title, job in jobs.items())
    scoring = partial(command, "score", folder / "dynamic", big, "--out", folder / "scores.csv")
    yield "score, 1,000,000 rows, the small dynamic model", scoring
    yield "  with events", partial(scoring, "--events", folder / "events.csv")
    yield (
        "  through a pipe",
        partial(command, "score", folder / "dynamic", "-", "--out", folder / "scores.csv", piped=big),
    )
    yield "  pandas.read_csv alone", timed(partial(pd.read_csv, big), 2.0)[0]
    yield "score -, one row of the dynamic model", live_delay(folder / "dynamic", small)
    yield "calibrate, 1,500 rows", partial(command, "calibrate", folder / "dynamic", small)
    quickstart = Path(__file__).with_name("quickstart.toml")
    yield "compare, the quickstart", partial(command, "compare", quickstart, "--out", folder / "quickstart")
    yield "report of it", partial(command, "report", folder / "quickstart")
    yield "reproduce of it", partial(command, "reproduce", folder / "quickstart")


def best_of_several(jobs: Jobs) -> Jobs:
    """For jobs that leave no folder to resume from."""
    return ((name, timed(job, 2.0)[0] if callable(job) else job) for name, job in jobs)


def main() -> None:
    out, rows = parser(__doc__, "timings").parse_args().out, []
    for dynamic in (False, True):  # compile and import first
        Monitor(TunedSVDD(n_trials=12, dynamic=dynamic).fit(X := normal_rows("cardio", 1500))).score(X)
    with TemporaryDirectory() as folder:
        for jobs in (python_jobs(Path(folder)), best_of_several(detector_jobs()), command_jobs(Path(folder))):
            for name, job in jobs:
                rows.append({"job": name, "seconds": round(timed(job, 1e-9)[0] if callable(job) else job, 4)})
                print(f"{rows[-1]['seconds']:8.3f}  {name}", flush=True)
    keep(pd.DataFrame(rows), out / "seconds.csv")


if __name__ == "__main__":
    main()
