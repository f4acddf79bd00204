"""The model file. Each estimator writes and checks its own state; this package only carries it."""

from svdd_opt.storage.archive import read_model, save_model
from svdd_opt.storage.state import State, Storable

__all__ = ["State", "Storable", "read_model", "save_model"]
