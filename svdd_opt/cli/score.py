"""svdd-opt score"""

import sys
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from svdd_opt.checks import listed
from svdd_opt.cli.common import read_options
from svdd_opt.cli.terminal import note
from svdd_opt.data.labels import plain
from svdd_opt.data.opening import open_source
from svdd_opt.data.writing import as_text, column_cells, write_columns, write_header
from svdd_opt.detection.loading import load_model
from svdd_opt.detection.monitoring import Monitor, Scored, outcome
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.files import replacing
from svdd_opt.workflows.tuning_record import labels_like, matcher_for

_COLUMNS = ["score", "p_value", "alarm", "top_features"]


def _load_detector(options: Namespace) -> TunedSVDD:
    detector = load_model(options.folder)
    if not isinstance(detector, TunedSVDD):
        raise ValueError(
            f"score needs a TunedSVDD, which has a calibrated limit; {options.folder} holds another model."
        )
    return (
        detector if options.false_alarm_rate is None else detector.set_params(false_alarm_rate=options.false_alarm_rate)
    )


def _check_outputs(options: Namespace) -> None:
    if options.chart is not None and options.chart.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"--chart must end in .png, .pdf or .svg, got {options.chart}.")
    if options.out is not None and options.out.is_file():
        with options.out.open("rb") as earlier:
            first_line = earlier.readline(2**20).rstrip()
        same = Path(options.data).exists() and options.out.samefile(options.data)
        if same or (first_line and not first_line.endswith(",".join(_COLUMNS).encode())):
            raise ValueError(
                f"{options.out} holds {'the input' if same else 'something else than scores'}. Choose another --out."
            )


def _digits(values: np.ndarray) -> list[str]:
    return ("%.9g " * len(values) % tuple(values.tolist())).split()  # one call formats them all


def _cells(scored: Scored) -> list[list[str]]:
    codes, p_values = pd.factorize(scored.p_values)  # they take few values
    p_cells, alarm_cells = np.array(_digits(p_values), dtype=object), np.array(["0", "1"], dtype=object)
    alarms = alarm_cells[scored.alarms.astype(int)].tolist()
    return [_digits(scored.scores), p_cells[codes].tolist(), alarms, as_text(scored.causes)]


def _outcome(detector: TunedSVDD, tally: Counter[tuple[Any, bool]], normal_label: str | None) -> str:
    counts, alarm = np.array(list(tally.values())), np.array([alarm for _, alarm in tally])
    labels = labels_like(detector, np.array([label for label, _ in tally], dtype=object), normal_label, counts)
    result = outcome(alarm, labels.signs > 0, detector.expected_false_alarm_rate_, counts)
    return f"Label {labels.normal!r} is taken as normal. {result}"


def run(options: Namespace) -> None:
    _check_outputs(options)
    detector = _load_detector(options)
    tally: Counter[tuple[Any, bool]] = Counter()
    with ExitStack() as stack:
        source = stack.enter_context(open_source(options.data, read_options(options)))
        matcher = matcher_for(detector, source)
        label = None if options.label is None else source.place_of(options.label, "label")
        monitor = Monitor(detector, matcher.features, *options.require)
        if options.chart is not None:
            from svdd_opt.reporting import score_plots, style  # matplotlib is slow to import

            trace = score_plots.Trace()
        stream = sys.stdout
        if options.out is not None:
            stream = stack.enter_context(
                stack.enter_context(replacing(options.out)).open("w", encoding="utf-8", newline="")
            )
        carried = [source.names[place] for place in matcher.others]
        bar = stack.enter_context(tqdm(unit=" rows", leave=False, delay=2))
        for part in source.parts(as_text=matcher.others):
            scored = monitor.score(matcher.rows(part))
            if monitor.rows == len(part):  # the header waits for the first rows, so a bad file writes nothing
                taken = set(map(plain, _COLUMNS))
                write_header(stream, [f"input_{name}" if plain(name) in taken else name for name in carried] + _COLUMNS)
            write_columns(stream, [column_cells(part[place]) for place in matcher.others] + _cells(scored))
            if label is not None:
                tally.update(zip(part[label].fillna("").astype(str).tolist(), scored.alarms.tolist(), strict=True))
            if options.chart is not None:
                trace.add(scored.scores, scored.alarms)
            bar.update(len(part))

    note("\n".join([f"Read {monitor.rows:,} rows from {source.title} ({source.form}).", *source.notes]))
    if carried:
        note(f"Carried along, not scored: {listed(carried)}.")
    if monitor.incomplete:
        note(f"{monitor.incomplete:,} row(s) have a missing or infinite value, and alarm for that reason.")
    note(f"{monitor.alarms:,} alarms ({monitor.alarms / monitor.rows:.2%} of the rows). {monitor.expectation()}")
    if options.chart is not None:
        style.save(trace.draw(monitor.limit, style.figure((9, 4)).add_subplot()).figure, options.chart)
    if tally:
        note(_outcome(detector, tally, options.normal_label))
