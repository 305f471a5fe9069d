"""Lines the sources' columns up as the fields on which records are compared."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from graphres.config import Config
from graphres.matching.columns import NAMED_KINDS, TypedColumn, typed_columns
from graphres.matching.custom import customised
from graphres.matching.kinds import IDENTIFYING_KINDS, KINDS, NAME_COLUMN_KINDS, PERSONAL_KINDS, TEXT_KINDS, TITLE_KINDS
from graphres.model.matching import Column, MatchField
from graphres.model.terms import FieldKind
from graphres.normalise.headers import header_words
from graphres.normalise.things import parse_code

SAMPLE_ROWS = 3_000
SAMPLE_CELLS = 150_000
MAX_FIELDS = 40
ROW = "whole row"  # the name of the field that holds all of a record's words

_ONE_OF_A_KIND = ("gender", "birth_date", "email", "phone", "address", "postcode", "location", "url", "organisation")
_RELATED_KINDS = (  # a column of one source may be taken for one of these, and its like in another for another
    {*TEXT_KINDS, "word"},
    {"word", "category"},
    {"id_number", "phone"},
    {"id_number", "postcode", "category"},
    {"number", "category"},
    {"date", "birth_date"},
)


@dataclass(eq=False)
class _Slot:
    """The columns that make one field."""

    name: str
    columns: list[TypedColumn] = field(default_factory=list)

    @property
    def model_columns(self) -> list[Column]:
        return [column for typed in self.columns for column in typed.columns]

    @property
    def kind(self) -> FieldKind:
        """The kind that the configuration gives one of them, or else that of most of their values."""
        votes = Counter[str]()
        for column in [column for column in self.columns if column.is_given] or self.columns:
            votes[column.kind] += len(column.profile.values)
        return cast(FieldKind, votes.most_common(1)[0][0])


def sample_of(rows: pl.DataFrame, first: int, total: int) -> pl.DataFrame:
    """Return runs of neighbouring rows, spread over the file: row numbers show as such, and so do rare spellings.

    `rows` are in order of ID, from the `first` of the source's `total`.
    """
    return rows.filter((first + pl.int_range(pl.len())) // 20 % max(1, total // SAMPLE_ROWS) == 0)


def align(config: Config, records: Mapping[str, pl.DataFrame]) -> list[MatchField]:
    """Return the fields of one entity type, from its sources' whole snapshots. Row order does not matter."""
    samples = {name: sample_of(frame.sort("id"), 0, frame.height) for name, frame in records.items()}
    return align_samples(config, samples, {name: frame.height for name, frame in records.items()})


def align_samples(config: Config, samples: Mapping[str, pl.DataFrame], sizes: Mapping[str, int]) -> list[MatchField]:
    """Return the fields of one entity type, from what `sample_of` gives for each of its sources."""
    largest_first = sorted(samples, key=lambda name: (-sizes[name], name))
    by_source = {name: typed_columns(config, name, _thinned(samples[name])) for name in largest_first}
    stems = {column: stem for columns in by_source.values() for column, stem in _name_stems(columns).items()}
    _agree_on_names(stems)
    slots: list[_Slot] = []
    for columns in by_source.values():
        _place([column for column in columns if column.kind not in NAME_COLUMN_KINDS], slots, stems)
    fields = _name_fields([column for column in stems if column.kind in NAME_COLUMN_KINDS])
    title = min((slot for slot in slots if slot.kind in TITLE_KINDS), key=_unfitness_as_title, default=None)
    if title and not fields and _names_the_entity(title, slots):
        slots = [title]
    for slot in slots:
        name, taken = slot.name, [ROW, *(known.name for known in fields)]
        while name in taken or (name in NAMED_KINDS and name != slot.kind and not slot.columns[0].field_name):
            name += "_2"
        is_of_a_group = any(column.profile.hints & {"group", "organisation", "relative"} for column in slot.columns)
        fields.append(MatchField(name=name, kind=slot.kind, columns=slot.model_columns, is_title=slot is title))
        fields[-1].marks_variants = slot.kind in ("word", "category", "number") and any(
            "variant" in one.profile.hints for one in slot.columns
        )
        fields[-1].of_a_group = is_of_a_group and slot.kind in PERSONAL_KINDS
    fields += _code_field(title, [known.name for known in fields])
    kept = sorted(fields, key=_dispensability)[:MAX_FIELDS]
    fields = sorted((field for field in fields if field in kept), key=lambda field: list(KINDS).index(field.kind))
    return customised(config, fields + _row_field(fields, list(stems)))


