"""What Python adds to an experiment: optimizers, models, data sets and metrics. A file can only name them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from svdd_opt.comparison.experiment import Experiment, load_experiment, parse_experiment
from svdd_opt.files import StrPath
from svdd_opt.search.optimizers import Optimizer
from svdd_opt.search.space import SpaceLike
from svdd_opt.tuning.fitting import Rows

ExperimentLike = Experiment | Mapping[str, object] | StrPath
Optimizers = Mapping[str, Optimizer]
Models = Mapping[str, tuple[BaseEstimator, SpaceLike]]
Datasets = Mapping[str, tuple[Rows, ArrayLike | None]]
Metrics = Mapping[str, Callable[..., float]]

_FORMS = {"optimizers": "function", "models": "(estimator, space)", "datasets": "(X, y)", "metrics": "function"}


@dataclass(frozen=True)
class Own:
    """Each by its name in lower case, as an experiment refers to it; `titles` has the names as they were given."""

    optimizers: Optimizers = field(default_factory=dict)
    models: Models = field(default_factory=dict)
    datasets: Datasets = field(default_factory=dict)
    metrics: Metrics = field(default_factory=dict)
    titles: Mapping[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, **sections: Mapping | None) -> "Own":
        given = {section: items or {} for section, items in sections.items()}
        for section, items in given.items():
            problem = ValueError(
                f'{section} takes {{"name": {_FORMS[section]}}}, with names that differ in more than case.'
            )
            if not isinstance(items, Mapping) or len({str(name).lower() for name in items}) < len(items):
                raise problem
            for name, item in items.items():
                is_pair = isinstance(item, tuple | list) and len(item) == 2
                if not isinstance(name, str) or not (callable(item) if _FORMS[section] == "function" else is_pair):
                    raise problem
        lowered = {
            section: {name.strip().lower(): item for name, item in items.items()} for section, items in given.items()
        }
        return cls(**lowered, titles={section: list(items) for section, items in given.items()})

    @property
    def names(self) -> dict[str, list[str]]:
        return {section: list(getattr(self, section)) for section in _FORMS}

    def added_to(self, source: ExperimentLike) -> Experiment:
        """The experiment, with an entry for each optimizer, model and data set here that it does not name itself."""
        if not isinstance(source, Experiment):
            load = parse_experiment if isinstance(source, Mapping) else load_experiment
            source = load(source, own=self.names)  # type: ignore[arg-type]
        content = source.model_dump()
        for section in ("optimizers", "models", "datasets"):
            named = {entry["name"].lower() for entry in content[section] if entry["name"] and not entry.get("file")}
            titles = [title for title in self.titles.get(section, ()) if title.strip().lower() not in named]
            content[section] += [{"name": title.strip(), "title": title} for title in titles]
        return parse_experiment(content, own=self.names)

    def require(self, used: Mapping[str, list[str]]) -> None:
        """Raise unless everything is here that a stored comparison was given."""
        for section, names in used.items():
            for name in set(names) - set(getattr(self, section)):
                command = f"--optimizer {name}=FILE:FUNCTION, or " if section == "optimizers" else ""
                raise ValueError(
                    f"The comparison used {section} of your own, and a folder holds no code or data. "
                    f'Pass {command}{section}={{"{name}": {_FORMS[section]}}} in Python.'
                )
