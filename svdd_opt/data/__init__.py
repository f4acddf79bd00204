"""Data: reading files, reading labels, generated and named data sets."""

from svdd_opt.data.generators import make_banana, make_circle, split_rows
from svdd_opt.data.named import load_dataset, load_nab, load_skab, load_tennessee_eastman

__all__ = [
    "load_dataset",
    "load_nab",
    "load_skab",
    "load_tennessee_eastman",
    "make_banana",
    "make_circle",
    "split_rows",
]