def _thinned(sample: pl.DataFrame) -> pl.DataFrame:
    """Return a smaller sample if it has many columns, since each costs as much to look at."""
    return sample.filter(pl.int_range(pl.len()) // 20 % max(1, sample.height * sample.width // SAMPLE_CELLS) == 0)


def _name_stems(columns: list[TypedColumn]) -> dict[TypedColumn, str]:
    """Return each column's name without the words that most of its source's have: "a_name" and "b_name" are "name".

    A name such as "col3" says nothing, and has no stem.
    """
    names = {column: header_words(column.profile.name).split() for column in columns}
    counts = Counter(word for name in names.values() for word in set(name))
    affixes = {word for word, count in counts.items() if count > max(1, 0.7 * len(names))}
    stems = {column: " ".join(word for word in name if word not in affixes) for column, name in names.items()}
    return {column: re.sub(r"^(c|col|column|field|var|[fvx])? ?\d+$", "", stem) for column, stem in stems.items()}


def _agree_on_names(stems: dict[TypedColumn, str]) -> None:
    """Where columns of one name were taken for people's names in some sources only, let the rest settle it.

    They stay as they are beside a column of companies, as in a file of contacts and a file of accounts.
    """
    for stem in sorted(set(stems.values()) - {""}):
        alike = [column for column, own in stems.items() if own == stem]
        names, texts = (
            [one for one in alike if one.kind in kinds] for kinds in (["full_name"], ["text", "list", "word"])
        )
        if not names or not texts:
            continue
        are_people = any(column.kind in ("birth_date", "gender") for column in stems) or stem.endswith("name")
        are_people &= min(column.profile.given_names for column in alike) > 0.1
        vocabularies = names[0].profile.vocabulary, texts[0].profile.vocabulary
        if are_people or _overlap(*vocabularies) > 0.3:
            for column in (one for one in names + texts if not one.is_given):
                column.kind = "full_name" if are_people else texts[0].kind


def _name_fields(columns: list[TypedColumn]) -> list[MatchField]:
    """Return the given, middle and family name, however many columns hold their parts, so that none counts twice."""
    columns = sorted(columns, key=lambda c: (NAME_COLUMN_KINDS.index(c.kind), -c.profile.length, c.profile.name))
    kinds = {column.kind for column in columns}
    has_middle = "middle_name" in kinds or any(
        column.profile.names.str.contains(" .* " if column.kind == "full_name" else " ").sum() >= 2
        for column in columns
        if column.kind in ("full_name", "given_name")
    )
    wanted: dict[FieldKind, tuple[str, ...]] = {}  # each field, and the kinds of column that do not feed it
    if kinds & {"given_name", "full_name"}:
        wanted["given_name"] = ("family_name",)
        if has_middle:
            wanted["middle_name"] = ("family_name", "other_name", "suffix")
    if kinds & {"family_name", "full_name"}:
        wanted["family_name"] = ("given_name",)
    fields = [
        MatchField(name=kind, kind=kind, columns=[one.columns[0] for one in columns if one.kind not in others])
        for kind, others in wanted.items()
    ]
    if wanted.keys() >= {"given_name", "family_name"}:
        fields[0].swaps_with = "family_name"
    return fields


def _dispensability(field: MatchField) -> tuple[bool, int, bool]:
    """Rank fields for when there are too many: names first, then those of most sources, then those that identify."""
    is_a_name = field.is_title or field.kind in NAME_COLUMN_KINDS
    return not is_a_name, -len({column.source for column in field.columns}), field.kind not in IDENTIFYING_KINDS


def _unfitness_as_title(slot: _Slot) -> tuple[object, ...]:
    """Rank text fields by how well they say what a record is.

    The best is in every source, called a name or title, well filled and seldom repeated. It is not an essay, a single
    word or a list of people.
    """
    profiles = [column.profile for column in slot.columns]
    first, filled = profiles[0], min(profile.filled for profile in profiles)
    is_called_so = any(profile.hints & {"name", "title"} or profile.hints == {"organisation"} for profile in profiles)
    is_of_people = first.given_names > 0.3 or first.share(r"\b[a-z]\.") > 0.5
    return (
        -len({column.source for column in slot.columns}),
        not is_called_so or filled < 0.2,
        first.uniqueness < 0.1,
        first.length > 25,
        first.length < 1.5,
        is_of_people,
        -round(filled, 1),
        -round(first.uniqueness, 1),
        first.length,
        slot.name,
    )


def _code_field(title: _Slot | None, taken: list[str]) -> list[MatchField]:
    """Return a field for the model numbers in titles, if many have one: titles often differ in nothing else."""
    if title and f"{title.name} code" not in taken and title.columns[0].profile.length > 3:
        values = pl.concat([column.profile.values for column in title.columns])
        if parse_code(values)["value"].count() > 0.3 * len(values):
            return [MatchField(name=f"{title.name} code", kind="code", columns=title.model_columns)]
    return []


def _row_field(fields: list[MatchField], columns: list[TypedColumn]) -> list[MatchField]:
    """Return the field of all a record's words. People have none: relatives have most of theirs in common."""
    filled = {(one.source, one.kind) for one in columns if one.profile.filled > 0.5}
    named = {source for source, kind in filled if kind in ("given_name", "full_name")}
    if not fields or (named and {"given_name", "family_name"} <= {field.kind for field in fields}):
        return []
    compared = {(one.source, one.name): one for field in fields for one in field.columns}
    return [MatchField(name=ROW, kind="row", columns=[compared[key].model_copy() for key in sorted(compared)])]


def _names_the_entity(title: _Slot, slots: list[_Slot]) -> bool:
    """Test for a name that most rows repeat, beside only lists and perhaps a town's coordinates.

    Each such row sums up some of an entity's work, as a list of its patents does, and cannot tell two entities apart.
    """
    others = [slot for slot in slots if slot is not title]
    if not any(slot.kind == "list" for slot in others) or any(
        one.is_given for slot in others for one in slot.columns if not one.parts
    ):
        return False
    is_repeated = all(column.profile.uniqueness < 0.3 and column.profile.filled > 0.8 for column in title.columns)
    places = [slot for slot in others if slot.kind == "location" and slot.columns[0].profile.uniqueness < 0.1]
    return is_repeated and all(slot.kind == "list" or slot in places for slot in others)


def _place(columns: list[TypedColumn], slots: list[_Slot], stems: dict[TypedColumn, str]) -> None:
    """Put one source's columns into slots, the best fits first. One that fits nowhere opens a slot."""
    waiting = sorted(
        columns, key=lambda c: (c.field_name is None, -len(c.profile.values), -c.profile.uniqueness, c.profile.name)
    )
    fits = {(column, at): _fit(column, slot, stems) for column in waiting for at, slot in enumerate(slots)}
    while waiting:
        column, at = max(fits, key=fits.__getitem__, default=(waiting[0], 0))
        if fits.get((column, at), 0) <= 0.15:
            column, at = waiting[0], len(slots)
            slots.append(
                _Slot(column.field_name or (column.kind if column.kind in _ONE_OF_A_KIND else column.profile.name))
            )
        slots[at].columns.append(column)
        waiting.remove(column)
        fits = {key: fit for key, fit in fits.items() if key[0] is not column}
        fits |= {(other, at): _fit(other, slots[at], stems) for other in waiting}


def _fit(column: TypedColumn, slot: _Slot, stems: dict[TypedColumn, str]) -> float:
    """Score how well a column belongs with a slot's: by kind, by name, and by the values that they have in common."""
    kind, profile = slot.kind, column.profile
    if column.field_name:
        return 9 * (column.field_name == slot.name)
    if siblings := [other for other in slot.columns if other.source == column.source]:
        take_turns = max(profile.beside(other.profile) for other in siblings) <= 0.2
        return 0.3 * (take_turns and kind == column.kind and kind in _ONE_OF_A_KIND)
    named_alike = max(_likeness_of_names(column, other, stems) for other in slot.columns)
    overlap = max(_overlap(profile.vocabulary, other.profile.vocabulary) for other in slot.columns)
    if kind != column.kind and not any({kind, column.kind} <= group for group in _RELATED_KINDS):
        return 0.5 * (named_alike == 1 and overlap > 0.2 and not column.parts)
    if kind == "id_number" and named_alike < 1 and not overlap:
        return 0
    shorter, longer = sorted((profile.length, slot.columns[0].profile.length))
    same_kind = (0.3 if kind in _ONE_OF_A_KIND else 0.1) * (kind == column.kind)
    # Where neither names nor words tell, columns that vary as much are the likelier pair.
    unlike = 0.1 * abs(profile.uniqueness - slot.columns[0].profile.uniqueness)
    return overlap * (0.3 + 0.7 * shorter / longer) + named_alike + same_kind - unlike


def _likeness_of_names(one: TypedColumn, other: TypedColumn, stems: dict[TypedColumn, str]) -> float:
    """Return 1 for columns of one name, and up to half of that for the words or hints that their names share."""
    if stems[one] and stems[one].replace(" ", "") == stems[other].replace(" ", ""):
        return 1
    mine, theirs = ({*stems[column].split(), *column.profile.hints} for column in (one, other))
    return 0.5 * len(mine & theirs) / max(len(mine | theirs), 1)


def _overlap(mine: set[str], theirs: set[str]) -> float:
    return len(mine & theirs) / max(min(len(mine), len(theirs)), 1)
