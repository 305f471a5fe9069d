"""One run's change to a source's records: its new snapshot, if any, and what FastPath has written over it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any
from zlib import crc32

import polars as pl

from graphres.core.frames import among, differing
from graphres.model.journal import Entry, written_rows
from graphres.sources.tally import Tally


class SnapshotUpdate:
    """The records that are `changed` or new, and the IDs of those that are `gone`.

    A FastPath write covers the snapshot's row for its ID, and stands until a snapshot changes or drops that row.
    `covered` has the `id` of each such row, and a checksum for each of its `cells`.
    """

    def __init__(self, previous: pl.DataFrame, covered: pl.DataFrame, writes: Mapping[str, Entry]) -> None:
        self.previous, self._writes = previous, writes
        self.changed = self.gone = previous.drop("run").clear()
        self._read = self._lost = 0
        beneath = previous.filter(pl.col("id").is_in(list(writes)), ~pl.col("written")) if writes else previous.clear()
        cells = pl.Series([sorted(_checksums(row)) for row in beneath.to_dicts()], dtype=pl.List(pl.UInt32))
        added = pl.DataFrame({"id": beneath["id"], "cells": cells})
        self.covered = pl.concat([covered.select(added.columns), added]).unique("id", keep="last")

    def take_snapshot(
        self, snapshot: pl.DataFrame, unerased: Callable[[pl.DataFrame, pl.Series], pl.DataFrame], *, whole: bool
    ) -> None:
        """Compare a new snapshot with the previous records.

        `unerased` filters the changed rows, given the IDs that were known. A snapshot that is not `whole`, as no file
        came, says nothing of which columns the source has.
        """
        previous, snapshot = self.previous.drop("run"), snapshot.with_columns(written=False)
        changed, gone = differing(snapshot, previous, ["id"])
        were = previous.filter(among("id", changed["id"])) if previous.height else previous
        kept = unerased(changed, were["id"])
        changed = changed if kept is changed else differing(kept, were, ["id"])[0]
        self.gone = gone.filter(~pl.col("written") | among("id", self.covered["id"]))
        if self.covered.height:
            self.covered = self._still_covered(snapshot, kept)
            changed = changed.filter(~among("id", self.covered["id"]))
        self.changed = changed if whole else pl.concat([previous.clear(), changed], how="diagonal")
        self._read, self._lost = snapshot.height, self.gone.height

    def take_writes(self) -> None:
        """Apply FastPath's latest write to each ID, unless the snapshot has changed that row too."""
        if not self._writes:
            return
        supplied = set(self.changed.filter(pl.col("id").is_in(list(self._writes)))["id"])
        standing = [entry for key, entry in self._writes.items() if key not in supplied]
        rows = written_rows((entry for entry in standing if entry.body["row"] is not None), self.changed.schema)
        deleted = pl.Series("id", [entry.body["id"] for entry in standing if entry.body["row"] is None], pl.String)
        self.changed = pl.concat([self.changed, rows.with_columns(written=True)])
        self.gone = pl.concat([self.gone["id"], deleted]).unique().to_frame()

    @cached_property
    def outdated(self) -> pl.DataFrame:
        """The previous rows of the records that have changed or gone, once the update is complete."""
        touched = pl.concat([self.changed["id"], self.gone["id"]])
        return self.previous.filter(among("id", touched)) if self.previous.height else self.previous

    @property
    def tally(self) -> Tally:
        edited = self.outdated.filter(among("id", self.changed["id"])).height if self.outdated.height else 0
        added, deleted = self.changed.height - edited, self.outdated.height - edited
        delivered = self.previous.filter("written").filter(~among("id", self.covered["id"]))
        return Tally(
            self._read, added, edited, deleted, self._lost, max(self.previous.height - delivered.height, self._lost)
        )

    def _still_covered(self, snapshot: pl.DataFrame, unerased: pl.DataFrame) -> pl.DataFrame:
        """Return the covered rows that a snapshot only repeats, with or without erased values.

        A new column is no change to a row.
        """
        rows = pl.concat(one.join(self.covered, on="id") for one in (snapshot, unerased))
        is_repeat = pl.Series([{*row["cells"]} <= _checksums(row) for row in rows.to_dicts()], dtype=pl.Boolean)
        return rows.filter(is_repeat).select(self.covered.columns).unique("id")


def _checksums(row: Mapping[str, Any]) -> set[int]:
    """Return a checksum for each of a record's cells, blank or not."""
    return {crc32(f"{name}\0{cell or ''}".encode()) for name, cell in row.items() if name.startswith(":")}
