"""The experiment file: what may stand in it, and errors that name the key."""

import json
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from svdd_opt.checks import check_choice, check_count, suggest
from svdd_opt.data.decoding import read_text
from svdd_opt.data.named import dataset_names
from svdd_opt.files import StrPath
from svdd_opt.search.space import dimension_from
from svdd_opt.search.study import MAX_SEED, MAX_TRIALS
from svdd_opt.tuning.metrics import METRICS, SHARES

MAX_SEEDS = 1000
MODEL_NAMES = ("svdd", "one_class_svm", "linear_svm", "isolation_forest", "lof", "knn")
_MAX_FILE_BYTES = 2**20
_FILES = ("file", "test_file")

OwnNames = Mapping[str, Collection[str]]  # by section, in lower case: the names of what Python supplies


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _own(info: ValidationInfo, section: str) -> Collection[str]:
    return (info.context or {}).get(section, ())


Word = Annotated[str, BeforeValidator(_lower)]
Text = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: object) -> object:
        if isinstance(given, str) and "name" in cls.model_fields:
            return {"name": given}
        if not isinstance(given, Mapping):
            return given
        fields = {str(key).lower().replace("-", "_"): value for key, value in given.items()}
        for key, value in fields.items():
            if key not in cls.model_fields:
                top_level = cls is not Experiment and key in Experiment.model_fields
                advice = "Move it above the first [section]." if top_level else suggest(key, cls.model_fields)
                raise ValueError(f"Unknown key {key!r}. {advice}")
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool and key != "normal_label":
                raise ValueError(f"{key} cannot be {str(value).lower()}.")
        return fields


class DimensionSpec(_Section):
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    type: Literal["float", "int"] = "float"
    choices: list[Any] | None = None
    when: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _valid(self) -> "DimensionSpec":
        if (self.choices is None) == (self.low is None and self.high is None):
            raise ValueError("Give either low and high, or choices.")
        dimension_from(self.model_dump())
        return self


