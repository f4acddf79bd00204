"""Search spaces, optimizers and stored studies. Nothing here knows about models."""

from svdd_opt.search.cluster import connect
from svdd_opt.search.journal import Mismatch, Trial
from svdd_opt.search.samplers import optuna_sampler
from svdd_opt.search.selection import hypervolume
from svdd_opt.search.space import Choice, Float, Int, SearchSpace
from svdd_opt.search.stores import FolderStore, MemoryStore
from svdd_opt.search.study import Study

__all__ = [
    "Choice",
    "Float",
    "FolderStore",
    "Int",
    "MemoryStore",
    "Mismatch",
    "SearchSpace",
    "Study",
    "Trial",
    "connect",
    "hypervolume",
    "optuna_sampler",
]
