"""What a fit did with its rows, as data. `wording.py` puts it into sentences."""

from dataclasses import dataclass

from pydantic import ConfigDict, TypeAdapter


@dataclass(frozen=True)
class Facts:
    __pydantic_config__ = ConfigDict(extra="forbid")

    rows: int
    examined: int
    normal: int
    searched: int
    fitted: int
    too_empty: int
    with_gaps: int
    weightless: int
    labels: str | None  # how they were read
    normal_label: str | None
    modes: int
    ordered: bool
    stamped: bool
    drifting: list[int]  # readings, by position
    constants: list[tuple[int, float]]  # readings that never changed, by position, with their value
    unused_text: list[str]

    @classmethod
    def read(cls, stored: object) -> "Facts":
        return TypeAdapter(cls).validate_python(stored)
