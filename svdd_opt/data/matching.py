"""Finding a training file's columns in a later file."""

from svdd_opt.checks import listed
from svdd_opt.data.cells import plain
from svdd_opt.data.schema import Schema
from svdd_opt.data.source import Source


def find_places(source: Source, schema: Schema) -> dict[str, int]:
    """The places of those training columns that the file has: by name, or by order where either side has no names."""
    names, features, places = source.names, schema.features, source.places()
    found = {name: places[plain(name)] for name in (*schema.columns, *features) if plain(name) in places}
    by_name = source.named if schema.named else source.absent_is_zero
    if by_name or (source.named and all(name in found for name in features)):
        return found
    unlabelled = [place for place, name in enumerate(names) if name != source.label]
    if source.named or names[: len(features)] != list(features):
        source.notes.append("Columns are matched by their order, since one side has no names.")
    if len(unlabelled) == len(features):
        return dict(zip(features, unlabelled, strict=True))
    return {name: place for place, name in enumerate(schema.columns)} if len(names) == len(schema.columns) else {}


def fills_for_absent(source: Source, schema: Schema, places: dict[str, int]) -> dict[str, float]:
    """The values of the features that the file lacks. Only a constant, or a zero of a sparse file, may be absent."""
    absent = [name for name in schema.features if name not in places]
    fills = dict.fromkeys(absent, 0.0) if source.absent_is_zero else schema.constants
    if lacking := [name for name in absent if name not in fills or len(absent) == len(schema.features)]:
        raise ValueError(
            f"{source.title} ({source.form}) lacks {len(lacking)} of the model's {len(schema.features)} columns: "
            f"{listed(lacking)}. It has: {listed(source.names)}."
        )
    if absent and not source.absent_is_zero:
        source.notes.append(f"Absent, and taken to be as constant as in training: {', '.join(absent)}.")
    if unknown := [name for name in schema.categories if name not in places]:
        source.notes.append(f"Absent, so missing in every row: {', '.join(unknown)}.")
    return {name: fills[name] for name in absent}
