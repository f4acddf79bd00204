"""svdd-opt tune"""

import shlex
from argparse import Namespace
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from svdd_opt.checks import check_count
from svdd_opt.cli.common import read_options
from svdd_opt.cli.report import draw_tuning
from svdd_opt.cli.terminal import say
from svdd_opt.data.columns import Roles
from svdd_opt.detection import evaluate, limit
from svdd_opt.detection.loading import MODEL_FILE
from svdd_opt.detection.monitoring import outcome
from svdd_opt.files import check_folder, own_folder
from svdd_opt.reporting.study_report import Evidence
from svdd_opt.search import connect
from svdd_opt.search.study import MAX_TRIALS, check_optimizer
from svdd_opt.workflows.tuning_record import MANIFEST, FileTuning, Record, Request


def _request(options: Namespace) -> Request:
    kernels = [name.strip() for name in options.kernel.split(",")]
    settings = {
        "optimizer": options.optimizer,
        "optimizer_options": dict(options.option),
        "n_trials": check_count("--trials", options.trials, 1, MAX_TRIALS),
        "random_state": check_count("--seed", options.seed, 0),
        "false_alarm_rate": options.false_alarm_rate,
        "kernel": kernels if len(kernels) > 1 else kernels[0],
        "cv": None if options.folds is None else check_count("--folds", options.folds, 2),
        "pca": options.pca,
        "normal_label": options.normal_label,
        "max_rows": options.max_rows,
    }
    roles = Roles(options.label, options.weights, options.ignore, options.feature)
    return Request(
        options.data, options.calibration, options.test, roles, read_options(options), dict(options.bounds), settings
    )


def _summary(tuning: FileTuning) -> list[str]:
    """Sentences; the last is the false-alarm rate to expect."""
    detector, test = tuning.detector, tuning.test
    lines = [*tuning.table.notes, *(tuning.calibration.notes if tuning.calibration else []), *detector.notes_]
    chosen = ", ".join(
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in detector.best_params_.items()
    )
    lines.append(f"Chosen in {len(tuning.study.trials)} trials: {chosen}.")
    rate, count = detector.expected_false_alarm_rate_, len(detector.calibration_scores_)
    if test is not None:
        lines += test.notes
        if test.signs is None:
            lines.append(
                f"Test file: {(detector.predict(test.X) < 0).sum():,} alarms in {len(test.X):,} rows without labels."
            )
        else:
            alarm, normal = detector.predict(test.X) < 0, test.signs > 0
            area = f" AUROC {evaluate(detector, test.X, test.signs, 1).auroc:.3f}." if 0 < normal.mean() < 1 else ""
            lines.append(f"Test file: {outcome(alarm, normal, rate)}{area}")
    low, high = limit.rate_interval(round(rate * (count + 1)), count)
    too_few = (
        f" They are too few for the {detector.false_alarm_rate:.2%} asked for."
        if rate > detector.false_alarm_rate + 1e-9
        else ""
    )
    lines.append(
        f"Expect a false-alarm rate of {rate:.2%} on fresh normal rows like these "
        f"(90% interval {low:.2%} to {high:.2%}, from {count:,} rows).{too_few}"
    )
    return lines


def run(options: Namespace) -> None:
    request, folder = _request(options), Path(options.out)
    check_folder(folder / MANIFEST)
    check_optimizer(options.optimizer, dict(options.option))
    tuning = FileTuning(request, folder)
    with connect(options.workers, options.scheduler) as client, own_folder(folder / MANIFEST):
        if not (folder / MANIFEST).exists():
            Record(request, tuning.hashes, None).write(folder)
        done = min(len(tuning.study.recorded), options.trials)
        with tqdm(total=options.trials, initial=done, unit=" trials", leave=False) as bar:
            tuning.study.run(options.trials, callback=lambda _: bar.update(), client=client)
        detector, test = tuning.finish(), tuning.test
        summary = _summary(tuning)
        anomalies = pd.DataFrame(tuning.rows.anomalies, columns=tuning.table.X.columns)
        evidence = Evidence.gather(detector, tuning.rows.X, anomalies, test and test.X, test.signs if test else None)
        detector.save(folder / MODEL_FILE)
        evidence.save(folder)
        Record(request, tuning.hashes, summary).write(folder)
        page = draw_tuning(folder)
    say("\n".join(summary))
    say(f"\nReport: {page}\nNext:   svdd-opt score {shlex.quote(str(folder))} NEW_DATA --out scores.csv")
