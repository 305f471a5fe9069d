"""`graphres init`: drafts a commented configuration that shows what was inferred from some files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import polars as pl
import tomlkit
from tomlkit.items import InlineTable, Item, Table

from graphres.config import Config, RecordsSource
from graphres.config.sources import Consent
from graphres.config.values import folded
from graphres.core.errors import GraphresError
from graphres.matching.align import align
from graphres.matching.columns import NAMED_KINDS
from graphres.matching.infer import holds_times
from graphres.matching.kinds import NAME_KINDS
from graphres.matching.profile import Profile
from graphres.model.matching import MatchField
from graphres.model.schema import stored
from graphres.model.terms import PartKind
from graphres.services.resolve_files import read_inputs
from graphres.sources.consent import answer_in, is_inverted
from graphres.sources.table import FileTable, is_text

_IDENTIFIER_PATTERNS = {
    "cookie": r"cookie|anon|visitor|clientid",
    "device": r"device(id)?$|idfa|gaid|advertisingid",
    "user_id": r"^(user|account|login)id$",
    "ip": r"^(client|remote|user)?ip(addr|address)?$",
    "email": r"e?mail(address)?$",
    "phone": r"(phone|mobile)(number)?$",
}
_PAIR_COLUMN_NAMES = (
    ("idl", "idr"),
    ("left", "right"),
    ("leftid", "rightid"),
    ("uniqueidl", "uniqueidr"),
    ("id1", "id2"),
)
_ROW_NUMBER_NAMES = r"unnamed\W*\d*|column\d+|level0|index(level0)?|idx|#|(row|line)(id|no|nr|num|number|index)?"
_ID_NAMES = r"(id|key|no|number|ref|code)$"
_OFFICIAL_NUMBER_NAMES = r"ssn|social|national|passport|licen[cs]e|tax"
_CONSENT_NAMES = (
    r"consent|(?<!ad)opt(ed|s)?(in|out)|unsub|"
    r"(marketing|newsletter|mail\w*)(ok|subscri|permission|allowed)|mailable"
    r"|accepts?(marketing|e?mail)|(donot|dont)(e?mail|contact|call|market)|^no(e?mail|contact|marketing)$|^dnc$"
)
_BOOLEANS = {  # each word for true, with its false
    **{"true": "false", "yes": "no", "1": "0", "t": "f", "y": "n", "ja": "nein", "oui": "non", "sí": "no"},
    **{"wahr": "falsch", "vrai": "faux", "verdadero": "falso", "vero": "falso", "waar": "onwaar"},
}
_PREAMBLE = """\
# Written by `graphres init`. Check what it inferred, then `graphres run`.
# docs/configuration.md describes every key.

