"""A `links` source: sightings, which accumulate from run to run.

The ledger keeps one row for each distinct set of raw values and time, with a count. A file adds to that count
only what it holds beyond it, so a file that is delivered twice, renamed or overwritten changes nothing twice.
Stored sightings are only ever streamed: memory grows with the distinct combinations of identifiers, not with history.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from graphres.model.graph import TIME
from graphres.model.schema import stored_column
from graphres.sources import consent
from graphres.sources.intake import Intake
from graphres.sources.rows import MemberRows, Remarks, identifier_rows


@dataclass
class Sightings:
    """A source's sightings as one run changes them: those that are `stored`, and those that are `added`."""

    intake: Intake
    as_of: datetime
    stored: pl.LazyFrame
    must_rewrite: bool = False  # whether `stored` has lost rows

    def __post_init__(self) -> None:
        assert self.intake.table.dated_by is not None
        self._source, self._seen = self.intake.source, self.intake.table.dated_by
        self.added = self.stored.clear().collect()

    @property
    def rows(self) -> pl.LazyFrame:
        return pl.concat([self.stored, self.added.lazy()])

    def accumulate(self, written: pl.DataFrame, delivered: pl.DataFrame) -> None:
        """Add what FastPath and the files have that is new, and delete what is older than the source's retention.

        A written sighting that has a time may also come in a file. Without a time, each is a sighting of its own.
        """
        key, compared = self.intake.key, self.intake.compared
        if self.intake.misread:
            self._keep_only(~pl.col("content").is_in(self.intake.misread) | pl.col("time").is_null())
        if self.intake.replaced:
            self._keep_only(~pl.col("content").is_in(self.intake.replaced))
        if written.height:
            self._add(self._not_yet_held(written) if self._source.time else written)
        if delivered.height:
            incoming = delivered.sort("count", "file", descending=[True, False]).unique(key, keep="first")
            if compared and compared != key:
                self._drop_superseded(incoming)
            self._add(self._not_yet_held(incoming))
        if self._source.retention:
            self._keep_only(self._is_retained)

    def member_rows(self, remarks: Remarks) -> MemberRows:
        """Return the distinct combinations of identifiers, but for those whose type's ttl has run out."""
        config, name, source, seen_at = self.intake.config, self.intake.name, self._source, self._seen
        sightings = self.rows.filter(seen_at >= self.as_of - source.retention) if source.retention else self.rows
        bad = sightings.select("count", value="raw_time", reason=pl.lit("not a time")).drop_nulls()
        remarks.reject(name, source.time or "time", bad.collect())
        columns = []
        for column, type_name in source.identifiers.items():
            ttl, value = config.types[type_name].ttl, stored_column(column)
            columns.append(pl.when(seen_at >= self.as_of - ttl).then(value) if ttl else value)
        counted_at = pl.when(pl.col("count") > 0).then(seen_at) if source.consent else seen_at
        totals = {"count": pl.col("count").sum(), "first_seen": counted_at.min(), "last_seen": counted_at.max()}
        if source.consent:
            text = stored_column(source.consent.column)
            consent.reject_unclear(remarks, name, source.consent.column, sightings.select("count", value=text))
            # A yes from a clock that is years ahead would outrank every later no.
            is_credible = seen_at < max(self.as_of, _now()) + timedelta(days=366)
            answers = consent.answer_in(text) & is_credible, ~consent.answer_in(text)
            totals |= zip(consent.TIMES, (pl.when(said).then(seen_at).max() for said in answers), strict=True)
        distinct = sightings.group_by(columns).agg(**totals).collect(engine="streaming")
        return identifier_rows(config, name, distinct, source.identifiers, remarks)

    @property
    def _is_retained(self) -> pl.Expr:
        """Tests for a sighting within the retention. A future as-of date, perhaps a typo, deletes nothing early."""
        retention = self._source.retention
        return self._seen >= min(self.as_of, _now()) - retention if retention else pl.lit(True)

    def _keep_only(self, is_kept: pl.Expr) -> None:
        if not self.stored.select(is_kept.all()).collect().item():
            self.stored, self.must_rewrite = self.stored.filter(is_kept), True

    def _add(self, rows: pl.DataFrame) -> None:
        self.added = pl.concat([self.added, rows], how="diagonal").filter(self._is_retained)

    def _not_yet_held(self, incoming: pl.DataFrame) -> pl.DataFrame:
        """Return the incoming sightings, each with the part of its count that goes beyond what is held."""
        source, key, held = self._source, self.intake.key, self.rows
        if source.time and not incoming["time"].has_nulls():
            held = held.filter(pl.col("time").is_between(incoming["time"].min(), incoming["time"].max()))
        held = held.join(incoming.lazy(), on=key, how="semi", nulls_equal=True)
        counts = held.group_by(key).agg(held=pl.col("count").sum()).collect(engine="streaming")
        new = incoming.join(counts, on=key, how="left", nulls_equal=True)
        new = new.with_columns(count=pl.col("count") - pl.col("held").fill_null(0), read=pl.lit(self.as_of, TIME))
        is_new = pl.col("count") > 0
        if source.consent and not source.time:  # a no that is said again adds no sighting, but is the latest answer
            is_new |= ~consent.answer_in(stored_column(source.consent.column))
        return new.filter(is_new).drop("held").with_columns(pl.col("count").clip(0))

    def _drop_superseded(self, incoming: pl.DataFrame) -> None:
        """Drop the stored rows that the files now give in full, having been read again for a new column."""
        key, compared = self.intake.key, self.intake.compared
        told = incoming.lazy().group_by(compared).agg(told=pl.col("count").sum())
        both = self.rows.join(told, on=compared, how="left", nulls_equal=True)
        is_old = pl.all_horizontal(pl.col(column).is_null() for column in key if column not in compared)
        is_told = (pl.col("count") * is_old).sum().over(compared) <= pl.col("told").fill_null(0)
        self.stored, self.added = both.filter(~(is_old & is_told)).drop("told"), self.added.clear()
        self.must_rewrite = True


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)
