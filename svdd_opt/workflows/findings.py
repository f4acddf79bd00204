"""What a tuning found in its files: the foreign rows with their causes, the columns' roles, the least shifts."""

from pathlib import Path

import numpy as np
import pandas as pd

from svdd_opt.data.table import Table
from svdd_opt.detection.causes import Causes
from svdd_opt.detection.records import Record
from svdd_opt.detection.tuned import TunedSVDD
from svdd_opt.detection.watchers import column_names
from svdd_opt.workflows.tuning_record import ForeignGroup

MOST_SHIFTED_READINGS = 100  # the work grows with the square of their count
_LISTED_PERIODS = 12
_ONE_PERIOD = 3  # foreign rows at most this far apart

Shifts = list[tuple[str, float | None, float | None]]  # a reading, its least fall and rise that alarm; None for never


def least_shifts(detector: TunedSVDD) -> Shifts:
    if detector.facts_ is None or detector.preprocessor_.n_features_in_ > MOST_SHIFTED_READINGS:
        return []
    shifts = [
        [shift if shift < np.inf else None for shift in pair] for pair in detector.least_shifts().to_numpy().tolist()
    ]
    return [(name, down, up) for name, (down, up) in zip(column_names(detector), shifts, strict=False)]


def column_roles(table: Table, detector: TunedSVDD) -> list[tuple[str, str, str]]:
    def row(name: str, role: str, reason: str, doubtful: bool) -> tuple[str, str, str]:
        if role == "category" and name not in detector.category_names:
            role, reason = "text", "it explains no reading"
        gaps = ", ".join(f"{value} ({count:,})" for value, count in table.missing.get(name, {}).items())
        remarks = ["doubtful" * doubtful, reason, gaps and f"missing: {gaps}"]
        return name, role, "; ".join(filter(None, remarks))

    return [row(column.name, column.role, column.reason, column.doubtful) for column in table.roles]


def foreign_rows(table: Table, record: Record, detector: TunedSVDD) -> tuple[pd.DataFrame, list[ForeignGroup]]:
    """A line for each foreign row, and the rows grouped by their leading cause, largest group first."""
    rows, judge, names = detector.foreign_rows_, detector.judge_, column_names(detector)
    stamps = None if table.stamps is None or not len(rows) else table.stamps[rows]
    files = np.array([Path(file).name for file in table.files])[table.file_of_row[rows]]
    lines = pd.DataFrame(
        {"file": files, "row": table.rows[rows], "time": "" if stamps is None else stamps, "cause": ""}
    )
    if not len(rows):
        return lines, []
    part, everyone, causes = record.take(rows, apart=True), np.arange(len(rows)), Causes(judge, names)
    judged = judge.judge(part, judge.new_stream())
    shares = judge.shares(judged, everyone)
    details = causes.details(judged, part.values, part.values, everyone, shares)
    leading = shares[:, : part.values.shape[1]].argmax(axis=1)
    high = judged.course.filled[everyone, leading] > detector.preprocessor_.center_[leading]

    def place(first: int, last: int) -> str:
        ends = [table.rows[rows[at]] if stamps is None else stamps[at] for at in dict.fromkeys((first, last))]
        unit = "" if stamps is not None else "row " if first == last else "rows "
        return unit + " to ".join(map(str, ends)) + (f" of {files[first]}" if len(table.files) > 1 else "")

    groups = []
    for kind in np.unique(2 * leading + high):
        members = np.flatnonzero(2 * leading + high == kind)
        cause = causes.describe(details[members].sum(axis=0))[0]
        lines.loc[members, "cause"] = cause
        breaks = (np.diff(rows[members]) > _ONE_PERIOD) | (files[members][1:] != files[members][:-1])
        periods = np.split(members, np.flatnonzero(breaks) + 1)
        places = [place(period[0], period[-1]) for period in periods[:_LISTED_PERIODS]]
        groups.append(ForeignGroup(cause, len(members), places, len(periods)))
    return lines, sorted(groups, key=lambda group: -group.rows)
