"""Finds the values that are unfit for a golden record: placeholders, hubs and values that are not valid."""

from dataclasses import dataclass, field, replace
from typing import Self, get_args

import polars as pl

from graphres.config import Config, IdentifierType, RecordsSource
from graphres.core.frames import among
from graphres.ledger import Tables
from graphres.matching.features import build_features
from graphres.model import schema
from graphres.model.matching import MatchField, Model
from graphres.model.schema import stored
from graphres.model.terms import PartKind
from graphres.normalise.address_parts import Address, addresses_in, is_address
from graphres.normalise.cells import split_cells
from graphres.normalise.identifiers import SEPARATED, normalise

# The kinds of field in which a value with no normalised form is a dummy or is not valid. In others it is just unusual.
_CHECKED_KINDS = {"email", "phone", "date", "birth_date", "id_number", "postcode", "number"}
_NONE_PRUNED = pl.DataFrame(schema={"source": pl.String, "id": pl.String, "level": schema.MEMBERS.columns["level"]})


@dataclass(frozen=True)
class UnfitValues:
    """Tells unfit values from real ones. Two are equal if they judge alike, but for what has been pruned."""

    config: Config = field(compare=False)
    region: str
    identifiers: dict[tuple[str, str], tuple[str, IdentifierType]]  # the type of each (source, column) that has one
    compared: dict[tuple[str, str], list[MatchField]]  # the fields that each feeds, if they have unfit values
    people: set[str]  # the sources whose records have households
    pruned: pl.DataFrame = field(default_factory=lambda: _NONE_PRUNED, compare=False)

    @classmethod
    def of(cls, config: Config, model: Model) -> Self:
        """Return the judge for these settings and this model. It knows of no pruned identifier."""
        sources = config.of_kind(RecordsSource)
        identifiers = {
            (name, column): (kind, config.types[kind])
            for name, source in sources.items()
            for column, kind in source.identifiers.items()
        }
        compared: dict[tuple[str, str], list[MatchField]] = {}
        for one in (one for type_model in model.types.values() for one in type_model.fields):
            whole_values = [column for column in one.columns if column.kind not in get_args(PartKind)]
            for column in whole_values if one.kind in _CHECKED_KINDS or one.placeholders else []:
                without_counts = one.model_copy(update={"frequencies": {}, "features": {}})
                compared.setdefault((column.source, column.name), []).append(without_counts)
        people = {name for name, source in sources.items() if source.type == "person"}
        return cls(config, config.region, identifiers, compared, people)

    def with_pruned(self, tables: Tables) -> Self:
        """Return a judge that also knows the identifiers which these tables have as placeholders or hubs."""
        if not self.identifiers:
            return self
        pruned = tables.scan(schema.MEMBERS).filter(pl.col("pruned").is_in(["placeholder", "degree"]))
        return replace(self, pruned=pruned.select(_NONE_PRUNED.columns).collect())

    def judges(self, source: str, column: str) -> bool:
        """Test whether a column can have unfit values."""
        is_named = (source, column) in self.identifiers or (source, column) in self.compared
        return is_named or bool(self._addresses_with(source, column, [stored(column)]))

    def test(self, source: str, column: str, offers: pl.DataFrame, records: pl.DataFrame) -> pl.Expr:
        """Return a test for the unfit ones among a column's (id, value) `offers`, which are from these `records`.

        A list is unfit if all its items are. A part of an address is, if that whole address is.
        """
        cells, is_unfit = offers["value"].unique(), pl.lit(False)
        if cells.is_empty():
            return is_unfit
        verdicts = [self._as_features(source, column, one, cells) for one in self.compared.get((source, column), [])]
        if (named := self.identifiers.get((source, column))) and not is_address(self.config, named[0]):
            verdicts.append(self._as_identifiers(source, column, cells))
        for address in self._addresses_with(source, column, records.columns):
            rows = records.filter(among("id", offers["id"]))
            rows = rows.select("id", cell=address.in_rows(rows))
            unfit = _all_unfit(self._as_identifiers(source, address.key, rows["cell"]))
            is_unfit |= among("id", rows.filter(among("cell", unfit))["id"])
        return is_unfit | among("value", pl.concat([cells.clear(), *map(_all_unfit, verdicts)]))

    def _addresses_with(self, source: str, column: str, columns: list[str]) -> list[Address]:
        """Return the addresses that a column is a part of, in rows with these `stored` columns."""
        identifiers = self.config.of_kind(RecordsSource)[source].identifiers
        return [address for address in addresses_in(self.config, identifiers, columns) if column in address.columns]

    def _as_identifiers(self, source: str, column: str, cells: pl.Series) -> pl.DataFrame:
        """Return (cell, unfit) for each item: whether it was left out of the graph, or pruned."""
        kind, settings = self.identifiers[source, column]
        pruned = self.pruned.filter((pl.col("level") == "entity") | (source in self.people), source=kind)["id"]
        items = normalise(cells, kind, settings, self.region)
        return items.select("cell", unfit=among("value", pruned).fill_null(True))

    def _as_features(self, source: str, column: str, compared: MatchField, cells: pl.Series) -> pl.DataFrame:
        """Return (cell, unfit) for each item: whether it is a dummy, is not valid, or is far too common."""
        items = cells.to_frame("cell").with_columns(id=split_cells(cells, compared.kind in SEPARATED)).explode("id")
        items = items.with_columns(pl.col("id").alias(stored(column)), vid=pl.int_range(pl.len()))
        features, _ = build_features([compared], {source: items.drop("cell")})
        unfit = pl.col(compared.column).is_in(list(compared.placeholders)).fill_null(compared.kind in _CHECKED_KINDS)
        return items.select("cell", "vid").join(features.select("vid", unfit=unfit), on="vid")


def _all_unfit(items: pl.DataFrame) -> pl.Series:
    """Return the cells whose (cell, unfit) items are all unfit."""
    return items.group_by("cell").agg(pl.col("unfit").all()).filter("unfit")["cell"]
