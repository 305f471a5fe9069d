"""Records as the normalised values on which they are compared.

A frame of features has `vid`, `source`, each field's `column`, and the parts that some kinds add (`part:field`).
A row depends on its own record alone.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from operator import add

import polars as pl

from graphres.core.frames import in_parallel
from graphres.core.scalar import NULL, EagerValues, SingleValue, where
from graphres.matching.kinds import NAME_KINDS, PARTS_OF, SET_KINDS
from graphres.matching.values import PARSERS, normalised
from graphres.model.matching import Column, MatchField
from graphres.model.schema import stored
from graphres.model.terms import FieldKind
from graphres.normalise import identifiers, placeholders
from graphres.normalise.cells import split_cells
from graphres.normalise.names import generation_of, in_western_order, parse_name
from graphres.normalise.spreadsheets import unguarded
from graphres.normalise.text import fold, replace_words, words

BATCH_ROWS = 125_000
MAX_TEXT_CHARS = 400  # of a value, only these are compared

# Of a person: all the names, between spaces; Jr or Sr; the sex that a title or a column gives; and whether
# the name was in Chinese, Japanese or Korean characters.
NAMES, GENERATION, SEX, SCRIPT = "names", "generation", "sex", "script"
EACH = "each"  # the part that has a cell's values, with spaces between, if it has several
_MAY_BE_SEVERAL = r"[;,|\[\n]"


def part(field: MatchField, name: str) -> str:
    """Return the column of features that has a part of a field's value."""
    return f"{name}{field.column}"


def _parts_of(field: MatchField) -> tuple[str, ...]:
    return (EACH,) if field.kind in SET_KINDS else PARSERS[field.kind][1] if field.kind in PARSERS else ()


def feature_columns(fields: list[MatchField]) -> list[str]:
    names = [NAMES, GENERATION, SEX, SCRIPT] if any(field.kind in NAME_KINDS for field in fields) else []
    parts = [part(field, name) for field in fields for name in _parts_of(field)]
    return [*(field.column for field in fields), *parts, *names]


def with_all_columns(fields: list[MatchField], features: pl.DataFrame) -> pl.DataFrame:
    """Add as blank the columns that stored features lack, if an earlier version made them."""
    missing = (name for name in feature_columns(fields) if name not in features)
    return features.with_columns(pl.lit(None, pl.String).alias(name) for name in missing)


