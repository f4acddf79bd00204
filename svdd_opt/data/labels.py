"""The one place where labels become normal (+1) or anomaly (-1)."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from svdd_opt.checks import listed
from svdd_opt.data.cells import MISSING, plain

__all__ = ["Labels", "label_key", "plain", "read_labels", "says_normal_or_not"]

_NORMAL_WORDS = {"normal", "ok", "okay", "good", "healthy", "nominal", "inlier", "pass", "passed", "benign", "no fault"}
_ANOMALY_WORDS = {"anomaly", "anomalous", "abnormal", "outlier", "fault", "faulty", "bad", "fail", "failure", "attack"}
_FLAGS = [("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y")]  # normal first: a flag marks the anomalies


def label_key(label: object) -> str:
    """The same for all spellings of a label, such as 1 and "1.0"; empty for a missing one."""
    text = plain(label).replace("\N{MINUS SIGN}", "-").rstrip(".!\x00")
    if re.fullmatch(r"[+-]?\d+([.,]\d*)?(e[+-]?\d+)?", text):
        return f"{float(text.replace(',', '.')) + 0:.15g}"
    return "" if text in MISSING or plain(label) in MISSING else text


def says_normal_or_not(label: object) -> bool:
    return label_key(label) in _NORMAL_WORDS | _ANOMALY_WORDS


@dataclass(frozen=True)
class Labels:
    signs: np.ndarray  # +1 or -1 per row
    normal: str  # the label taken as normal, in its plain form
    blanks: int  # rows without a label; they count as normal

    @property
    def summary(self) -> str:
        anomalies = np.count_nonzero(self.signs < 0)
        blanks = f" {self.blanks:,} rows without a label count as normal." if self.blanks else ""
        return f"Label {self.normal!r} is taken as normal; {anomalies:,} rows with other labels are anomalies.{blanks}"


def read_labels(
    y: ArrayLike,
    normal_label: object = None,
    *,
    trust_signs: bool = False,
    must_occur: bool = True,
    counts: np.ndarray | None = None,
) -> Labels:
    """Read 1/-1 (1 is normal), flags such as 0/1 (1 is an anomaly), or words. Raise where that would be a guess.

    `trust_signs` accepts 1/-1 even where -1 is the majority. `must_occur=False` allows a set of anomalies alone.
    `counts` says how many rows each entry of y stands for.
    """
    values = np.asarray(y)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(f"Labels need one value per row, got shape {values.shape}.")
    distinct, codes = np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)
    keys = [label_key(value) for value in distinct.tolist()]
    rows: Counter[str] = Counter()
    for key, count in zip(keys, np.bincount(codes.ravel(), counts).tolist(), strict=True):
        rows[key] += int(count)
    blanks = rows.pop("", 0)
    if normal_label is None:
        normal = _find_normal(rows, blanks, trust_signs)
    else:
        normal = label_key(normal_label)
        if must_occur and normal not in rows and not (blanks and not normal):
            raise ValueError(f"No row has the normal label {normal_label!r}. The labels are: {listed(rows)}.")
    signs = np.array([1 if key in (normal, "") else -1 for key in keys])[codes.ravel()]
    if must_occur and (signs < 0).all():
        raise ValueError(f"There are no normal rows: every label is {listed(rows)}.")
    return Labels(signs, normal, blanks)


def _find_normal(counts: dict[str, int], blanks: int, trust_signs: bool) -> str:
    labels = set(counts)
    most = (sum(counts.values()) + blanks) / 2
    if len(labels & _NORMAL_WORDS) == 1:
        return (labels & _NORMAL_WORDS).pop()
    if len(labels) == 1 and not blanks and not labels & (_ANOMALY_WORDS | {"-1"}):
        return labels.pop()
    if labels <= _ANOMALY_WORDS:  # only the anomalies are marked
        return ""
    if "-1" in labels and labels <= {"1", "-1"} and (trust_signs or len(labels) == 1 or counts["-1"] <= most):
        return "1"
    for normal, anomaly in _FLAGS:
        if labels <= {normal, anomaly} and counts.get(anomaly, 0) < most:
            return normal
    found = listed(f"{label!r} ({count:,} rows)" for label, count in counts.items())
    raise ValueError(
        f"Which label is normal? The labels are {found}, and that could be read in more than one way. "
        "Name it with normal_label (--normal-label on the command line)."
    )
