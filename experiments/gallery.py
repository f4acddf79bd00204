"""Draw every picture once, for docs/gallery.md."""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from svdd_opt import SVDD, LinearSVM, TunedSVDD, reporting
from svdd_opt.cli.main import main as command
from svdd_opt.data import make_banana, make_circle, split_rows
from svdd_opt.reporting import style
from svdd_opt.search import Study
from svdd_opt.tuning import ModelObjective, default_space


def draw_period(path: Path) -> None:
    """The control chart of a made-up pump, through the commands."""
    generator = np.random.default_rng(0)
    load, noise = generator.normal(size=1400), generator.normal(size=(2, 1400))
    log = pd.DataFrame({"time": pd.date_range("2026-03-01 07:20", periods=1400, freq="min"), "label": "normal"})
    log["temperature"], log["flow"] = 70 + 2 * load + 0.5 * noise[0], 120 + 5 * load + 1.5 * noise[1]
    log.loc[1100:1139, "temperature"] += 5
    log.loc[1260:1319, "flow"] -= np.linspace(3, 12, 60)
    log.loc[[*range(1100, 1140), *range(1260, 1320)], "label"] = "fault"
    with TemporaryDirectory() as scratch:
        readings, today, folder, scores = (f"{scratch}/{name}" for name in ("a.csv", "today.csv", "pump", "scores.csv"))
        log[:1000].drop(columns="label").to_csv(readings, index=False)
        log[1000:].to_csv(today, index=False)
        command(["tune", readings, "--out", folder, "--false-alarm-rate", "1%"])
        command(["score", folder, today, "--out", scores, "--label", "label", "--chart", str(path)])


def main() -> None:
    arguments = ArgumentParser(description=__doc__)
    arguments.add_argument("--out", type=Path, default=Path(__file__).resolve().parent.parent / "docs" / "gallery")
    out = arguments.parse_args().out

    def draw(name: str, plot: Any, *inputs: Any, projection: str | None = None) -> None:
        picture = style.figure((6.4, 5.0))
        plot(*inputs, ax=picture.add_subplot(projection=projection))
        style.save(picture, out / f"{name}.png")

    draw_period(out / "period.png")

    X, X_test, y, y_test = split_rows(*make_banana())
    model = SVDD(gamma=2.0, nu=0.05).fit(X[y == 1])
    draw("data", reporting.plot_data, X, y)
    draw("boundary", reporting.plot_boundary, model, X[y == 1], None, X_test, y_test)
    draw("roc", reporting.plot_roc, model, X_test, y_test)
    draw("distances", reporting.plot_distances, model, X_test, y_test)
    draw("scores", reporting.plot_scores, TunedSVDD().fit(X[y == 1]), X_test[np.argsort(-y_test, kind="stable")])

    study = Study(ModelObjective(SVDD(), X, y, negatives=False), default_space("gaussian", X), "tpe").run(80)
    draw("convergence", reporting.plot_convergence, study)
    draw("loss_surface", reporting.plot_loss_surface, study, "gamma", "nu")

    X, X_test, y, y_test = split_rows(*make_circle(dim=3))
    model = SVDD(gamma=0.5, nu=0.05).fit(X[y == 1])
    draw("boundary_3d", reporting.plot_boundary_3d, model, X[y == 1], None, X_test, y_test, projection="3d")

    y = np.repeat([1, -1], 40)
    X = np.random.default_rng(0).normal(size=(80, 2)) + np.outer(y, [1.6, 1.2])
    draw("hyperplane", reporting.plot_hyperplane, LinearSVM().fit(X, y), X, y)


if __name__ == "__main__":
    main()
