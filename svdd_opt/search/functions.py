"""What a user's function is made of, so that a journal can tell when it has been edited."""

import ast
import dis
import linecache
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType

# Instructions that come and go with the layout of the source, or with the place of an import.
_FILLERS = {"NOP", "PUSH_NULL", "EXTENDED_ARG"}
_CHANGING_METHODS = {
    "append",
    "extend",
    "insert",
    "add",
    "update",
    "setdefault",
    "pop",
    "remove",
    "clear",
    "set_params",
}

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@cache
def _is_library_file(name: str) -> bool:
    path = Path(name)
    homes = [Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]]
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return installed or name.startswith("<frozen") or any(path.is_relative_to(home) for home in homes)


def is_users(function: FunctionType) -> bool:
    """Libraries, this one included, are known by name alone: an upgrade that changes no loss should strand nothing."""
    return not _is_library_file(function.__code__.co_filename)


def is_users_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    home = getattr(module, "__file__", None)
    return kind.__module__ not in sys.builtin_module_names and (home is None or not _is_library_file(home))


def users_methods(kind: type) -> list[FunctionType]:
    """The methods that a user wrote for this class and its bases. Not those that a dataclass generates."""
    methods = []
    for base in filter(is_users_class, kind.__mro__):
        members = [getattr(item, "fget", getattr(item, "__func__", item)) for item in vars(base).values()]
        methods += [item for item in members if isinstance(item, FunctionType) and is_users(item)]
    return [method for method in methods if not method.__code__.co_qualname.startswith("__create_fn__")]


def _all_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for instruction in dis.get_instructions(code):
        yield instruction
        if isinstance(instruction.argval, CodeType):
            yield from _all_instructions(instruction.argval)


def bytecode(code: CodeType) -> list[object]:
    """The instructions that really run, without line numbers or docstring. Each Python release has its own."""
    kept = [item for item in dis.get_instructions(code) if item.opname not in _FILLERS]

    def argument(item: dis.Instruction) -> object:
        if item.opcode in dis.hasjrel:
            return sum(other.offset < item.argval for other in kept)
        if isinstance(item.argval, CodeType):
            return bytecode(item.argval)
        return sorted(map(repr, item.argval)) if isinstance(item.argval, frozenset) else repr(item.argval)

    steps = [(item.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argument(item)) for item in kept]
    keywords = [code.co_consts[item.arg or 0] for item in kept if item.opname == "KW_NAMES"]  # 3.11's dis omits them
    return [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], steps, keywords]


@lru_cache(8)
def _definitions(text: str) -> list[Definition]:
    with suppress(SyntaxError, ValueError):
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, Definition)]
    return []


def definition(function: FunctionType) -> tuple[Definition, str] | None:
    """The function's syntax tree and its text; None if Python has no source for it, as at a prompt."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename))
    found = [
        node
        for node in _definitions(text)
        if getattr(node, "name", "<lambda>") == code.co_name
        and code.co_firstlineno == min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    ]
    if len(found) > 1:  # lambdas on one line: take the innermost that holds every instruction
        starts = [(line, column) for line, _, column, end in code.co_positions() if line and end]
        found = [
            node
            for node in found
            if all((node.lineno, node.col_offset) <= start < (node.end_lineno, node.end_col_offset) for start in starts)
        ]
    return (
        (found[-1], ast.get_source_segment(text, found[-1], padded=code.co_name != "<lambda>") or "") if found else None
    )


def syntax(node: object) -> object:
    """A syntax tree without docstrings or empty fields, which is the same under every Python release."""
    if isinstance(node, list):
        return [
            syntax(item) for item in node if not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant))
        ]
    if not isinstance(node, ast.AST):
        return repr(node)
    parts = {name: syntax(value) for name, value in ast.iter_fields(node) if value is not None and value != []}
    if isinstance(node, ast.JoinedStr):  # 3.12 ends some f-strings with an empty constant
        parts = {"values": syntax([part for part in node.values if getattr(part, "value", None) != ""])}
    return [type(node).__name__, sorted(parts.items())]


def changed_names(function: FunctionType) -> set[str]:
    """The variables and attributes that it assigns or changes in place: counters and logs, which are no settings."""
    code, names = function.__code__, set()
    instructions = list(_all_instructions(code))

    def start(item: dis.Instruction) -> object:
        return item.positions and (item.positions.lineno, item.positions.col_offset)

    changes = {
        start(item)
        for item in instructions
        if item.opname in ("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR", "STORE_ATTR")
        or (item.opname in ("LOAD_METHOD", "LOAD_ATTR") and item.argval in _CHANGING_METHODS)
    }
    for item in instructions:
        assigned = item.opname in ("STORE_GLOBAL", "STORE_ATTR") or (
            item.opname == "STORE_DEREF" and item.argval in code.co_freevars
        )
        if assigned or (item.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR") and start(item) in changes):
            names.add(item.argval)
    return names


def read_attributes(function: FunctionType) -> set[str]:
    return {item.argval for item in _all_instructions(function.__code__) if item.opname in ("LOAD_ATTR", "LOAD_METHOD")}


def outside_values(function: FunctionType) -> dict[str, object]:
    """What it takes from outside its body: defaults, enclosing variables, globals, and members of a user's modules."""
    code = function.__code__
    values: dict[str, object] = {}
    instructions = list(_all_instructions(code))
    for item in instructions:
        if item.opname == "LOAD_GLOBAL" and item.argval in function.__globals__:
            values[item.argval] = function.__globals__[item.argval]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    attributes = read_attributes(function)
    for name, value in list(values.items()):
        if isinstance(value, type(sys)):
            del values[name]
            if not _is_library_file(getattr(value, "__file__", None) or __file__):
                values |= {f"{name}.{member}": vars(value)[member] for member in attributes & vars(value).keys()}
    positional = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
    return dict(sorted((values | defaults | (function.__kwdefaults__ or {})).items(), key=lambda pair: pair[0]))
