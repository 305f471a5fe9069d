"""The golden value of each field of an entity.

A blender takes a field's offers, as (label, value, source, id, time, run), and returns the rows that it chooses: for
each `label`, which is an entity, the first counts. Offers come in order of precedence: the source listed first; then
the latest, by the source's `time` and then by the `run` in which the record changed; then the smallest ID.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import polars as pl

from graphres.config import Config
from graphres.core import plugins
from graphres.core.frames import among, in_parallel
from graphres.ledger import Ledger
from graphres.model.schema import stored
from graphres.normalise.address_parts import is_address
from graphres.normalise.cells import listed
from graphres.normalise.placeholders import is_filler
from graphres.publish.unfit import UnfitValues

CHOSEN = {"label": pl.Int64, "value": pl.String, "source": pl.String, "id": pl.String}
UNION = "union"  # all of whose rows count


@dataclass(frozen=True)
class Blender:
    """Chooses golden values by a configuration's rules."""

    config: Config
    fields: dict[str, dict[str, str]]  # for each source that has columns, in order of priority: each column's field
    unfit: UnfitValues

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        """Return the blender that a ledger's run used."""
        fields = {name: state.fields for name, state in ledger.manifest.sources.items() if state.fields}
        unfit = ledger.memo("unfit values", lambda: UnfitValues.of(ledger.config(), ledger.model()).with_pruned(ledger))
        return cls(ledger.config(), fields, unfit)

    def choose(self, records: Mapping[str, pl.DataFrame]) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield each field with the CHOSEN columns: each group's value or values, and the record that each came from.

        `records` holds each source's rows with their group's `label`.
        """
        offers: dict[str, dict[tuple[str, str], pl.LazyFrame]] = {}
        for name, fields in self.fields.items():
            rows = _in_precedence(records[name]).lazy()
            for column, field in fields.items():
                offer = rows.with_columns(pl.col("label").cast(pl.Int64), value=stored(column), source=pl.lit(name))
                offers.setdefault(field, {})[name, column] = offer.select(*CHOSEN, "time", "run").drop_nulls("value")
        chosen = in_parallel(lambda field: self._choose_among(field, offers[field], records), offers)
        yield from zip(offers, chosen, strict=True)

    def _choose_among(
        self, field: str, offers: Mapping[tuple[str, str], pl.LazyFrame], records: Mapping[str, pl.DataFrame]
    ) -> pl.DataFrame:
        """Return what a field's rule chooses from the offers of each (source, column)."""
        rule = self.config.field(field).blend
        blender = plugins.find("blender", rule, _BLENDERS, lambda rows, _: rows.select(*CHOSEN).cast(CHOSEN))
        by_column = dict(zip(offers, pl.collect_all(offers.values()), strict=True))
        offered = _without_fillers(self._without_unfit(by_column, records))
        chosen = (blender(offered) if offered.height else offered).select(*CHOSEN)
        return chosen if rule == UNION else chosen.filter(pl.col("label").is_first_distinct())

    def golden_values(self, records: Mapping[str, pl.DataFrame]) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield what `choose` does, with one row for each group. A union is a JSON list, from its first record."""
        for field, chosen in self.choose(records):
            if self.config.field(field).blend == UNION:
                chosen = chosen.group_by("label").agg("value", pl.col("source", "id").first())
                lists = [json.dumps(values, ensure_ascii=False) for values in chosen["value"].to_list()]
                chosen = chosen.with_columns(value=pl.Series(lists, dtype=pl.String))
            yield field, chosen

    def can_trace(self, records: Mapping[str, pl.DataFrame]) -> bool:
        """Test whether every field takes, of these records' offers of one value, the first.

        The part of an address may be unfit in one record and not in another.
        """
        has_address = any(is_address(self.config, kind) for kind, _ in self.unfit.identifiers.values())
        if has_address and sum(rows.height for rows in records.values()) > 1:
            return False
        return all(one.blend in ("most_frequent", "longest", "priority") for one in self.config.fields.values())

    def traced(self, golden: Mapping[str, Any], records: Mapping[str, pl.DataFrame]) -> dict[str, dict[str, Any]]:
        """Return each value of a stored golden record, with the `source` and `id` of its first offer."""
        found: dict[str, dict[str, Any]] = {field: {} for fields in self.fields.values() for field in fields.values()}
        for name, fields in self.fields.items():
            rows = _in_precedence(records[name]).to_dicts()
            for (column, field), row in product(fields.items(), rows):
                if not found[field] and (value := golden[stored(field)]) is not None and row[stored(column)] == value:
                    found[field] = {"value": value, "source": name, "id": row["id"]}
        return {field: origin for field, origin in found.items() if origin}

    def _without_unfit(
        self, by_column: Mapping[tuple[str, str], pl.DataFrame], records: Mapping[str, pl.DataFrame]
    ) -> pl.DataFrame:
        """Return the offers of each (source, column) of a field, without unfit ones where a group has a real one."""
        offers, hashes = pl.concat(by_column.values()), pl.col("value").hash()
        if not any(self.unfit.judges(*column) for column in by_column):
            return offers
        spans = offers.select("label", hashes).group_by("label").agg(low=pl.min("value"), high=pl.max("value"))
        is_contested = among("label", spans.filter(pl.col("low") != pl.col("high"))["label"])
        marks = []
        for (source, column), rows in by_column.items():
            unfit = self.unfit.test(source, column, rows.filter(is_contested), records[source])
            marks.append(rows.select(is_contested & unfit).to_series())
        if not (is_unfit := pl.concat(marks)).any():
            return offers
        others = offers.filter(~is_unfit).filter(among("label", offers.filter(is_unfit)["label"]))
        return offers.filter(~(is_unfit & among("label", others.filter(~is_filler(pl.col("value")))["label"])))


def _in_precedence(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("time", "run", "id", descending=[True, True, False], nulls_last=True) if rows.height > 1 else rows


def _without_fillers(offers: pl.DataFrame) -> pl.DataFrame:
    """Drop offers such as "N/A", unless their group has nothing else."""
    is_filled = ~among("value", offers.select(pl.col("value").unique()).filter(is_filler(pl.col("value")))["value"])
    has_fillers = not offers.select(is_filled.all()).item()
    return offers.filter(is_filled | ~is_filled.any().over("label")) if has_fillers else offers


def most_frequent(offers: pl.DataFrame) -> pl.DataFrame:
    """Put each group's commonest value first, letter case aside. With under three offers, precedence settles it."""
    contested = among("label", offers.group_by("label").len().filter(pl.col("len") > 2)["label"])
    votes = pl.len().over("label", pl.col("value").str.to_lowercase())
    by_votes = offers.filter(contested).sort(votes, descending=True, maintain_order=True)
    return pl.concat([offers.filter(~contested), by_votes])


def union(offers: pl.DataFrame) -> pl.DataFrame:
    """Return each distinct value, letter case aside, in alphabetical order. A cell that is a list gives several."""
    values = pl.Series([listed(value) or [value] for value in offers["value"]], dtype=pl.List(pl.String))
    lower = pl.col("value").str.to_lowercase()
    singly = offers.with_columns(value=values).explode("value")
    return singly.filter(pl.struct("label", lower).is_first_distinct()).sort(lower)


_BLENDERS: dict[str, plugins.Function] = {
    "most_frequent": most_frequent,
    "longest": lambda offers: offers.sort(pl.col("value").str.len_chars(), descending=True, maintain_order=True),
    "latest": lambda offers: offers.sort("time", "run", descending=True, nulls_last=True, maintain_order=True),
    "priority": lambda offers: offers,
    UNION: union,
}