def build_features(fields: list[MatchField], records: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the features of each source's rows, which have a `vid`.

    Also return the values that are not valid for their kind, as (vid, source, column, value, reason).
    """
    batches = [{source: batch} for source, rows in records.items() for batch in rows.iter_slices(BATCH_ROWS)]
    features, faults = zip(*in_parallel(lambda batch: _build(fields, batch), batches or [{}]), strict=True)
    return pl.concat(features), pl.concat(faults)


def features_of_row(fields: list[MatchField], source: str, row: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the features of one record, but for its `vid`, from its `stored` columns."""
    values, _ = _normalised(fields, source, {name: SingleValue(text) for name, text in row.items()}, NULL)
    return {"source": source} | {name: values.get(name, NULL).value for name in feature_columns(fields)}


def joined_parts(kind: str, parts: Mapping[str, EagerValues]) -> EagerValues:
    """Return the text of a value that is spread over several columns, given those by their kinds."""
    if kind == "address":
        number = (parts["house_number"] + " ").fill_null("") if "house_number" in parts else ""
        return number + parts["address"] + ((" unit " + parts["unit"]).fill_null("") if "unit" in parts else "")
    if kind == "location":
        return parts["latitude"] + " " + parts["longitude"]
    year, month, day = (text.str.replace(r"\.0$", "") for text in parts.values())
    return year + "-" + month.fill_null("0") + "-" + day.fill_null("0")


def _build(fields: list[MatchField], records: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
    frames = [
        pl.DataFrame(schema={"vid": pl.Int64, "source": pl.String, **dict.fromkeys(feature_columns(fields), pl.String)})
    ]
    faults = [
        pl.DataFrame(schema={"vid": pl.Int64, **dict.fromkeys(("source", "column", "value", "reason"), pl.String)})
    ]
    for source, rows in records.items():
        values, checks = _normalised(fields, source, rows.to_dict(), rows["id"].clear(rows.height))
        frames.append(rows.select("vid").with_columns(source=pl.lit(source), **values))
        faults += [
            rows.filter(is_invalid).select(
                "vid",
                source=pl.lit(source),
                column=pl.lit(name),
                value=pl.col(stored(name)).str.head(200),
                reason=pl.lit(f"not a valid {kind.replace('_', ' ')}"),
            )
            for name, kind, is_invalid in checks
        ]
    return pl.concat(frames, how="diagonal").select(frames[0].columns), pl.concat(faults)


def _normalised(
    fields: list[MatchField], source: str, rows: Mapping[str, EagerValues], blank: EagerValues
) -> tuple[dict[str, EagerValues], list[tuple[str, FieldKind, EagerValues]]]:
    """Return the features of a source's columns; and for each column, its kind and where it is not valid."""
    rows = dict(rows)
    own = {stored(column.name): one for one in fields if one.normaliser for column in _present(one, source, rows)}
    for name, one in own.items():
        rows[name] = identifiers.named_normaliser(str(one.normaliser))(rows[name], one.region)
    values, checks = _person(fields, source, rows, blank), []
    field: MatchField
    for field in (field for field in fields if field.kind not in NAME_KINDS):
        for column, text in _texts(field, source, rows):
            found = _per_value(field, text, partial(_parse_cell, field.kind, column))
            checks += [(column.name, field.kind, found["invalid"])] * (field.kind != "row")
            before = values.get(field.column)
            if before is not None and field.kind == "row":
                values[field.column] = (before + " " + found["value"]).fill_null(before).fill_null(found["value"])
                continue
            for name in ("value", *_parts_of(field)):
                target = field.column if name == "value" else part(field, name)
                values[target] = found[name] if before is None else where(before.is_null(), found[name], values[target])
        if field.kind == "gender" and SEX in values and field.column in values:
            values[SEX] = values[SEX].fill_null(values[field.column])
    return values, checks


def _present(field: MatchField, source: str, rows: Mapping[str, EagerValues]) -> list[Column]:
    return [column for column in field.columns if column.source == source and stored(column.name) in rows]


def _texts(field: MatchField, source: str, rows: Mapping[str, EagerValues]) -> Iterator[tuple[Column, EagerValues]]:
    """Yield each of a field's columns with its text. The first of a value's parts stands for them all."""
    columns, part_kinds = _present(field, source, rows), PARTS_OF.get(field.kind, ())
    found = {kind: next((one for one in columns if one.kind == kind), None) for kind in part_kinds}
    parts = {kind: column for kind, column in found.items() if column}
    if parts and (len(parts) == len(part_kinds) or field.kind in parts):
        yield (
            parts[part_kinds[0]],
            joined_parts(field.kind, {kind: rows[stored(one.name)] for kind, one in parts.items()}),
        )
    yield from ((column, rows[stored(column.name)]) for column in columns if column not in parts.values())


def _per_value(
    field: MatchField, raw: EagerValues, parse: Callable[[EagerValues], dict[str, EagerValues]]
) -> dict[str, EagerValues]:
    """Parse each distinct value once, with the configuration's synonyms in place, and fillers not at all."""

    def is_filler(text: EagerValues) -> EagerValues:
        found = placeholders.is_filler_in_any_language(text)
        return found | words(text).is_in(field.fillers) if field.fillers else found

    def prepared(text: EagerValues) -> EagerValues:
        text = unguarded(text.str.head(MAX_TEXT_CHARS))
        if not field.synonyms:
            return text
        plain = fold(text).str.replace_all(r"[^a-z0-9,]+", " ").str.replace_all(" ?, ?", " , ").str.strip_chars()
        replaced = replace_words(plain, field.synonyms)
        return where(replaced != plain, replaced, text)

    if isinstance(raw, SingleValue):
        return parse(where(~is_filler(raw), prepared(raw)))
    distinct = raw.drop_nulls().unique().alias("raw")
    distinct = distinct.filter(~is_filler(distinct))
    parsed = pl.DataFrame({**parse(prepared(distinct)), "raw": distinct})
    return pl.DataFrame({"raw": raw}).join(parsed, on="raw", how="left", maintain_order="left").to_dict()


def _parse_cell(kind: FieldKind, column: Column, text: EagerValues) -> dict[str, EagerValues]:
    """Normalise cells. One that lists several emails, phones, IDs or URLs has the least as its value, and EACH."""
    if kind not in SET_KINDS:
        return normalised(kind, column, text)
    is_list = text.str.contains(_MAY_BE_SEVERAL)
    if isinstance(text, SingleValue):
        if is_list.value:
            row = _parse_lists(kind, column, pl.Series([text.value])).row(0, named=True)
            return {name: SingleValue(value) for name, value in row.items()}
        return normalised(kind, column, text) | {EACH: NULL}
    found, places = normalised(kind, column, text) | {EACH: text.clear(len(text))}, is_list.arg_true()
    if len(places):
        lists = _parse_lists(kind, column, text.gather(places))
        found = {name: values.scatter(places, lists[name]) for name, values in found.items()}
    return found


def _parse_lists(kind: FieldKind, column: Column, cells: pl.Series) -> pl.DataFrame:
    if kind == "url":  # a comma within one, as in "Portland,_Maine", parts nothing
        cells = cells.str.replace_all(r"([^\s\"'])[,;|]([^\s\"'hw]|h[^t]|w[^w])", "${1}%2c${2}")
    items = split_cells(cells, separators=True).to_frame("item").with_row_index().explode("item", empty_as_null=True)
    items = items.with_columns(**normalised(kind, column, items["item"]))
    values = pl.col("value").drop_nulls().unique().sort()
    each = pl.when(values.len() > 1).then(values.str.join(" "))
    return (
        items.group_by("index", maintain_order=True)
        .agg(values.first(), each.alias(EACH), pl.col("invalid").all())
        .drop("index")
    )


def _person(
    fields: list[MatchField], source: str, rows: Mapping[str, EagerValues], blank: EagerValues
) -> dict[str, EagerValues]:
    """Return the given, middle and family name, from their own columns or else from a whole name."""
    named = [field for field in fields if field.kind in NAME_KINDS]
    columns = {column.name: column for field in named for column in _present(field, source, rows)}
    if not columns:
        return {}
    parsed = {
        name: _per_value(named[0], rows[stored(name)], partial(_parse_name, one)) for name, one in columns.items()
    }

    def each(of: str, *kinds: str) -> list[EagerValues]:
        return [parsed[name][of] for name, column in columns.items() if column.kind in kinds or not kinds]

    def first(of: str, *kinds: str) -> EagerValues:
        return reduce(lambda one, other: one.fill_null(other), each(of, *kinds) or [blank])

    has_parts = bool(each("name", "given_name", "family_name"))
    values = {
        "given_name": first("first", "given_name", "full_name"),
        "middle_name": first("first", "middle_name").fill_null(first("second", "given_name", "full_name")),
        "family_name": first("last", "family_name", "full_name"),
    }
    if not has_parts:  # a name of one word is a given name, unless other rows keep those in a column of their own
        values["given_name"] = values["given_name"].fill_null(first("name", "full_name"))
    names = [first("name", kind) for kind in (*NAME_KINDS, "full_name") if each("name", kind)]
    names += each("name", "other_name")
    everything = " " + reduce(add, ((name + " ").fill_null("") for name in names or [blank]))
    person: dict[str, EagerValues] = {
        NAMES: everything,
        GENERATION: first("generation"),
        SEX: first("sex"),
        SCRIPT: first("script", "given_name", "full_name"),
    }
    return {field.column: values[field.kind] for field in named} | person


def _parse_name(column: Column, text: EagerValues) -> dict[str, EagerValues]:
    """Return what `parse_name` does, with the `first`, `second` and `last` name that a column of this kind gives."""
    found = parse_name(text, column.family_first)
    name = found["name"]
    if column.kind == "suffix":
        return found | {"generation": generation_of(words(text))}
    if column.kind == "full_name":
        name = where(found["script"].is_null(), in_western_order(name), name)
        patterns = {"first": r"^(\w+) ", "second": r"^\w+ (\w+) ", "last": r" (\w+)$"}
        return found | {key: name.str.extract(pattern) for key, pattern in patterns.items()}
    if column.kind == "family_name":
        return found | {"last": name.str.replace_all(" ", "", literal=True)}
    return found | {"first": name.str.extract(r"^(\w+)"), "second": name.str.extract(r"^\w+ (\w+)")}