class DatasetSpec(_Section):
    name: Text | None = None  # a known data set; with `file`, what to call it
    title: Text | None = None
    file: str | None = None
    test_file: str | None = None
    each_class: bool = False
    max_rows: int | None = Field(None, ge=20)
    label: Text | None = None
    normal_label: Text | None = None
    weights: Text | None = None
    ignore: Texts = []
    features: Texts = []
    sheet: Text | None = None
    separator: str | None = Field(None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header_row: int | None = Field(None, ge=0)
    missing: Texts = []
    options: dict[str, Any] = {}  # of a generator

    @model_validator(mode="after")
    def _valid(self, info: ValidationInfo) -> "DatasetSpec":
        if self.each_class and self.normal_label is not None:
            raise ValueError("each_class takes each label as the normal one in turn. Leave out normal_label.")
        if self.file is None:
            own = _own(info, "datasets")
            if self.name is None or ("." in self.name and self.name.lower() not in own):
                raise ValueError('A data set needs a known name, or a file, as in file = "readings.csv".')
            check_choice("data set", self.name.lower(), [*own, *dataset_names()])
            general = {"name", "title", "max_rows", "options", "each_class", "normal_label"}
            unused = self.model_dump(exclude_defaults=True).keys() - general
            if unused:
                raise ValueError(f"{min(unused)} is only for a data set with a file.")
        return self

    @property
    def shown(self) -> str:
        return self.title or self.name or Path(self.file or "").stem


class ModelSpec(_Section):
    name: Word = "svdd"
    title: Text | None = None
    scaling: Word | None = None
    pca: int | float | None = None
    negatives: bool = False
    feature_weights: bool = False
    params: dict[str, Any] = {}
    start_from: Annotated[list[dict[str, Any]], BeforeValidator(_as_list)] = []
    space: dict[
        str, Annotated[DimensionSpec, BeforeValidator(lambda v: {"choices": v} if isinstance(v, list) else v)]
    ] = {}

    @model_validator(mode="after")
    def _valid(self, info: ValidationInfo) -> "ModelSpec":
        check_choice("model", self.name, [*_own(info, "models"), *MODEL_NAMES])
        if self.name in _own(info, "models") and (self.scaling or self.pca):
            raise ValueError("A model of your own brings its preprocessing with it. Leave out scaling and pca.")
        if self.feature_weights and self.name == "isolation_forest":
            raise ValueError("An isolation forest ignores the features' scales. Leave out feature_weights.")
        return self

    @property
    def shown(self) -> str:
        return self.title or self.name


class OptimizerSpec(_Section):
    name: Word
    title: Text | None = None
    options: dict[str, Any] = {}

    @property
    def shown(self) -> str:
        return self.title or self.name


class ObjectiveSpec(_Section):
    kind: Annotated[Literal["labelled", "label-free"], BeforeValidator(_lower)] = "labelled"
    metric: Word | list[Word] = "roc_auc"
    folds: int = Field(default=3, ge=2)

    @property
    def metrics(self) -> list[str]:
        return [self.metric] if isinstance(self.metric, str) else self.metric

    @property
    def several(self) -> bool:
        return len(self.metrics) > 1

    @property
    def shown(self) -> str:
        """What the columns `validation` and `test` measure."""
        return f"hypervolume of {' and '.join(self.metrics)}" if self.several else self.metrics[0]

    @model_validator(mode="after")
    def _valid(self, info: ValidationInfo) -> "ObjectiveSpec":
        if not 1 <= len(self.metrics) == len(set(self.metrics)) <= 2:
            raise ValueError(f"metric takes one name, or a list of two that differ; got {self.metric}.")
        if not self.several and self.shown in SHARES:
            raise ValueError(
                f"{self.shown} alone would favour a useless model. Pair it, as in "
                'metric = ["roc_auc", "support_share"] or ["miss_rate", "false_alarm_rate"].'
            )
        for name in self.metrics:
            check_choice("metric", name, [*_own(info, "metrics"), *METRICS, *SHARES])
        return self


def _default_optimizers(fields: dict[str, Any]) -> list[OptimizerSpec]:
    several = "objective" in fields and fields["objective"].several
    return [
        OptimizerSpec(name=name) for name in (("nsga2", "tpe", "random") if several else ("tpe", "pso", "ga", "random"))
    ]


class Experiment(_Section):
    """Every optimizer tunes every model on every data set, once per seed."""

    name: Text = "comparison"
    budget: int = Field(50, ge=1, le=MAX_TRIALS)
    seeds: list[Annotated[int, Field(ge=0, le=MAX_SEED)]] = Field(list(range(10)), min_length=1, max_length=MAX_SEEDS)
    time_limit: float | None = Field(None, gt=0)  # seconds per study
    test_share: float = Field(0.3, gt=0, lt=1)
    false_alarm_rate: float = Field(0.05, gt=0, le=0.5)  # of each winner's limit
    focus: Text | None = None  # the optimizer or model that is tested against each rival
    objective: ObjectiveSpec = ObjectiveSpec()
    datasets: Annotated[list[DatasetSpec], BeforeValidator(_as_list)] = []
    models: Annotated[list[ModelSpec], BeforeValidator(_as_list)] = [ModelSpec()]
    optimizers: Annotated[list[OptimizerSpec], BeforeValidator(_as_list)] = Field(default_factory=_default_optimizers)

    @field_validator("false_alarm_rate", mode="before")
    @classmethod
    def _share_or_percent(cls, rate: object) -> object:
        return float(rate.strip()[:-1]) / 100 if isinstance(rate, str) and rate.strip().endswith("%") else rate

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_list(cls, seeds: Any) -> list[object]:
        if isinstance(seeds, list | tuple | range):
            return list(seeds)
        return list(range(check_count("seeds", int(seeds) if str(seeds).isdigit() else seeds, 1, MAX_SEEDS)))

    @model_validator(mode="after")
    def _distinct(self, info: ValidationInfo) -> "Experiment":
        sections: dict[str, list[Any]] = {
            "datasets": self.datasets,
            "models": self.models,
            "optimizers": self.optimizers,
        }
        for section, specs in sections.items():
            if not specs and not _own(info, section):
                raise ValueError(f"{section}: Field required, with at least one entry.")
            for title, count in Counter(spec.shown for spec in specs).items():
                if count > 1:
                    raise ValueError(f"{section}: {title!r} appears {count} times. Give each its own title.")
        titles = [spec.shown.lower() for specs in (self.optimizers, self.models) for spec in specs]
        if self.focus is not None:
            listed = {spec.name for specs in (self.optimizers, self.models) for spec in specs}
            added = [name for name in (*_own(info, "optimizers"), *_own(info, "models")) if name not in listed]
            check_choice("focus", self.focus.lower(), [*titles, *added])
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"seeds: each may appear only once, got {self.seeds}.")
        return self


def parse_experiment(
    content: Mapping[str, Any], title: str = "the experiment", own: OwnNames | None = None
) -> Experiment:
    try:
        return Experiment.model_validate(content, context=own)
    except ValidationError as error:
        first = error.errors()[0]
        keys = [
            f"[{key + 1}]" if isinstance(key, int) else f".{key}"
            for key in first["loc"]
            if key not in ("int", "float") and "function-" not in str(key)
        ]
        place = "".join(keys).lstrip(".")
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] != "value_error":
            cause += "." if first["type"] == "missing" else f", got {json.dumps(first['input'], default=str)[:80]}."
        raise ValueError(f"In {title}{', ' + place if place else ''}: {cause}") from None


def load_experiment(path: StrPath, own: OwnNames | None = None) -> Experiment:
    """Read a TOML file. Its data files are named from its own folder."""
    file = Path(path)
    if not file.is_file() or file.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(
            f"{file} is no experiment file (TOML, at most 1 MiB). `svdd-opt init` writes one to start from."
        )
    try:
        content = tomllib.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{file} is not valid TOML: {error}. Text needs straight quotes, decimals a point, paths forward slashes."
        ) from None
    experiment = parse_experiment(content, str(file), own)
    named = experiment if "name" in experiment.model_fields_set else experiment.model_copy(update={"name": file.stem})
    return with_files(named, lambda name: str(file.parent / Path(name).expanduser()))


def with_files(experiment: Experiment, change: Callable[[str], str]) -> Experiment:
    """The experiment with each data file's path changed."""
    datasets = []
    for spec in experiment.datasets:
        changed = spec.model_copy(update={key: change(name) for key in _FILES if (name := getattr(spec, key))})
        # A file with a new name is the same data set.
        datasets.append(changed if changed.shown == spec.shown else changed.model_copy(update={"title": spec.shown}))
    return experiment.model_copy(update={"datasets": datasets})
