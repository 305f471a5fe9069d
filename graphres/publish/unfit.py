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
from graphres.normalise.cells import split_cells
from graphres.normalise.identifiers import SEPARATED, normalise

# The kinds of field in which a value with no normalised form is a dummy or is not valid. In others it is just unusual.
_CHECKED_KINDS = {"email", "phone", "date", "birth_date", "id_number", "postcode", "number"}
_NONE_PRUNED = pl.DataFrame(schema={"source": pl.String, "id": pl.String, "level": schema.MEMBERS.columns["level"]})


@dataclass(frozen=True)
class UnfitValues:
    """Tells unfit values from real ones. Two are equal if they judge alike, but for what has been pruned."""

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
        return cls(config.region, identifiers, compared, people)

    def with_pruned(self, tables: Tables) -> Self:
        """Return a judge that also knows the identifiers which these tables have as placeholders or hubs."""
        if not self.identifiers:
            return self
        pruned = tables.scan(schema.MEMBERS).filter(pl.col("pruned").is_in(["placeholder", "degree"]))
        return replace(self, pruned=pruned.select(_NONE_PRUNED.columns).collect())

    def judges(self, source: str, column: str) -> bool:
        """Test whether a column can have unfit values."""
        return (source, column) in self.identifiers or (source, column) in self.compared

    def among(self, source: str, column: str, cells: pl.Series) -> pl.Series:
        """Return those of a column's distinct cells that are unfit. A list is, if all its items are."""
        verdicts = [self._as_features(source, column, one, cells) for one in self.compared.get((source, column), [])]
        if (source, column) in self.identifiers:
            verdicts.append(self._as_identifiers(source, column, cells))
        unfit = (items.group_by("cell").agg(pl.col("unfit").all()).filter("unfit")["cell"] for items in verdicts)
        return pl.concat([cells.clear(), *unfit])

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
