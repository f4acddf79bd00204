"""Search spaces, optimizers and stored studies. Nothing here knows about models."""

from svdd_opt.search.cluster import connect
from svdd_opt.search.journal import Mismatch, Trial
from svdd_opt.search.space import Choice, Float, Int, SearchSpace
from svdd_opt.search.study import Study

__all__ = ["Choice", "Float", "Int", "Mismatch", "SearchSpace", "Study", "Trial", "connect"]
