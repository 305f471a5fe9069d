"""A `links` source: sightings, which accumulate from run to run.

The ledger keeps one row for each distinct set of raw values and time, with a count. A file adds to that count
only what it holds beyond it, so a file that is delivered twice, renamed or overwritten changes nothing twice.
Stored sightings are only ever streamed: memory grows with the distinct combinations of identifiers, not with history.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from graphres.config import LinksSource
from graphres.model.graph import LONG_AGO, TIME, UNDATED
from graphres.model.schema import stored_column
from graphres.sources import growth
from graphres.sources.consent import AnswerClock, answer_in, is_now_yes, report_unknown_words
from graphres.sources.intake import Intake
from graphres.sources.rows import MemberRows, Remarks, identifier_rows
from graphres.sources.tally import Tally


@dataclass
class Sightings:
    """A source's sightings as one run changes them: those that are `stored`, and those that are `added`."""

    intake: Intake
    as_of: datetime
    stored: pl.LazyFrame
    former: LinksSource | None  # the source's settings in the last run
    files_read: list[str]  # and the fingerprints of its files then
    clock: AnswerClock
    must_rewrite: bool = False  # whether `stored` has lost rows

    def __post_init__(self) -> None:
        assert self.intake.table.dated_by is not None
        self._source, self._seen = self.intake.source, self.intake.table.dated_by
        self.added = self.stored.clear().collect()
        self.tally = Tally()
        self._refusals: list[pl.DataFrame] = []  # this run's rows that say no to consent, however old they are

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
            written = self._with_answers_dated(written, is_written=True)
            self._add(self._not_yet_held(written) if self._source.time else written)
        if delivered.height:
            delivered = self._with_answers_dated(delivered, is_written=False)
            delivered = self._confirm_open_rows(delivered) if self.intake.has_open_rows else delivered
            incoming = delivered.sort("count", "file", descending=[True, False]).unique(key, keep="first")
            if compared and compared != key:
                self._drop_superseded(incoming)
            self._add(self._not_yet_held(incoming))
        if self._source.retention:
            self._expire()
        read = delivered["count"].sum() if delivered.height else 0
        self.tally = self.tally._replace(read=int(read), added=int(self.added["count"].sum()))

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
        totals = {"count": pl.col("count").sum(), "first_seen": seen_at.min(), "last_seen": seen_at.max()}
        if consent := source.consent:
            text = stored_column(consent.column)
            report_unknown_words(remarks, name, consent, sightings.select("count", value=text))
            is_yes, is_past = answer_in(text, consent), self.clock.credible(seen_at).is_not_null()
            totals |= {
                "said_yes": pl.when(is_yes & (is_past | (not source.time)))
                .then(pl.coalesce("yes_from", seen_at))
                .max(),
                "said_no": pl.when(~is_yes & is_past).then(seen_at).max(),
                "misread": is_now_yes(text, consent, self.former.consent if self.former else None).any(),
            }
        distinct = sightings.group_by(columns).agg(**totals).collect(engine="streaming")
        return identifier_rows(config, name, distinct, source.identifiers, remarks)

    def refusal_rows(self) -> list[MemberRows]:
        """Return the identifiers in this run's rows that say no to consent, even those past their ttl or retention."""
        never = pl.lit(None, TIME)
        frames = (rows.with_columns(count=0, said_yes=never, misread=False) for rows in self._refusals)
        config, name, identifiers = self.intake.config, self.intake.name, self._source.identifiers
        return [identifier_rows(config, name, rows, identifiers, Remarks()) for rows in frames if rows.height]

    @property
    def _is_retained(self) -> pl.Expr:
        """Tests for a sighting within the retention. A future as-of date, perhaps a typo, deletes nothing early."""
        return self._is_within(self._source.retention)

    def _is_within(self, retention: timedelta | None) -> pl.Expr:
        return self._seen >= min(self.as_of, _now()) - retention if retention else pl.lit(True)

    def _confirm_open_rows(self, delivered: pl.DataFrame) -> pl.DataFrame:
        """Make ordinary rows of the open ones, stored or delivered, that another file holds too."""
        held, new = (growth.confirmed(rows, delivered, self.intake.key) for rows in (self.stored, delivered.lazy()))
        closed = pl.col("content").replace({content: content.removesuffix(growth.OPEN) for content in [*held, *new]})
        if held:
            self.stored, self.must_rewrite = self.stored.with_columns(closed), True
        return delivered.with_columns(closed)

    def _expire(self) -> None:
        """Delete the sightings that are past the retention, and count as lost those that the last run's would keep."""
        before = self.stored
        if self._keep_only(self._is_retained) and self.former and self.former.retention != self._source.retention:
            count, is_lost = pl.col("count"), ~self._is_retained & self._is_within(self.former.retention)
            lost, previous = before.select(lost=count.filter(is_lost).sum(), previous=count.sum()).collect().row(0)
            self.tally = self.tally._replace(lost=lost, previous=previous)

    def _keep_only(self, is_kept: pl.Expr) -> bool:
        """Delete the stored sightings that fail a test. Return whether there were any."""
        if deleted := self.stored.filter(~is_kept).select(pl.col("count").sum()).collect().item():
            self.stored, self.must_rewrite = self.stored.filter(is_kept), True
            self.tally = self.tally._replace(deleted=self.tally.deleted + deleted)
        return bool(deleted)

    def _with_answers_dated(self, rows: pl.DataFrame, *, is_written: bool) -> pl.DataFrame:
        """Give incoming rows their `yes_from`, and note those that say no.

        A yes whose time is blank or in the future lifts no opt-out, and a no with such a time dates from this run.
        """
        consent, clock = self._source.consent, self.clock
        if not consent:
            return rows
        is_yes, is_unseen = answer_in(stored_column(consent.column), consent), ~pl.col("content").is_in(self.files_read)
        yes_from: pl.Expr
        said_no: pl.Expr
        if self._source.time:
            time = clock.credible(pl.col("time"))
            yes_from, said_no = (
                pl.when(time.is_null()).then(LONG_AGO),
                pl.coalesce(time, pl.when(is_unseen).then(UNDATED)),
            )
        elif is_written:
            yes_from = said_no = clock.of_written(pl.col("read"), is_yes)
        else:
            is_first_delivery = not (self.files_read or self.stored.head(1).collect().height)
            is_new_answer = is_unseen & (not is_first_delivery)
            yes_from, said_no = (
                pl.when(is_new_answer).then(clock.undated_yes).otherwise(LONG_AGO),
                pl.when(is_unseen).then(UNDATED),
            )
        identifiers = list(map(stored_column, self._source.identifiers))
        self._refusals.append(rows.filter(~is_yes).group_by(identifiers).agg(said_no=said_no.max()))
        return rows.with_columns(yes_from=pl.when(is_yes).then(yes_from))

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
        return new.filter(pl.col("count") > 0).drop("held")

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
