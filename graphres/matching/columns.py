"""Settles the kinds of one source's columns together: a column's neighbours show what its own values cannot."""

from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import combinations, product
from typing import cast, get_args

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.matching.features import joined_parts
from graphres.matching.infer import are_births, infer_kind
from graphres.matching.kinds import NAME_COLUMN_KINDS, PARTS_OF, TITLE_KINDS
from graphres.matching.profile import Profile, mean
from graphres.model.matching import Column
from graphres.model.schema import stored
from graphres.model.terms import ColumnKind
from graphres.normalise.address_parts import is_street
from graphres.normalise.headers import header_words

# A field that is named after a kind has that kind, unless the word has other meanings: a "location" may be a town.
_EVERYDAY_WORDS = {"location", "url", "list", "suffix", "unit", "year", "month", "day", "ignore"}
NAMED_KINDS: set[str] = set(get_args(ColumnKind)) - _EVERYDAY_WORDS
_ALONE: dict[str, ColumnKind] = {"latitude": "number", "longitude": "number"}  # any other stray part is a category


@dataclass(eq=False)
class TypedColumn:
    """A column with its kind, or several that hold the `parts` of one value."""

    source: str
    profile: Profile
    kind: ColumnKind
    field_name: str | None = None  # as the configuration names it
    is_given: bool = False  # the configuration says what kind it is
    parts: list["TypedColumn"] = field(default_factory=list)

    @property
    def columns(self) -> list[Column]:
        """The columns as the model lists them."""
        if self.parts:
            return [column for part in self.parts for column in part.columns]
        order = self.profile.date_order if self.kind in ("date", "birth_date") else None
        turned = self.kind == "full_name" and self.profile.family_first
        return [
            Column(source=self.source, name=self.profile.name, kind=self.kind, date_order=order, family_first=turned)
        ]


def typed_columns(config: Config, name: str, sample: pl.DataFrame) -> list[TypedColumn]:
    """Return the columns of a source that are worth comparing, given a sample of its stored rows."""
    source = cast(RecordsSource, config.sources[name])
    names = [column[1:] for column in sample.columns if column.startswith(":")]
    aside = [source.time, source.consent and source.consent.column, *source.references]
    if {source.id, *names} >= {"pid", "size", "household_pid"}:  # another project's entities
        aside += ["pid", "type", "size", "household_pid", "consent", "rank", "confidence"]
    wanted = [column for column in names if column not in aside] if source.fields is None else source.fields
    columns = [_typed(config, name, column, sample[stored(column)]) for column in wanted]
    columns = [column for column in columns if column.kind != "ignore"]
    if source.fields is None:
        columns = _without_copies(columns)
        _settle_names(columns)
        _demote_names_of_others(columns)
        _promote_a_name_to_text(columns)
        columns = _without_repeats(columns)
    return _with_parts_joined(columns)


def _typed(config: Config, name: str, column: str, cells: pl.Series) -> TypedColumn:
    """Return a column with the kind that the configuration gives or implies, or else the one that is inferred."""
    source = cast(RecordsSource, config.sources[name])
    profile, field_name = Profile(column, cells, config.region), (source.fields or {}).get(column)
    if source.date_order:
        profile.date_order = source.date_order
    by_header = (kind for kind, own in config.words.headers.items() if header_words(column) in map(header_words, own))
    given = config.kinds.get(field_name or column) or (field_name if field_name in NAMED_KINDS else None)
    if kind := given or next(by_header, None) or _kind_of_identifier(config, column, source.identifiers.get(column)):
        return TypedColumn(name, profile, cast(ColumnKind, kind), field_name, is_given=True)
    inferred = infer_kind(Profile(f"{field_name} {column}", cells, config.region) if field_name else profile)
    if field_name and inferred == "ignore" and not profile.values.is_empty():  # the user wants it compared
        inferred = "date" if profile.share(r"^\d+[-/.]\d+[-/.]\d") > 0.7 else "id_number"
    return TypedColumn(name, profile, inferred, field_name)


def _kind_of_identifier(config: Config, column: str, type_name: str | None) -> str | None:
    if type_name == "address" and not is_street(column):
        return None  # a town or a flat is compared as what it is
    if type_name is None or type_name in ("email", "phone", "address"):
        return type_name
    return "word" if config.types[type_name].level == "household" else "id_number"


def _inferred(columns: list[TypedColumn], *kinds: str) -> list[TypedColumn]:
    return [column for column in columns if column.kind in kinds and not column.is_given]


def _has(columns: list[TypedColumn], *kinds: str) -> bool:
    return any(column.kind in kinds for column in columns)


