"""Reads the new files of a `links` source. Its columns may have come, gone or been renamed since the last run."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime

import polars as pl

from graphres.config import Config, LinksSource
from graphres.model import schema
from graphres.model.graph import TIME
from graphres.model.journal import Entry, written_rows
from graphres.model.manifest import SourceState
from graphres.model.schema import stored
from graphres.sources.deliveries import Delivery
from graphres.sources.erased import Erased
from graphres.sources.rows import read_times
from graphres.sources.table import FileTable

_TIMES = ["time", "raw_time"]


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

        # Files whose times were read in another order of day and month, and must be read again.
        self.misread = [file.content for file in files if before.date_order not in (None, source.date_order)]
        self.replaced: list[str] = []  # the fingerprints of the files whose sightings a longer file brings again
        unread = [file for file in files if now.settings != before.settings or file.content not in before.files]
        self.unread = [file for file in unread if file.content not in retracted]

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

        Older files may lack a column that the source has gained, but a new file must have all that it had.
        """
        table = file.read(self.source, [*self._columns, *filter(None, [self.source.time])])
        required = self._known if table.has_header and file.content not in self._before.files else {}
        found = {name: self._find(table, name) for name in self._columns if table.find(name) or name in required}
        if not found:
            if table.has_header:
                self._find(table, next(iter(self.source.identifiers)))
            return table.outline, _counted(pl.DataFrame(schema=self._key_schema), "", "")
        values = pl.DataFrame({stored(column): table.frame[name] for column, name in found.items()})
        frame = pl.concat([_empty(self._columns), values], how="diagonal")
        if self.source.time:
            named_in = self.config.place(self.name, "time")
            raw = table.frame[table.column(self.source.time, named_in)]
            frame = frame.with_columns(time=read_times(table, raw.name, self.source.date_order, named_in))
            frame = frame.with_columns(raw_time=pl.when(pl.col("time").is_null()).then(pl.lit(raw)))
        frame = erased.sightings(self.config, self._columns, frame)
        return table.outline, _counted(frame, table.path.name, file.content)

    def check(self, outlines: list[FileTable]) -> None:
        """Raise if a column that the source has gained is in none of the files."""
        tables = [table for table in outlines if table.columns]
        for column in sorted(self._columns.keys() - self._known.keys()):
            if tables and not any(table.find(column) for table in tables):
                self._find(tables[-1], column)

    def notices(self, outlines: list[FileTable]) -> list[str]:
        """Return what the user should know of the files that were read."""
        return [notice for outline in outlines for notice in outline.notices]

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
        return table.column(column, self.config.place(self.name, "identifiers" if self._columns[column] else "consent"))


def _counted(rows: pl.DataFrame, file: str, content: str) -> pl.DataFrame:
    """Return the distinct rows, each with its `count` and the file that it is from."""
    counts = rows.group_by(pl.all()).agg(count=pl.len().cast(pl.Int64))
    return counts.with_columns(file=pl.lit(file), content=pl.lit(content))


def _empty(columns: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(map(stored, columns), pl.String))
