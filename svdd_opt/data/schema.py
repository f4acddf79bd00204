"""What a stored model remembers of its training file, so that later files are read in the same way."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from svdd_opt.data.labels import Labels, read_labels
from svdd_opt.data.long_format import LongFormat
from svdd_opt.data.source import Expected, made_up_names
from svdd_opt.data.times import FORMS


@dataclass(frozen=True)
class Schema:
    __pydantic_config__ = {"extra": "forbid", "strict": True, "allow_inf_nan": False}  # noqa: RUF012 (for from_dict)

    features: tuple[str, ...]
    columns: tuple[str, ...]  # all of the training file's
    categories: tuple[str, ...] = ()
    time: tuple[str, ...] = ()  # the columns that make up a time stamp
    time_form: str | None = None  # what the time column's numbers stand for
    day_first: bool | None = None
    machine: str | None = None  # the identifier whose change starts a new run
    label: str | None = None
    normal_label: str | None = None
    codes: dict[str, list[float]] = field(default_factory=dict)  # by feature: the numbers that mean "missing"
    missing: tuple[str, ...] = ()  # the values that the user named
    units: dict[str, str] = field(default_factory=dict)  # of the features whose cells carry one
    constants: dict[str, float] = field(default_factory=dict)  # features that never changed, and may be absent
    decimal: str | None = None
    long: LongFormat | None = None

    def __post_init__(self) -> None:
        if not self.features or len(set(self.features)) < len(self.features):
            raise ValueError("A schema needs features, each with a name of its own.")
        if self.time_form not in (None, *FORMS) or self.decimal not in (None, ".", ","):
            raise ValueError("A schema has an unknown time form or decimal mark.")

    @classmethod
    def from_names(
        cls,
        features: Sequence[str],
        columns: Sequence[str] | None = None,
        normal_label: str | None = None,
        constants: Mapping[str, float] | None = None,
    ) -> "Schema":
        """For a model that knows no more of its training data than this."""
        return cls(
            tuple(map(str, features)),
            tuple(map(str, features if columns is None else columns)),
            normal_label=normal_label,
            constants={str(name): float(value) for name, value in (constants or {}).items()},
        )

    def to_dict(self) -> dict[str, object]:
        return json.loads(json.dumps(asdict(self)))

    @classmethod
    def from_dict(cls, content: object) -> "Schema":
        from pydantic import TypeAdapter, ValidationError

        try:
            return TypeAdapter(cls).validate_json(json.dumps(content))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the whole"
            raise ValueError(f"The description of the training file is damaged ({place}: {first['msg']}).") from None

    @property
    def named(self) -> bool:
        """False if the features' names were made up: x1, x2, ..."""
        return not set(self.features) <= {"x0", *made_up_names(len(self.columns) + 1)}

    @property
    def expected(self) -> Expected:
        if self.long:
            return Expected(
                [*self.long.time, self.long.tag, self.long.value], [self.long.value], self.time, self.decimal
            )
        return Expected(self.columns, self.features, self.time, self.decimal)

    def read_labels(self, labels: ArrayLike, normal_label: object = None, counts: np.ndarray | None = None) -> Labels:
        """Read a later file's labels as the training labels were read, even if it holds anomalies alone."""
        known = self.normal_label if normal_label is None else normal_label
        result = read_labels(labels, known, must_occur=False, counts=counts)
        if normal_label is None and (result.signs < 0).all() and len(np.unique(np.asarray(labels).astype(str))) > 1:
            return read_labels(labels, must_occur=False, counts=counts)  # this file has labels of another kind
        return result