def _without_copies(columns: list[TypedColumn]) -> list[TypedColumn]:
    """Drop each column that nearly always says what another does. Of the two, the better named one stays."""
    kept: list[TypedColumn] = []
    for one in sorted(
        columns, key=lambda c: (not c.is_given, -round(c.profile.filled, 1), not c.profile.hints, c.profile.name)
    ):
        is_varied = one.profile.values.n_unique() > 1
        if one.is_given or not any(is_varied and one.profile.same_as(other.profile) > 0.9 for other in kept):
            kept.append(one)
    return [column for column in columns if column in kept]


def _settle_names(columns: list[TypedColumn]) -> None:
    """Tell a record's own names from its other names, its relatives' names and its town."""
    for column in _inferred(columns, *NAME_COLUMN_KINDS):
        others = [one for one in columns if one.kind in NAME_COLUMN_KINDS and "relative" not in one.profile.hints]
        if "relative" in column.profile.hints and others:
            column.kind = "word"
    for kind in ("given_name", "family_name"):
        ranked = sorted((one for one in columns if one.kind == kind), key=_claim_to_be_the_name, reverse=True)
        for other in _inferred(ranked[1:], kind):
            other.kind = _kind_of_second_name(other, ranked[0], columns)
    given = next((column for column in columns if column.kind == "given_name"), None)
    for column in _inferred(columns, "word", "text") if given or _has(columns, "full_name") else []:
        if "nickname" in column.profile.hints <= {"nickname", "name"} or (
            given and column.profile.same_as(given.profile) > 0.4
        ):
            column.kind = "other_name"
    single_words = [
        one for one in _inferred(columns, "word") if one.profile.length < 1.7 and one.profile.share(r"\d") < 0.2
    ]
    single_words = [one for one in single_words if not one.profile.hints - {"name"}]
    if given and single_words and not _has(columns, "family_name"):
        wholes = [column for column in columns if column.kind in ("full_name", "email")]
        max(single_words, key=lambda one: _likeness_to_a_family_name(one, given, wholes)).kind = "family_name"


def _claim_to_be_the_name(column: TypedColumn) -> tuple[object, ...]:
    profile = column.profile
    known = profile.given_names if column.kind == "given_name" else profile.family_names
    is_hinted = column.kind in profile.hints
    return column.is_given, "nickname" not in profile.hints, is_hinted, round(profile.filled, 1), known, profile.name


def _kind_of_second_name(second: TypedColumn, first: TypedColumn, columns: list[TypedColumn]) -> ColumnKind:
    """Return the kind of a further column that looks like given names, or like family names."""
    if second.profile.beside(first.profile) < 0.2:
        return second.kind  # they take turns
    if (
        "nickname" in second.profile.hints
        or max(second.profile.inside(first.profile), first.profile.inside(second.profile)) > 0.3
    ):
        return "other_name"
    is_middle = second.kind == "given_name" and second.profile.given_names > 0.5 and not _has(columns, "middle_name")
    return "middle_name" if is_middle else "word"


def _likeness_to_a_family_name(column: TypedColumn, given: TypedColumn, wholes: list[TypedColumn]) -> float:
    """Score a column by being filled beside the given name, found in whole names and emails, varied and known."""
    profile = column.profile
    in_a_whole = max((profile.inside(whole.profile) for whole in wholes), default=0)
    alongside = profile.beside(given.profile) * given.profile.beside(profile)
    return 2 * alongside + in_a_whole + profile.uniqueness - profile.length + 2 * profile.family_names


def _demote_names_of_others(columns: list[TypedColumn]) -> None:
    """Compare a lone column of names as plain words where the records are not of those people."""
    names = [column for column in columns if column.kind in NAME_COLUMN_KINDS]
    if len(names) != 1 or names[0].is_given:
        return
    name, profile = names[0], names[0].profile
    titles = [one.profile for one in columns if one.kind in TITLE_KINDS and one.profile.filled > 0.8]
    if name.kind == "full_name" and profile.filled < 0.5:  # some of the rows are of people, and most of other things
        name.kind = "text" if _has(columns, "text") and not _has(columns, "email", "phone", "address") else name.kind
    elif not titles or _has(columns, "birth_date", "email", "gender"):
        return
    elif name.kind == "given_name" and "given_name" not in profile.hints:  # a shop may be in Austin
        name.kind = "word"
    elif not profile.hints & {"name", "full_name"} and not _has(columns, "phone", "address"):  # a book has an author
        name.kind = "text" if any(title.uniqueness >= 0.8 * profile.uniqueness for title in titles) else name.kind


def _promote_a_name_to_text(columns: list[TypedColumn]) -> None:
    """Compare a thing's name as a text, even if it is a single word or is often repeated."""
    words = [] if _has(columns, *NAME_COLUMN_KINDS) else _inferred(columns, "word", "list")
    named = [one for one in words if one.profile.hints and one.profile.hints <= {"name", "title"}]
    if not named and not _has(columns, *TITLE_KINDS, "email", "phone", "id_number", "address", "url"):
        named = words
    if named:
        max(named, key=lambda one: (one.profile.uniqueness * one.profile.filled, one.profile.name)).kind = "text"


