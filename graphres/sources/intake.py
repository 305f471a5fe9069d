"""Reads the new files of a `links` source. Its columns may have come, gone or been renamed since the last run."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from graphres.config import Config, LinksSource
from graphres.model import schema
from graphres.model.graph import TIME
from graphres.model.journal import Entry, written_rows
from graphres.model.manifest import FileRead, SourceState
from graphres.model.schema import stored
from graphres.normalise.address_parts import is_address, named_columns
from graphres.sources import growth
from graphres.sources.delimited import LINE
from graphres.sources.deliveries import Delivery
from graphres.sources.erased import Erased
from graphres.sources.rows import read_times, table_with_whole_addresses
from graphres.sources.table import FileTable

_TIMES = ["time", "raw_time"]


@dataclass(frozen=True, kw_only=True)
class _Outline(FileTable):
    """An events file's outline, with what else its reading found."""

    content: str
    read: FileRead
    shorter_selves: list[growth.ShorterSelf]
    filled: dict[str, int]  # each column's values among the rows that are new; empty if there is no such row


class Intake:
    """What one run has to read of a `links` source, and how."""

    def __init__(
        self,
        config: Config,
        name: str,
        files: list[Delivery],
        before: SourceState,
        now: SourceState,
        retracted: Collection[str],
    ) -> None:
        self.config, self.name, self._before = config, name, before
        self._files, self._retracted = files, retracted
        self.source = source = config.of_kind(LinksSource)[name]
        # The columns that are kept, each with its identifier type (empty for consent); and those that were.
        self._columns = ({source.consent.column: ""} if source.consent else {}) | source.identifiers
        self._renames = self._renamed_columns(files)
        self._known = known = {self._renames.get(old, old): was for old, was in before.columns.items()}
        self.has_new_columns = not self._columns.keys() <= before.columns.keys()
        self.state = replace(now, columns=known | self._columns, timed=bool(source.time), date_order=source.date_order)

        # The columns that tell sightings apart; and those of them that the stored sightings have too.
        self.key = [*map(stored, self._columns), *(_TIMES if source.time else [])]
        self.compared = [column for column in self.key if (before.timed if column in _TIMES else column[1:] in known)]
        # Sightings that might be the same must meet. Leaving out times also brings a link's sightings together.
        meeting = self.compared or self.key
        self.table = schema.sightings(name, [column for column in meeting if column not in _TIMES] or meeting)

        # Files that must be read afresh: day and month were in another order, or an address may have had other parts.
        is_misread = before.date_order not in (None, source.date_order)
        if before.files and now.settings != before.settings:
            is_misread |= any(is_address(config, kind) for kind in source.identifiers.values())
        outgrown = {content for content, one in before.read.items() if one.grew_into}
        misread = {file.content for file in files if is_misread} - outgrown
        misread = growth.with_shorter_selves(before.read, misread)
        self.misread = sorted(content + end for content in misread for end in ("", growth.OPEN))
        self.replaced: list[str] = []  # the `content` of the open rows that a longer file shows to have been cut
        self._held = set(before.files) if now.settings == before.settings else set()  # files whose rows are all stored
        left_out = {*self._held, *outgrown, *retracted}
        self.unread = [file for file in files if file.content not in left_out]

    @property
    def has_open_rows(self) -> bool:
        """Whether any stored or new row may yet turn out to have been cut."""
        return any(one.is_open and not one.grew_into for one in self.state.read.values())

    def with_todays_columns(self, sightings: pl.LazyFrame) -> pl.LazyFrame:
        """Rename the columns of stored sightings, and add those that are new."""
        renamed = sightings.rename({stored(old): stored(new) for old, new in self._renames.items()})
        return pl.concat([renamed, _empty(self._columns).lazy()], how="diagonal")

    def written(self, writes: Iterable[Entry]) -> pl.DataFrame:
        """Return this source's sightings among FastPath's writes, as `read` would give them."""
        entries = [one for one in writes if one.kind == "sighting" and one.body["source"] == self.name]
        rows = written_rows(entries, self._key_schema)
        if not self.source.time:  # dated by when they came, so that the latest answer on consent is known
            times = [datetime.fromisoformat(one.at[:19]) for one in entries]
            rows = rows.with_columns(read=pl.Series(times, dtype=TIME))
        return _counted(rows, "", "")

    def read(self, file: Delivery, erased: Erased) -> tuple[FileTable, pl.DataFrame]:
        """Return a file's outline, and its distinct rows with their counts.

        A half copy of another of the source's files brings nothing, and a file that has grown only its new lines.
        """
        history = self._before.read
        if file.content not in history and (whole := growth.whole_of(file, self._files)):
            read = FileRead(file.path.name, file.size, file.content, 0, is_open=False, grew_into=whole.content)
            empty = FileTable(file.path, pl.DataFrame(schema={LINE: pl.Int64}), has_header=False, notices=[])
            outline = _Outline(**vars(empty), content=file.content, read=read, shorter_selves=[], filled={})
            return outline, _counted(pl.DataFrame(schema=self._key_schema), "", "")
        table = file.read(self.source, [*named_columns(self.config, self._columns), *filter(None, [self.source.time])])
        table = table_with_whole_addresses(self.config, self.name, table)
        digest, selves = growth.shorter_selves(file, self._possible_selves(file))
        rows, lines = self._sightings(table, file), table.frame[LINE]
        read = FileRead(file.path.name, file.size, digest, lines[-1] if len(lines) else 0, table.is_open)

        is_new = lines > max((history[one.content].last_line for one in selves), default=0)
        filled = {}
        if is_new.any() and (file.content not in history or self.has_new_columns):
            filled = {column: int((rows[stored(column)].is_not_null() & is_new).sum()) for column in self._columns}
        rows = self._beyond_shorter_selves(rows, table, file, selves)
        outline = _Outline(**vars(table.outline), content=file.content, read=read, shorter_selves=selves, filled=filled)
        return outline, self._distinct(rows, file, erased, is_open=table.is_open)

    def _beyond_shorter_selves(
        self, rows: pl.DataFrame, table: FileTable, file: Delivery, selves: list[growth.ShorterSelf]
    ) -> pl.DataFrame:
        """Leave out a grown file's lines that were retracted, and those that the last run's version of it brought.

        The latter would count as said again today. But one that a new line repeats stays, so that both are counted.
        """
        barred, held = 0, 0  # the last line of each kind
        for one in selves:
            then = self._before.read[one.content]
            if one.content in self._retracted:
                barred = max(barred, then.last_line)
            elif one.content in self._held and then.name == file.path.name:
                held = max(held, then.last_line - 1 if one.was_cut else then.last_line)
        lines = table.frame[LINE]
        if barred:
            start = f"{table.unit} {barred:,}"
            table.notices.append(f"{file.place} starts with a retracted file, so only what follows {start} was read.")
            rows, lines = rows.filter(lines > barred), lines.filter(lines > barred)
        if held:
            rows = rows.join(rows.filter(lines > held), rows.columns, "semi", nulls_equal=True, maintain_order="left")
        return rows

    def _possible_selves(self, file: Delivery) -> dict[str, FileRead]:
        """Return the earlier files that matter if this one starts with them."""
        history, is_new = self._before.read, file.content not in self._before.read
        found = {content: one for content, one in history.items() if is_new or one.name == file.path.name}
        found = {content: one for content, one in found.items() if not one.grew_into}
        found |= {content: history[content] for content in self._retracted if content in history}
        return {content: one for content, one in found.items() if one.last_line}

    def _sightings(self, table: FileTable, file: Delivery) -> pl.DataFrame:
        """Return the source's columns and times, for each row of a table.

        Older files may lack a column that the source has gained, but a new file must have all that it had.
        """
        required = self._known if table.has_header and file.content not in self._before.files else {}
        found = {name: self._find(table, name) for name in self._columns if table.find(name) or name in required}
        if not found:
            if table.has_header:
                self._find(table, next(iter(self.source.identifiers)))
            return pl.DataFrame(schema=self._key_schema).clear(table.frame.height)
        values = pl.DataFrame({stored(column): table.frame[name] for column, name in found.items()})
        frame = pl.concat([_empty(self._columns), values], how="diagonal")
        if self.source.time:
            named_in = self.config.place(self.name, "time")
            raw = table.frame[table.column(self.source.time, named_in)]
            frame = frame.with_columns(time=read_times(table, raw.name, self.source.date_order, named_in))
            frame = frame.with_columns(raw_time=pl.when(pl.col("time").is_null()).then(pl.lit(raw)))
        return frame

    def _distinct(self, rows: pl.DataFrame, file: Delivery, erased: Erased, *, is_open: bool) -> pl.DataFrame:
        """Count a file's sightings, but for those of erased people. If the last is open, mark it and its like."""
        if not any(rows[stored(column)].count() for column in self._columns):
            return _counted(rows.clear(), "", "")
        counted = _counted(erased.sightings(self.config, self._columns, rows), file.path.name, file.content)
        if not is_open:
            return counted
        is_last = pl.all_horizontal(
            pl.col(column).eq_missing(pl.lit(rows[column].tail(1)).first()) for column in self.key
        )
        return counted.with_columns(
            content=pl.when(is_last).then(pl.lit(file.content + growth.OPEN)).otherwise("content")
        )

    def check(self, outlines: list[FileTable]) -> None:
        """Raise if a column that the source has gained is in none of the files."""
        tables = [table for table in outlines if table.columns]
        for column in sorted(self._columns.keys() - self._known.keys()):
            if tables and not any(table.find(column) for table in tables):
                self._find(tables[-1], column)

    def remember(self, outlines: list[FileTable]) -> None:
        """Note the files that were read in `state`, and the rows that they show to have been cut in `replaced`."""
        found = [outline for outline in outlines if isinstance(outline, _Outline)]
        history = self._before.read | {outline.content: outline.read for outline in found}
        for outline in found:
            history = growth.after_growing(history, outline.content, outline.shorter_selves)
            self.replaced += [one.content + growth.OPEN for one in outline.shorter_selves if one.was_cut]
        filled = self._before.filled | {column: count for column, count in _filled(outlines).items() if count}
        history = growth.remembered(history, set(self.state.files), self._retracted)
        self.state = replace(self.state, read=history, filled=filled)

    def emptied_columns(self, outlines: list[FileTable]) -> list[str]:
        """Return a notice for each column that had values, and is blank in all of the files' new rows."""
        return [
            f'Column "{column}" of source "{self.name}" is blank in every new row, but had {had:,} filled in an '
            f"earlier delivery. If it has moved or been renamed, correct {self._place(column)}."
            for column, count in _filled(outlines).items()
            if not count and (had := self._before.filled.get(column))
        ]

    @property
    def _key_schema(self) -> pl.Schema:
        return pl.Schema({column: TIME if column == "time" else pl.String() for column in self.key})

    def _renamed_columns(self, files: list[Delivery]) -> dict[str, str]:
        """Return the new name of each column that gave way to another of its type, unless the last file has both."""
        before, renames = self._before.columns, dict[str, str]()
        for new, type_name in self._columns.items():
            gone = (old for old, was in before.items() if was == type_name and old not in {*self._columns, *renames})
            if new not in before and (old := next(gone, None)):
                latest = files[-1].read(self.source, [old, new]) if files else None
                if not (latest and latest.find(old) and latest.find(new) and latest.find(old) != latest.find(new)):
                    renames[old] = new
        return renames

    def _find(self, table: FileTable, column: str) -> str:
        """Return a table's spelling of one of the source's columns, or raise if it has none."""
        return table.column(column, self._place(column))

    def _place(self, column: str) -> str:
        """Say where the configuration names a column."""
        return self.config.place(self.name, "identifiers" if self._columns[column] else "consent")


def _filled(outlines: list[FileTable]) -> Counter[str]:
    """Return each column's number of values in the files' new rows, or nothing if they have none."""
    totals = Counter[str]()
    for outline in outlines:
        totals.update(outline.filled if isinstance(outline, _Outline) else {})
    return totals


def _counted(rows: pl.DataFrame, file: str, content: str) -> pl.DataFrame:
    """Return the distinct rows, each with its `count` and the file that it is from."""
    counts = rows.group_by(pl.all()).agg(count=pl.len().cast(pl.Int64))
    return counts.with_columns(file=pl.lit(file), content=pl.lit(content))


def _empty(columns: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(map(stored, columns), pl.String))
