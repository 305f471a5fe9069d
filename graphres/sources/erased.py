"""Keeps erased members out of whatever the sources deliver. The store knows them only by a keyed hash."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from graphres.config import Config, IdentifierType, MatchesSource, RecordsSource
from graphres.config.identifiers import BUILT_IN
from graphres.core.frames import among
from graphres.model.journal import Key
from graphres.model.keys import digest_of, digests, erasure_mark
from graphres.model.manifest import SPELLING_VERSION, Manifest, Spelling
from graphres.model.schema import stored, stored_column
from graphres.normalise.address_parts import addresses_in
from graphres.normalise.identifiers import BY_NAME, normalise, normalise_cell, normalise_one, without_items
from graphres.sources.references import named_ids, possible_ids

COMPARED_TYPES = ("email", "phone")  # the kinds of compared field that a REF can name, like identifiers of that type


class _Found(NamedTuple):
    """The erased identifiers in a column."""

    own: pl.Expr  # tests a cell for one that was its person's own
    shared: pl.Expr  # and for one that others shared
    rest: pl.Expr  # the cell without them


@dataclass
class Erased:
    """The erased members, and filters that take them out of a source's rows.

    An identifier that others shared, such as a family tablet's cookie, is only blanked in those others' rows.
    """

    key: bytes
    marks: dict[bytes, bool]  # the keyed hash of each erased member, and whether others shared it
    spellings: Sequence[Spelling] = ()  # in which they were hashed, as the settings may have changed since
    former_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of each source that was renamed
    compared: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # as `compared_columns` gives them
    new_sources: Collection[str] = ()  # whose fields no run has recognised yet
    dropped: int = 0  # how many rows its filters have dropped

    @classmethod
    def of(cls, store: Path, manifest: Manifest, marks: dict[bytes, bool]) -> Self:
        """Return a store's erased members, given the journal's `marks`."""
        key = bytes.fromhex((store / "secret").read_text())
        former_names = {name: state.former_names for name, state in manifest.sources.items()}
        return cls(key, marks, manifest.erased_spellings, former_names, compared_columns(manifest))

    def for_next_run(self, config: Config, last_names: dict[str, str], former_names: dict[str, list[str]]) -> Self:
        """Return them for a run whose sources may be new, or may have other names than in the last."""
        compared = {name: self.compared.get(old, {}) for name, old in last_names.items()}
        new_sources = config.sources.keys() - last_names.keys()
        return replace(self, former_names=former_names, compared=compared, new_sources=new_sources)

    def names_of(self, source: str) -> list[str]:
        """Return every name under which a source's members may have been erased."""
        return [source, *self.former_names.get(source, ())]

    def mark(self, digest: bytes) -> bytes:
        """Return the keyed hash by which the store would know a member, once it is erased."""
        return erasure_mark(self.key, digest)

    def sharing(self, key: Key) -> bool | None:
        """Return whether an erased member was shared, or None for one that is not erased."""
        marks = (self.mark(digest_of((name, key[1]))) for name in self.names_of(key[0]) if self.marks)
        return next((self.marks[mark] for mark in marks if mark in self.marks), None)

    def sharing_as_written(self, config: Config, key: Key, text: str) -> bool | None:
        """Return what `sharing` does for an identifier, or else for a former spelling of the `text` that gave it."""
        former = (normalise_one(text, key[0], *way) for way in self._former_ways(config, key[0]))
        found = (self.sharing((key[0], value)) for value in (key[1], *former) if value)
        shared = min((shared for shared in found if shared is not None), default=None)
        return shared and not _is_always_own(config, key[0])

    def _former_ways(self, config: Config, type_name: str) -> list[tuple[IdentifierType, str, int]]:
        """Return (settings, region, version) for each way, but today's, in which a type was normalised at an erasure.

        A plugin that the type no longer names is left out, as it may be gone.
        """
        today = config.normalising_only(type_name).normaliser if self.spellings else None
        ways = {(one.normalisers.get(type_name), one.region, one.version) for one in self.spellings}
        ways = {way for way in ways - {(today, config.region, SPELLING_VERSION)} if way[0] in (None, today, *BY_NAME)}
        return [(IdentifierType(normaliser=name), region, version) for name, region, version in ways]

    def shares(self, members: pl.Series) -> pl.Series:
        """Return what `sharing` does, for each of these digests."""
        return pl.Series([digest and self.marks.get(self.mark(digest)) for digest in members], dtype=pl.Boolean)

    def records(
        self, config: Config, name: str, source: RecordsSource, rows: pl.DataFrame, others: pl.Series
    ) -> pl.DataFrame:
        """Drop erased records, and new ones with an erased person's strong identifier. Blank erased values in the rest.

        `others` are the IDs of records that are known to be other people's, and so are never dropped for an identifier.
        """
        if not self.marks:
            return rows
        is_erased_row, blanks = among("id", self._erased_ids(name, rows["id"])), list[pl.Expr]()
        for address in addresses_in(config, source.identifiers, rows.columns):
            is_made_of_parts = len(address.columns) > 1 and stored(address.street) in rows
            if is_made_of_parts and address.type not in config.household_types:
                whole = address.in_rows(rows).to_frame()
                found = self._erased_in(config, whole, address.key, address.type)
                own, shared = whole.select(own=found.own, shared=found.shared)
                if config.types[address.type].strength == "strong":
                    is_erased_row |= pl.lit(own) & ~among("id", others)
                rows = rows.with_columns(pl.when(~own & ~shared).then(stored_column(address.street)))
        types = self._compared_in(name, source, rows) | source.identifiers
        for column, type_name in (named for named in types.items() if stored(named[0]) in rows):
            found = self._erased_in(config, rows, column, type_name)
            if _settings_of(config, type_name).strength == "strong":
                is_erased_row |= (found.own | found.shared & _is_always_own(config, type_name)) & ~among("id", others)
            blanks.append(found.rest)
        blanks += (
            self._without_references(rows[stored(column)], target) for column, target in source.references.items()
        )
        return self._drop(rows, is_erased_row).with_columns(blanks)

    def _compared_in(self, name: str, source: RecordsSource, rows: pl.DataFrame) -> dict[str, str]:
        """Return the type of each column of compared emails or phones. In a new source, any field may hold emails."""
        if name not in self.new_sources:
            return {column: kind for column, kind in self.compared.get(name, {}).items() if stored(column) in rows}
        columns = [one[1:] for one in rows.columns if one.startswith(":")] if source.fields is None else source.fields
        return {column: "email" for column in columns if column not in source.references and stored(column) in rows}

    def compared_values(
        self, config: Config, name: str, values: Mapping[str, str], *, is_known: bool
    ) -> dict[str, str] | None:
        """Do for one record's compared fields what `records` does. Return its values, or None to drop it."""
        cells: dict[str, str | None] = dict(values)
        for column, kind in self.compared.get(name, {}).items() if self.marks else ():
            cell, settings = values.get(stored(column), ""), config.normalising_only(kind)
            items = normalise_cell(cell, kind, settings, config.region) if cell else {}
            found = {text: self.sharing_as_written(config, (kind, value), text) for text, value in items.items()}
            if False in found.values() and not is_known and _settings_of(config, kind).strength == "strong":
                return None
            if unwanted := {text for text, shared in found.items() if shared is not None}:
                cells[stored(column)] = without_items(cell, unwanted, kind, settings)
        return {column: cell for column, cell in cells.items() if cell is not None}

    def without_references(self, source: RecordsSource, values: Mapping[str, str]) -> dict[str, str]:
        """Return one record's values, with erased records taken out of its references."""
        cells: dict[str, str | None] = dict(values)
        for column, target in source.references.items() if self.marks else ():
            cell = values.get(stored(column))
            one_cell = pl.Series(stored(column), [cell], pl.String)
            if cell and any(self.sharing((target, one)) is not None for one in possible_ids(one_cell)):
                cells[one_cell.name] = one_cell.to_frame().select(self._without_references(one_cell, target)).item()
        return {column: cell for column, cell in cells.items() if cell is not None}

    def referred_to(self, source: RecordsSource, rows: pl.DataFrame) -> list[pl.Series]:
        """Return the erased IDs that these records' references name, for each column of references."""
        return [self._erased_ids(target, possible_ids(rows[stored(one)])) for one, target in source.references.items()]

    def _without_references(self, cells: pl.Series, target: str) -> pl.Expr:
        """Return a column of references with the erased records of `target` taken out of its cells."""
        whole = self._erased_ids(target, cells.drop_nulls().unique())
        named = named_ids(cells, whole)
        is_erased = among("id", self._erased_ids(target, named["id"].unique()))
        left = named.filter(is_erased.any().over("cell")).group_by("cell").agg(pl.col("id").filter(~is_erased).sort())
        texts = {cell: json.dumps(ids, ensure_ascii=False) if ids else None for cell, ids in left.rows()}
        return pl.col(cells.name).replace(texts) if texts else pl.col(cells.name)

    def sightings(self, config: Config, columns: Mapping[str, str], rows: pl.DataFrame) -> pl.DataFrame:
        """Drop the sightings that have an erased person's identifier, or a shared one and nobody else's."""
        if not self.marks:
            return rows
        columns = {column: kind for column, kind in columns.items() if kind and stored(column) in rows}
        found = {column: self._erased_in(config, rows, column, kind) for column, kind in columns.items()}
        personal = [name for name, kind in columns.items() if kind not in config.household_types]
        is_others = pl.any_horizontal(False, *(found[column].rest.is_not_null() for column in personal))
        is_erased_row = pl.any_horizontal(False, *(own | shared & ~is_others for own, shared, _ in found.values()))
        return self._drop(rows, is_erased_row).with_columns(one.rest for one in found.values())

    def pairs(self, source: MatchesSource, rows: pl.DataFrame) -> pl.DataFrame:
        """Drop the scored pairs that name an erased record."""
        sides = source.sides if self.marks else {}
        is_erased_row = (among(side, self._erased_ids(name, rows[side].unique())) for side, name in sides.items())
        return self._drop(rows, pl.any_horizontal(False, *is_erased_row))

    def _erased_ids(self, source: str, ids: pl.Series) -> pl.Series:
        """Return those of a source's IDs that are erased."""
        found = (self.shares(digests(name, ids)).is_not_null() for name in self.names_of(source))
        return ids.filter(reduce(or_, found))

    def _erased_in(self, config: Config, rows: pl.DataFrame, column: str, type_name: str) -> _Found:
        """Find the erased identifiers in a column's cells."""
        today = config.normalising_only(type_name), config.region, SPELLING_VERSION
        ways = [today, *self._former_ways(config, type_name)]
        found = pl.concat(normalise(rows[stored(column)], type_name, *way) for way in ways).drop_nulls("value")
        shared = self.shares(digests(type_name, found["value"]))
        own, others = (among(stored(column), found["cell"].filter(mask)).fill_null(False) for mask in (~shared, shared))
        by_cell = found.filter(shared.is_not_null()).group_by("cell").agg("raw")
        rests = {cell: without_items(cell, items, type_name, ways[0][0]) for cell, items in by_cell.rows()}
        return _Found(own, others, stored_column(column).replace(rests) if rests else stored_column(column))

    def _drop(self, rows: pl.DataFrame, is_erased_row: pl.Expr) -> pl.DataFrame:
        kept = rows.filter(~is_erased_row)
        self.dropped += rows.height - kept.height
        return kept


def compared_columns(manifest: Manifest) -> dict[str, dict[str, str]]:
    """Return the type of each source's columns of emails and phones that the last run only compared."""
    found: dict[str, dict[str, str]] = {}
    for one in manifest.report.get("fields", []):
        settings = manifest.settings["sources"].get(one["source"])
        if one["kind"] in COMPARED_TYPES and settings and one["column"] not in settings.get("identifiers", {}):
            found.setdefault(one["source"], {})[one["column"]] = one["kind"]
    return found


def _settings_of(config: Config, type_name: str) -> IdentifierType:
    """Return the settings of a type of identifier, which no source need have."""
    return config.types.get(type_name) or IdentifierType(**BUILT_IN.get(type_name, {}))


def _is_always_own(config: Config, type_name: str) -> bool:
    """Test whether an erased identifier of this type keeps a new record out, even if others were seen with it."""
    settings = _settings_of(config, type_name)
    return settings.strength == "strong" and not settings.ttl