def _without_repeats(columns: list[TypedColumn]) -> list[TypedColumn]:
    """Drop an address or number that is part of another address, and a text that only joins the names."""
    repeats = []
    for both in combinations(_inferred(columns, "address"), 2):
        part, whole = sorted(both, key=lambda column: (column.profile.length, column.profile.name))
        repeats += [part] * (part.profile.inside(whole.profile) > 0.9)
    for column, address in product(_inferred(columns, "house_number", "category"), _inferred(columns, "address")):
        starts = pl.select(pl.lit(address.profile.squeezed).str.starts_with(pl.lit(column.profile.squeezed)))
        repeats += [column] * (mean(starts.to_series().drop_nulls()) > 0.8)
    names = [column.profile for column in columns if column.kind in ("given_name", "family_name")]
    for column in _inferred(columns, "word", "text") if names else []:
        repeats += [column] * (column.profile.length <= 4 and min(name.inside(column.profile) for name in names) >= 0.8)
    return [column for column in columns if column not in repeats]


def _with_parts_joined(columns: list[TypedColumn]) -> list[TypedColumn]:
    """Make one column of a latitude and a longitude, of a year, month and day, and of an address and its numbers."""
    degrees = sorted(
        _inferred(columns, "latitude"),
        key=lambda one: (
            mean(one.profile.numbers.abs() > 90) > 0.01,
            -round(mean(one.profile.numbers.abs())),
            one.profile.name,
        ),
    )
    if len(degrees) > 1 and not _has(columns, "longitude"):
        degrees[1].kind = "longitude"
    _mark_birth_parts(columns)
    for column in (
        _inferred(columns, "date") if _has(columns, *NAME_COLUMN_KINDS) and not _has(columns, "birth_date") else []
    ):
        if (
            len(header_words(column.profile.name).split()) == 1
            and column.profile.hints == {"date"}
            and are_births(column.profile)
        ):
            column.kind = "birth_date"  # it is only called "date"
    births = sorted(
        _inferred(columns, "birth_date"),
        key=lambda one: ("birth_date" not in one.profile.hints, -one.profile.filled, one.profile.values.min()),
    )
    for other in births[0 if _has(columns, "birth_year") else 1 :]:  # one is born once
        other.kind = "birth_date" if "birth_date" in other.profile.hints else "date"
    for kind, part_kinds in PARTS_OF.items():
        parts = _belonging_together(columns, part_kinds)
        if len(parts) == len(part_kinds) or (len(parts) > 1 and kind in parts):
            cells = joined_parts(kind, {part: column.profile.sample for part, column in parts.items()})
            first = parts.get(kind) or parts[part_kinds[0]]
            profile = Profile(first.profile.name, cells, first.profile.region)
            name = first.field_name if kind in parts else None
            whole = TypedColumn(first.source, profile, cast(ColumnKind, kind), name, True, [*parts.values()])
            columns = [whole if one is first else one for one in columns if one is first or one not in whole.parts]
    for column in columns:
        if column.kind not in PARTS_OF and any(column.kind in kinds for kinds in PARTS_OF.values()):
            column.kind = _ALONE.get(column.kind, "category")
            column.field_name = None if column.field_name in NAMED_KINDS else column.field_name
    return columns


def _mark_birth_parts(columns: list[TypedColumn]) -> None:
    """Take a year, month and day for those of a birth if their names say so, or if they are a person's only date."""
    years = _inferred(columns, "year")
    if len(years) > 1 or not _has(columns, *NAME_COLUMN_KINDS) or _has(columns, "birth_date"):
        years = [year for year in years if "birth_date" in year.profile.hints]
    parts = _belonging_together([one for one in columns if one.kind != "year" or one in years], PARTS_OF["date"])
    if len(parts) == 3 and (
        "birth_date" in parts["year"].profile.hints or mean(parts["year"].profile.numbers < 2010) > 0.5
    ):
        for kind, column in parts.items():
            column.kind = cast(ColumnKind, f"birth_{kind}")


def _belonging_together(columns: list[TypedColumn], kinds: tuple[str, ...]) -> dict[str, TypedColumn]:
    """Return the best filled column of the first kind, and of each other kind the one whose name is most like its."""
    firsts = [column for column in columns if column.kind == kinds[0]]
    if not firsts:
        return {}
    first = max(firsts, key=lambda one: (one.profile.filled, one.profile.name))

    def nearness(column: TypedColumn) -> tuple[float, float, str]:
        names = first.profile.name, column.profile.name
        return round(first.profile.beside(column.profile), 1), SequenceMatcher(None, *names).ratio(), names[1]

    found = {kind: max((one for one in columns if one.kind == kind), key=nearness, default=None) for kind in kinds[1:]}
    return {kinds[0]: first} | {kind: column for kind, column in found.items() if column}
