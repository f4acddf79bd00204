"""The values of options, from their text."""

from argparse import ArgumentTypeError

Value = int | float | bool | str

_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def parse_value(text: str) -> Value:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text.strip())


def parse_share(text: str) -> float:
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def parse_setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals and value):
        raise ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name.strip(), value


def parse_option(text: str) -> tuple[str, Value]:
    name, value = parse_setting(text)
    return name, parse_value(value)


def parse_bound(text: str) -> tuple[str, tuple[Value, ...] | list[Value]]:
    name, value = parse_setting(text)
    if ":" not in value:
        return name, [parse_value(part) for part in value.split(",")]
    ends = [parse_value(part) for part in value.split(":")]
    if len(ends) != 2 or any(isinstance(end, str) for end in ends):
        raise ArgumentTypeError(f"expected NAME=LOW:HIGH with two numbers, got {text!r}")
    return name, tuple(ends)


def parse_k_of_n(text: str) -> tuple[int, int]:
    counts = text.split("/")
    if len(counts) > 2 or not all(map(str.isdecimal, counts)) or not 1 <= int(counts[0]) <= int(counts[-1]) <= 10**6:
        raise ArgumentTypeError(f"expected K/N with 1 <= K <= N <= 1000000, such as 3/5, got {text!r}")
    return int(counts[0]), int(counts[-1])


def parse_separator(text: str) -> str:
    separator = _SEPARATOR_WORDS.get(text.lower(), text)
    if len(separator) != 1:
        raise ArgumentTypeError(f"expected one character, tab or space, got {text!r}")
    return separator
