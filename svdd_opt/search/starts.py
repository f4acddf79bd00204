"""The settings that a study tries first."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from svdd_opt.checks import check_choice
from svdd_opt.files import StrPath
from svdd_opt.search.journal import Trial, read_study
from svdd_opt.search.replay import point
from svdd_opt.search.selection import front, largest, losses_of
from svdd_opt.search.space import Choice, Dimension, Params, SearchSpace

_BEST_TRIALS = 3


@runtime_checkable
class HasTrials(Protocol):
    @property
    def recorded(self) -> list[Trial]: ...


Start = Mapping[str, Any] | Trial
StartFrom = HasTrials | StrPath | Start | Iterable[Start] | None


def starting_points(space: SearchSpace, given: StartFrom) -> list[Params]:
    """Distinct and complete parameters, in their stored form."""
    try:
        if isinstance(given, str | PathLike):
            return _best_of(space, read_study(Path(given)).trials)
        if isinstance(given, HasTrials):
            return _best_of(space, given.recorded)
        starts = [given] if isinstance(given, Mapping | Trial) else [] if given is None else given
        return _distinct(_completed(space, start.params if isinstance(start, Trial) else start) for start in starts)
    except (ValueError, TypeError) as error:
        raise ValueError(f"In start_from: {error}") from None


def _completed(space: SearchSpace, params: Mapping[str, Any]) -> Params:
    """A dimension that is left out takes the middle of its range, or its first choice."""
    if not isinstance(params, Mapping):
        raise ValueError(f"Give parameters by name, as in [{{'gamma': 2.0}}], a study or its folder; got {params!r}.")
    for name in params.keys() - space.keys():
        check_choice("parameter", name, space)

    def pick(name: str, dimension: Dimension) -> object:
        if isinstance(dimension, Choice) and isinstance(params.get(name), str):  # it may be the journal's name
            return dimension.options.get(params[name], params[name])
        return params[name] if name in params else dimension.decode(0.0 if isinstance(dimension, Choice) else 0.5)

    return space.to_stored(space.build(pick))


def _best_of(space: SearchSpace, trials: list[Trial]) -> list[Params]:
    """The best few that lie in the space, which may have other dimensions; of several losses, those on the front."""
    done = sorted((trial for trial in largest(trials) if trial.error is None), key=losses_of)
    several = bool(done and done[0].values)
    points = []
    for trial in front(done) if several else done:
        with suppress(ValueError):
            if shared := {name: value for name, value in trial.params.items() if name in space}:
                points.append(_completed(space, space.from_stored(shared)))
    if not (points := _distinct(points)):
        raise ValueError("The earlier study has no successful trial that lies in this space.")
    if not several or len(points) <= _BEST_TRIALS:
        return points[:_BEST_TRIALS]
    return [points[place * (len(points) - 1) // (_BEST_TRIALS - 1)] for place in range(_BEST_TRIALS)]


def _distinct(points: Iterable[Params]) -> list[Params]:
    return list({point(stored): stored for stored in points}.values())
