"""Picks out the values that say who a record is, to tell whether two versions of a snapshot mean the same person."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.model.matching import Model
from graphres.model.schema import stored, stored_column
from graphres.normalise.address_parts import is_part_alone
from graphres.normalise.headers import hints_in
from graphres.normalise.identifiers import normalise
from graphres.normalise.placeholders import is_filler
from graphres.normalise.text import words

NAME, ROW = "\0name", "\0row"  # kinds of value, beside the types of identifier and the compared columns' names
IDENTITY = {"id": pl.String, "kind": pl.String, "value": pl.String}

_NAME_KINDS = {"given_name", "family_name", "full_name"}
_PERSONAL_KINDS = {"email", "phone", "id_number", "birth_date"}


@dataclass(frozen=True)
class IdentifyingColumns:
    """The columns of one source that say who a record is."""

    config: Config
    identifiers: dict[str, str]  # each column's type
    names: list[str]  # that hold a person's name or a thing's title
    personal: list[str]  # other compared columns, such as a birth date
    content: list[str]  # every column but the time

    @classmethod
    def of(cls, config: Config, source: RecordsSource, columns: list[str], model: Model) -> Self:
        """Find them by the model or, if it compares no name of this source, by their headers."""
        fields = model.types[source.type].fields if source.type in model.types else []
        compared = [(field, one) for field in fields for one in field.columns if one.name in columns]
        names = {one.name for field, one in compared if one.kind in _NAME_KINDS or field.is_title}
        names = names or {column for column in columns if hints_in(column) & {*_NAME_KINDS, "name"}}
        personal = {one.name for _, one in compared if one.kind in _PERSONAL_KINDS}
        named = ((column, kind) for column, kind in source.identifiers.items() if column in columns)
        identifiers = {column: kind for column, kind in named if not is_part_alone(config, column, kind)}
        content = [column for column in columns if column not in (source.time, source.id)]
        return cls(
            config, identifiers, sorted(names - {*identifiers}), sorted(personal - {*identifiers}), sorted(content)
        )

    def columns_of(self, kind: str) -> list[str]:
        """Return the columns that give one kind of value."""
        typed = [column for column, type_name in self.identifiers.items() if type_name == kind]
        return self.names if kind == NAME else typed or [kind]

    def values(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return IDENTITY for each identifying value of these records, normalised. A name's words are in order."""
        blanks = (pl.lit(None, pl.String).alias(stored(one)) for one in self.content if stored(one) not in rows)
        rows, found = rows.with_columns(blanks), [pl.DataFrame(schema=IDENTITY)]
        for column, kind in self.identifiers.items():
            cells = normalise(rows[stored(column)], kind, self.config.types[kind], self.config.region)
            held = rows.select("id", cell=stored(column)).join(cells, on="cell")
            found.append(held.select("id", "value", kind=pl.lit(kind)))
        texts = {column: _joined([column]).str.to_lowercase().str.replace_all(r"[\W_]", "") for column in self.personal}
        if self.names:
            name = words(rows.select(_joined(self.names)).to_series())
            texts[NAME] = pl.lit(name.str.split(" ").list.sort().list.join(" "))
        if self.content:
            texts[ROW] = pl.concat_str((stored_column(one).fill_null("") for one in self.content), separator="\0")
        found += [rows.select("id", kind=pl.lit(kind), value=text) for kind, text in texts.items() if rows.height]
        return pl.concat(found, how="diagonal").filter(pl.col("value") != "").unique()


def _joined(columns: list[str]) -> pl.Expr:
    """Return some columns' cells as one text, without the fillers."""
    cells = (pl.when(~is_filler(stored_column(column))).then(stored_column(column)) for column in columns)
    return pl.concat_str(cells, separator=" ", ignore_nulls=True)
