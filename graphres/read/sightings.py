"""A `links` source: sightings, which accumulate from run to run.

The ledger keeps one row for each distinct set of raw values and time, with a count. A file adds to that count
only what it holds beyond it, so a file that is delivered twice, renamed or overwritten changes nothing twice.
Stored sightings are only ever streamed: memory grows with the distinct combinations of identifiers, not with history.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from graphres.config import Config, LinksSource
from graphres.graph.model import TIME
from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.ledger.manifest import SourceState
from graphres.read import consent
from graphres.read.deliveries import Delivery
from graphres.read.inbox import Inbox, written_rows
from graphres.read.rows import Remarks, Rows, identifier_rows, read_times, stored, stored_column
from graphres.read.table import Table, read_table

BATCH_ROWS = 2_000_000  # new files are taken in together up to this many distinct rows

_SEEN = pl.coalesce("time", "read")
_TIMES = ["time", "raw_time"]


@dataclass
class Sightings:
    config: Config
    name: str
    source: LinksSource
    draft: Draft
    as_of: datetime
    inbox: Inbox

    @property
    def _table(self) -> schema.Table:
        return schema.sightings(self.name)

    @property
    def _columns(self) -> dict[str, str]:
        """The columns that are kept, each with its identifier type (empty for consent)."""
        return ({self.source.consent: ""} if self.source.consent else {}) | self.source.identifiers

    def accumulate(self, deliveries: list[Delivery], before: SourceState, now: SourceState) -> None:
        """Add what the files hold that is new, and delete what is older than the source's retention."""
        known = self._adapt_columns(before.columns, deliveries)
        now.columns, now.timed, now.date_order = known | self._columns, bool(self.source.time), self.source.date_order
        if before.date_order and now.date_order != before.date_order:  # their times were misread
            self._keep_only(~pl.col("content").is_in([file.content for file in deliveries]) | pl.col("time").is_null())
        key = [*map(stored, self._columns), *(_TIMES if self.source.time else [])]
        compared = [column for column in key if (before.timed if column in _TIMES else column[1:] in known)]
        unread = [file for file in deliveries if now.settings != before.settings or file.content not in before.files]
        unread = [file for file in unread if file.content not in self.draft.manifest.retracted]
        self._add_writes(key)
        for batch in self._batches(unread, known, before.files):
            incoming = batch.sort("count", "file", descending=[True, False]).unique(key, keep="first")
            if compared and compared != key:
                self._drop_superseded(incoming, compared, key)
            self._add(incoming, key)
        if self.source.retention:
            self._keep_only(self._is_kept)

    def _add_writes(self, key: list[str]) -> None:
        """FastPath's. One that has a time may also come in a file; without one, each is a sighting of its own."""
        entries = [one for one in self.inbox.writes if one.kind == "sighting" and one.body["source"] == self.name]
        if entries:
            columns = self.draft.scan(self._table).collect_schema()
            rows = written_rows(entries, {name: columns[name] for name in key})
            if not self.source.time:  # by when they came, so that the latest answer on consent is known
                rows = rows.with_columns(
                    read=pl.Series([datetime.fromisoformat(one.at[:19]) for one in entries], dtype=TIME)
                )
            rows = (
                rows.group_by(pl.all())
                .agg(count=pl.len().cast(pl.Int64))
                .with_columns(file=pl.lit(""), content=pl.lit(""))
            )
            self._add(rows, key) if self.source.time else self._append(rows)

    @property
    def _is_kept(self) -> pl.Expr:
        """An as-of date in the future leaves sightings out, but a slip of the finger must not delete them."""
        moment = min(self.as_of, datetime.now(UTC).replace(tzinfo=None))
        return _SEEN.ge(moment - self.source.retention) if self.source.retention else pl.lit(True)

    def _keep_only(self, is_kept: pl.Expr) -> None:
        if not self.draft.scan(self._table).select(is_kept.all()).collect().item():
            self.draft.replace(self._table, self.draft.scan(self._table).filter(is_kept))

    def rows(self, remarks: Remarks) -> Rows:
        """The distinct combinations of identifiers, but for those whose type's ttl has run out."""
        sightings, columns = self.draft.scan(self._table), []
        if self.source.retention:
            sightings = sightings.filter(_SEEN.ge(self.as_of - self.source.retention))
        bad = sightings.select("count", value="raw_time", reason=pl.lit("not a time")).drop_nulls()
        remarks.reject(self.name, self.source.time or "time", bad.collect())
        for column, type_name in self.source.identifiers.items():
            ttl, value = self.config.types[type_name].ttl, stored_column(column)
            columns.append(pl.when(_SEEN.ge(self.as_of - ttl)).then(value) if ttl else value)
        seen = pl.when(pl.col("count") > 0).then(_SEEN) if self.source.consent else _SEEN
        totals = {"count": pl.col("count").sum(), "first_seen": seen.min(), "last_seen": seen.max()}
        if self.source.consent:
            text = stored_column(self.source.consent)
            consent.reject_unclear(remarks, self.name, self.source.consent, sightings.select("count", value=text))
            # A yes from a clock that is years ahead would outrank every later no.
            latest = max(self.as_of, datetime.now(UTC).replace(tzinfo=None)) + timedelta(days=366)
            answer, is_credible = consent.answer_in(text), _SEEN.lt(latest)
            totals |= zip(
                consent.TIMES,
                (pl.when(said).then(_SEEN).max() for said in (answer & is_credible, ~answer)),
                strict=True,
            )
        distinct = sightings.group_by(columns).agg(**totals)
        return identifier_rows(
            self.config, self.name, distinct.collect(engine="streaming"), self.source.identifiers, remarks
        )

    def _adapt_columns(self, before: dict[str, str], deliveries: list[Delivery]) -> dict[str, str]:
        """Give the stored rows today's columns. One that gives way to a new one of its type is that one, renamed,
        unless the latest file has both."""
        renames: dict[str, str] = {}
        for new, type_name in self._columns.items():
            gone = (old for old, was in before.items() if was == type_name and old not in {*self._columns, *renames})
            if new not in before and (old := next(gone, None)):
                latest = self._read(deliveries[-1], [old, new]) if deliveries else None
                if not (latest and latest.find(old) and latest.find(new) and latest.find(old) != latest.find(new)):
                    renames[old] = new
        if set(self._columns) - set(before):
            renamed = self.draft.scan(self._table).rename({stored(old): stored(new) for old, new in renames.items()})
            self.draft.replace(self._table, pl.concat([renamed, _empty(self._columns).lazy()], how="diagonal"))
        return {renames.get(old, old): was for old, was in before.items()}

    def _add(self, incoming: pl.DataFrame, key: list[str]) -> None:
        held = self.draft.scan(self._table)
        if self.source.time and not incoming["time"].has_nulls():
            held = held.filter(pl.col("time").is_between(incoming["time"].min(), incoming["time"].max()))
        held = (
            held.join(incoming.lazy(), on=key, how="semi", nulls_equal=True)
            .group_by(key)
            .agg(held=pl.col("count").sum())
        )
        new = incoming.join(held.collect(engine="streaming"), on=key, how="left", nulls_equal=True)
        new = new.with_columns(count=pl.col("count") - pl.col("held").fill_null(0), read=pl.lit(self.as_of, TIME))
        is_new = pl.col("count") > 0
        if (
            self.source.consent and not self.source.time
        ):  # a no that is said again counts for nothing, but is the latest
            is_new |= ~consent.answer_in(stored_column(self.source.consent))
        self._append(new.filter(is_new).drop("held").with_columns(pl.col("count").clip(0)))

    def _append(self, rows: pl.DataFrame) -> None:
        shape = self.draft.scan(self._table).clear().collect()
        self.draft.append(self._table, pl.concat([shape, rows], how="diagonal").filter(self._is_kept))

    def _drop_superseded(self, incoming: pl.DataFrame, compared: list[str], key: list[str]) -> None:
        """When a source gains a column, its files are read again: drop the rows that they now tell in full."""
        told = incoming.lazy().group_by(compared).agg(told=pl.col("count").sum())
        both = self.draft.scan(self._table).join(told, on=compared, how="left", nulls_equal=True)
        is_old = pl.all_horizontal(pl.col(column).is_null() for column in key if column not in compared)
        is_told = (pl.col("count") * is_old).sum().over(compared) <= pl.col("told").fill_null(0)
        self.draft.replace(self._table, both.filter(~(is_old & is_told)).drop("told"))

    def _batches(self, unread: list[Delivery], known: dict[str, str], old_files: list[str]) -> Iterator[pl.DataFrame]:
        """Each file's distinct rows, with their counts.

        Older files may lack a column that the source has gained, but a new file must have all that it had.
        """
        unseen, last = set(self._columns) - set(known), None
        batch: list[pl.DataFrame] = []
        for file in unread:
            table = self._read(file, [*self._columns, *filter(None, [self.source.time])])
            if not table.columns:
                continue
            required = known if table.has_header and file.content not in old_files else {}
            found = {
                column: self._find(table, column)
                for column in self._columns
                if table.find(column) or column in required
            }
            if found:
                batch.append(self._counted(table, found).with_columns(content=pl.lit(file.content)))
            elif table.has_header:
                self._find(table, next(iter(self.source.identifiers)))
            unseen, last = unseen - set(found), table
            if sum(frame.height for frame in batch) > BATCH_ROWS:
                yield pl.concat(batch)
                batch = []
        if last and unseen:
            self._find(last, min(unseen))
        if batch:
            yield pl.concat(batch)

    def _read(self, file: Delivery, wanted: list[str]) -> Table:
        return read_table(file.fetch(), wanted, self.source.reader, self.source.rows)

    def _find(self, table: Table, column: str) -> str:
        return table.column(column, self.config.place(self.name, "identifiers" if self._columns[column] else "consent"))

    def _counted(self, table: Table, found: dict[str, str]) -> pl.DataFrame:
        values = pl.DataFrame({stored(column): table.frame[name] for column, name in found.items()})
        frame = pl.concat([_empty(self._columns), values], how="diagonal")
        if self.source.time:
            named_in = self.config.place(self.name, "time")
            raw = table.frame[table.column(self.source.time, named_in)]
            frame = frame.with_columns(time=read_times(table, raw.name, self.source.date_order, named_in))
            frame = frame.with_columns(raw_time=pl.when(pl.col("time").is_null()).then(pl.lit(raw)))
        frame = self.inbox.erased.sightings(self.config, self._columns, frame)
        return frame.group_by(pl.all()).agg(count=pl.len().cast(pl.Int64)).with_columns(file=pl.lit(table.path.name))


def _empty(columns: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(map(stored, columns), pl.String))
