"""Grid search. It visits each point once, in a random order, so that a budget that ends early favours no corner."""

import math
from collections.abc import Hashable, Iterator
from itertools import count, islice, product

import numpy as np

from svdd_opt.checks import check_count
from svdd_opt.search.optimizers import MAX_BATCH
from svdd_opt.search.replay import Evaluate, point
from svdd_opt.search.space import Choice, Dimension, Int, Params, SearchSpace

Axes = dict[str, list[object]]


def optimize(
    space: SearchSpace, evaluate: Evaluate, seed: int, *, points: int | None = None, batch_size: int = 16
) -> None:
    """`points` per range, both ends included. By default 3, then 5, 9, 17 and so on: each grid holds the last."""
    check_count("batch_size", batch_size, 1, MAX_BATCH)
    sizes = (
        (2**level + 1 for level in count(1)) if points is None else iter([check_count("points", points, 2, MAX_BATCH)])
    )
    visits = _visits(space, sizes, np.random.default_rng([seed, 4]))
    while batch := list(islice(visits, batch_size)):
        evaluate(batch)


def _visits(space: SearchSpace, sizes: Iterator[int], generator: np.random.Generator) -> Iterator[Params]:
    visited: set[Hashable] = set()
    for size in sizes:
        before = len(visited)
        for stored in _shuffled(_branches(space, size), generator):
            if (key := point(stored)) not in visited:
                visited.add(key)
                yield space.from_stored(stored)
        if len(visited) == before and not any(_is_coarser(dimension, size) for dimension in space.values()):
            return


def _is_coarser(dimension: Dimension, size: int) -> bool:
    """Whether whole numbers are still left out, as may happen on a log scale even if a finer grid added none."""
    return isinstance(dimension, Int) and dimension.high - dimension.low >= size


def _axis(dimension: Dimension, size: int) -> list[object]:
    if isinstance(dimension, Choice):
        return list(dimension.options)
    if isinstance(dimension, Int) and not _is_coarser(dimension, size):
        return list(range(dimension.low, dimension.high + 1))
    return list(dict.fromkeys(dimension.decode(step / (size - 1)) for step in range(size)))


def _branches(space: SearchSpace, size: int) -> list[Axes]:
    """A grid of its own for each setting of the choices that switch other dimensions on."""
    axes = {name: _axis(dimension, size) for name, dimension in space.items()}
    branches = {}
    for values in product(*(axes[name] for name in space.switches)):
        switched = dict(zip(space.switches, values, strict=True))
        example = space.from_stored({name: axis[0] for name, axis in axes.items()} | switched)
        active = space.build(lambda name, _, example=example: example[name])  # type: ignore[misc]
        key = tuple((name, switched[name]) for name in active if name in switched)
        branches[key] = {name: [switched[name]] if name in switched else axes[name] for name in active}
    return list(branches.values())


def _shuffled(branches: list[Axes], generator: np.random.Generator) -> Iterator[Params]:
    """Every point, some of them more than once. They are drawn, since a grid may be far too large to list."""
    sizes = [math.prod(map(len, axes.values())) for axes in branches]
    total, drawn = sum(sizes), set[Hashable]()
    shares = [size / total for size in sizes]
    while len(drawn) < total:
        number = int(generator.choice(len(branches), p=shares))
        places = generator.integers([len(axis) for axis in branches[number].values()]).tolist()
        drawn.add((number, *places))
        yield {name: axis[place] for (name, axis), place in zip(branches[number].items(), places, strict=True)}
