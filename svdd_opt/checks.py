"""Checks of single settings. Each error states the rule and the value received."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real


class SettingError(ValueError):
    """A setting is wrong in itself, whatever the data."""


def check_number(
    name: str, value: object, *, above: float | None = None, at_least: float | None = None, at_most: float | None = None
) -> float:
    """Return `value` as a float if it is finite and within the limits given."""
    if (
        isinstance(value, float | Real)
        and not isinstance(value, bool)
        and math.isfinite(value)
        and (above is None or float(value) > above)
        and (at_least is None or float(value) >= at_least)
        and (at_most is None or float(value) <= at_most)
    ):
        return float(value)
    limits = {"above": above, "at least": at_least, "at most": at_most}
    rule = " and".join(f" {words} {limit:g}" for words, limit in limits.items() if limit is not None)
    raise SettingError(f"{name} must be a finite number{rule}, got {value!r}.")


def check_count(name: str, value: object, at_least: int = 1, at_most: float = math.inf) -> int:
    """Return `value` as an int if it is a whole number within the limits."""
    if isinstance(value, int | Integral) and not isinstance(value, bool) and at_least <= int(value) <= at_most:
        return int(value)
    rule = f"of at least {at_least:,}" if at_most == math.inf else f"from {at_least:,} to {at_most:,}"
    raise SettingError(f"{name} must be a whole number {rule}, got {value!r}.")


def check_choice(name: str, value: object, known: Iterable[str]) -> str:
    """Return `value` if it is one of the `known` words."""
    known = list(known)
    if isinstance(value, str) and value in known:
        return value
    raise SettingError(f"Unknown {name} {value!r}. {suggest(value, known)}")


def suggest(value: object, known: Iterable[str]) -> str:
    """A sentence that offers the closest of the `known` words and lists them."""
    known = list(known)
    close = get_close_matches(str(value).lower(), known, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}Choose from: {listed(known, 40)}."


def listed(names: Iterable[object], most: int = 8) -> str:
    """The first few names, joined for a message."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")