store = ".graphres"    # keeps the PIDs from day to day: back it up
output = "out"
region = "US"          # for phone numbers with no country code, and dates such as 03/04/2020
"""


def draft_config(
    paths: Sequence[Path], file: Path, id_column: str | None, encoding: str | None = None
) -> tuple[str, list[str]]:
    """Return the TOML text of a configuration for these files, with their paths relative to `file`; and any notices.

    Each file becomes a source of scored pairs, of sightings or of records, as its columns suggest.
    """
    reserved = {*_IDENTIFIER_PATTERNS, "address"}  # a source cannot have an identifier type's name
    inputs = read_inputs(paths, encoding=encoding)
    tables = {f"{name}_file" if name in reserved else name: table for name, table in inputs.items()}
    notices = [notice for table in tables.values() for notice in table.notices]
    pairs = {name: columns for name, table in tables.items() if (columns := _pair_columns(table))}
    events = {name for name, table in tables.items() if name not in pairs and _holds_events(table, id_column)}
    ids = {name: _id_column(table, id_column) for name, table in tables.items() if name not in {*pairs, *events}}
    by_type, kinds = _infer_fields(tables, ids, file), dict[str, str]()
    event_types = {type_name for name in events for type_name in _identifier_columns(tables[name]).values()}

    sources = tomlkit.table(is_super_table=True)
    for name, table in tables.items():
        section = tomlkit.table()
        section["kind"] = "matches" if name in pairs else "links" if name in events else "records"
        section["path"] = Path(os.path.relpath(table.path, file.parent)).as_posix()
        if encoding and is_text(table.path):
            section["encoding"] = encoding
        if name in pairs:
            _add_matches_settings(section, table, pairs[name], list(ids))
        elif name in events:
            _add_links_settings(section, table)
            _add_consent(section, table, notices)
        else:
            type_name = next((one for one in by_type if _field_and_kind(name, by_type[one])), next(iter(by_type)))
            compared = _field_and_kind(name, by_type[type_name])
            _add_records_settings(section, table, ids[name], type_name, event_types)
            if _numbers_the_rows(table, ids[name]):
                section["id"].comment("only numbers the rows? It must stay with its record when others come and go")
                notices.append(
                    f'The ID column "{ids[name]}" of {table.path} may only number the rows. If a row\'s number changes '
                    "when another row leaves, PIDs would pass to strangers. If so, set `id` to a column that lasts."
                )
            if consent := _add_consent(section, table, notices):
                compared.pop(consent, None)
            section["fields"] = _fields_section(table, ids[name], compared)
            kinds |= {field: kind for field, kind in compared.values() if field != kind or kind not in NAMED_KINDS}
        sources[name] = section
    document = tomlkit.parse(_PREAMBLE).add("sources", sources)
    if kinds:
        document["kinds"] = _commented(kinds, "how each of the other fields is compared")
    return document.as_string(), notices


def _infer_fields(tables: dict[str, FileTable], ids: dict[str, str], file: Path) -> dict[str, list[MatchField]]:
    """Return the fields that a run would match on, by entity type. `ids` has each table of records' ID column.

    Beside files of people, one with a title and no person's name is of organisations.
    """
    sources = {name: RecordsSource(kind="records", path="-", id=column) for name, column in ids.items()}
    config, records = Config.model_construct(file=file, sources=dict(sources)), {}
    for name, key in ids.items():
        frame, others = tables[name].frame, [column for column in tables[name].columns if column != key]
        records[name] = frame.select(id=frame[key], **{stored(column): frame[column] for column in others})
    fields = align(config, records)
    people = {one.source for field in fields if field.kind in NAME_KINDS for one in field.columns}
    firms = {one.source for field in fields if field.is_title for one in field.columns} - people
    if not people or not firms:
        return {"person" if people else "record": fields}
    by_type = {"person": records.keys() - firms, "organisation": firms}
    return {kind: align(config, {name: records[name] for name in sorted(names)}) for kind, names in by_type.items()}


def _add_records_settings(
    section: Table, table: FileTable, id_column: str, type_name: str, event_types: set[str]
) -> None:
    """Add a records source's settings. Its identifiers are commented out unless events have the same types."""
    section["id"] = id_column
    section["duplicate_free"] = _commented(False, "true if no two of its rows are ever one entity")
    if type_name != "person":
        section["type"] = _commented(type_name, "no names of people were found; call it what it is")
    identifiers, note = _identifier_columns(table), "exact links, also to web events"
    if shared := {column: kind for column, kind in identifiers.items() if kind in event_types}:
        section["identifiers"] = _commented(_inline(shared), note)
    elif identifiers and not event_types:
        section.add(tomlkit.comment(f"identifiers = {_inline(identifiers).as_string()} # {note}"))


def _field_and_kind(source: str, fields: list[MatchField]) -> dict[str, tuple[str, str]]:
    """Return what to call each of a source's compared columns, and its kind. A part of a value keeps its own name."""
    found: dict[str, tuple[str, str]] = {}
    for field in (field for field in fields if field.kind not in ("code", "row")):
        for column in (column for column in field.columns if column.source == source):
            if column.kind in (*NAME_KINDS, "full_name"):
                found[column.name] = column.kind, column.kind
            else:
                found[column.name] = (
                    (column.name, column.kind) if column.kind in get_args(PartKind) else (field.name, field.kind)
                )
    return found


def _fields_section(table: FileTable, id_column: str, compared: dict[str, tuple[str, str]]) -> Table:
    """Return a source's `fields` table, with a comment for each column that is not compared."""
    section = tomlkit.table()
    section.comment("column = the field on which it is compared")
    for column in table.columns:
        if column in compared:
            filled = table.frame[column].count() / table.frame.height
            section[column] = _commented(compared[column][0], f"{filled:.0%} filled")
        elif column != id_column:
            key = tomlkit.key(column).as_string()  # escaped, so that a line break cannot end the comment
            section.add(tomlkit.comment(f"{key} is not compared: it says nothing, or nothing more, of who a record is"))
    return section


def _add_links_settings(section: Table, table: FileTable) -> None:
    """Add a links source's settings: its first column of times, if any, and its identifiers."""
    times = [
        name
        for name in table.columns
        if holds_times(Profile(name, table.frame[name].head(500), "US")) or folded(name) in ("ts", "timestamp")
    ]
    if times:
        section["time"] = times[0]
    else:
        section.add(tomlkit.comment('time = "ts"'))
    section["identifiers"] = _commented(_inline(_identifier_columns(table)), "seen together in each row")


def _add_consent(section: Table, table: FileTable, notices: list[str]) -> str | None:
    """Add the column of answers on consent, if there is one, and return it. Add a notice for any that is passed over.

    Of several, one about email comes first.
    """
    names = sorted(filter(_is_named_consent, table.columns), key=lambda name: "mail" not in folded(name))
    chosen = None
    for name in names:
        if not chosen and (setting := _consent_setting(table.frame[name])):
            section["consent"], chosen = setting, name
        else:
            notices.append(f'"{name}" of {table.path} is not read as consent. If it should be, name it as `consent`.')
    return chosen


def _consent_setting(values: pl.Series) -> Item | None:
    """Return the `consent` setting for a column, unless its values are not answers.

    One that asks about refusal must hold nothing but true and false, and false is then its yes.
    """
    name, words = values.name, values.unique().to_frame("word")

    def is_among(yes: list[str] | None) -> pl.Series:
        """Test each distinct value, which is null if it is a blank or a filler."""
        return words.select(answer_in(pl.col("word"), Consent(column=name, yes=yes))).to_series()

    is_boolean = is_among([*_BOOLEANS, *_BOOLEANS.values()])
    if not is_inverted(name):
        return _commented(name, "any word but a yes counts as a no") if (is_among(None) | is_boolean).any() else None
    if not is_boolean.all():
        return None
    seen = (false for true, false in _BOOLEANS.items() if is_among([true, false]).any())
    yes = list(dict.fromkeys(["false", "no", "0", *seen]))
    return _commented(_inline({"column": name, "yes": yes}), "true means opted out")


def _is_named_consent(column: str) -> bool:
    return bool(re.search(_CONSENT_NAMES, folded(column)))


def _add_matches_settings(section: Table, table: FileTable, columns: tuple[str, str], records: list[str]) -> None:
    """Add a matches source's settings. Its pairs are taken to be of the first of the sources `records`."""
    if not records:
        raise GraphresError(f"{table.path} holds pairs of record IDs. Name the file of those records too.")
    section["records"] = _commented(records[0], 'or ["left source", "right source"]')
    section["left"], section["right"] = columns
    if scores := [name for name in table.columns if re.search("probab|^score$|^p$", folded(name))]:
        section["score"] = scores[0]


def _pair_columns(table: FileTable) -> tuple[str, str] | None:
    """Return the two columns of record IDs, if the table holds pairs."""
    found = ((table.find(left), table.find(right)) for left, right in _PAIR_COLUMN_NAMES)
    return next(((left, right) for left, right in found if left and right), None)


def _identifier_columns(table: FileTable) -> dict[str, str]:
    """Return the identifier type of each column whose name suggests one."""
    found: dict[str, str] = {}
    for column in table.columns:
        for type_name, pattern in _IDENTIFIER_PATTERNS.items():
            if re.search(pattern, folded(column)) and not _is_named_consent(column):
                found.setdefault(column, type_name)
    return found


def _holds_events(table: FileTable, id_column: str | None) -> bool:
    """Return whether a table looks like web events: several identifiers, one of a device, and no name or record ID."""
    types = set(_identifier_columns(table).values())
    has_names = any("name" in folded(column) and "event" not in folded(column) for column in table.columns)
    has_id = id_column and table.find(id_column)
    return len(types) > 1 and bool(types & {"cookie", "device", "ip"}) and not has_names and not has_id


def _id_column(table: FileTable, given: str | None) -> str:
    """Return the `given` column, or else a unique one whose name, or failing that whose values, suggest an ID.

    One that numbers the rows comes last, unless it is named as an ID and no other is.
    """
    if given:
        return table.column(given, "--id")
    rows = table.frame.unique(table.columns)
    unique = [name for name in table.columns if not rows[name].has_nulls() and rows[name].n_unique() == rows.height]
    by_name = [name for name in unique if re.search(_ID_NAMES, folded(name)) and "phone" not in folded(name)]
    by_values = [
        name for name in unique if rows.select(pl.lit(rows[name]).str.contains(r"^[\w-]*\d[\w-]*$").all()).item()
    ]
    numbering = [name for name in unique if _numbers_the_rows(table, name)]
    if not by_name and not by_values:
        raise GraphresError(
            f"{table.path} has no column that looks like an ID, and a daily run needs one to know a record again. "
            "Name it with --id or, for a one-off result, use `graphres resolve`."
        )
    if (first := (by_name or by_values)[0]) not in numbering:
        return first
    others = [name for name in [*by_name, *by_values] if name not in numbering and not _is_attribute(table, name)]
    named = [name for name in [*others, *numbering] if name in by_name and not _is_named_row_number(name)]
    return [*named, *others, first][0]


def _numbers_the_rows(table: FileTable, column: str) -> bool:
    """Test whether a column counts up from 0 or 1 in the order of the rows, or holds numbers and is named as if so."""
    numbers = table.frame[column].cast(pl.Int64, strict=False)
    if numbers.has_nulls() or numbers.is_empty():
        return False
    return _is_named_row_number(column) or (len(numbers) > 1 and numbers[0] in (0, 1) and (numbers.diff() == 1).all())


def _is_named_row_number(column: str) -> bool:
    return bool(re.fullmatch(_ROW_NUMBER_NAMES, folded(column)))


def _is_attribute(table: FileTable, column: str) -> bool:
    """Test for a column such as a date, a phone or an amount: unique today perhaps by chance, and needed to match."""
    values, name = table.frame[column].head(500), folded(column)
    if Profile(column, values, "US").hints - {"id_number", "group"} or re.search(_OFFICIAL_NUMBER_NAMES, name):
        return True
    return not re.search(_ID_NAMES, name) and not values.str.contains(r"\p{L}").any()


def _commented(value: Any, comment: str) -> Item:
    item: Item = tomlkit.item(value)
    return item.comment(comment)


def _inline(values: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(values)
    return table
