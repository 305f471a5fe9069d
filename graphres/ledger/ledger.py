"""Reads one published run of a store."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import TypeAdapter

from graphres.config import Config
from graphres.core.errors import GraphresError, NotFound
from graphres.core.frames import among, has_end_in
from graphres.ledger.damage import Damaged, check_whole
from graphres.ledger.decisions import Decision, read_decisions
from graphres.ledger.journal import Journal
from graphres.ledger.migrate import upgrade_manifest
from graphres.ledger.pending import Hidden
from graphres.ledger.tables import Tables
from graphres.model import schema
from graphres.model.manifest import FORMAT, Manifest, hash_of_secret
from graphres.model.matching import Model
from graphres.model.schema import Table

MANIFEST = "manifest.json"


class Ledger(Tables):
    """A manifest, and the tables, settings and model that it names."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        super().__init__(path, manifest.tables)
        self.manifest = manifest
        self.hidden: Hidden | None = None  # from a reader, while an erasure is pending

    @classmethod
    def open(cls, path: Path) -> Self:
        """Open the store in a folder, and check its parts. One that does not exist yet is empty."""
        while True:
            ledger = cls(path, read_manifest(path))
            try:
                if ledger.manifest.store:
                    with Journal(path) as journal:
                        ledger.check_secret_and(journal)
                    ledger.check_files(ledger.manifest.own_files)
                return ledger
            except Damaged:
                if read_manifest(path) == ledger.manifest:  # or else a commit has replaced the files meanwhile
                    raise

    @classmethod
    def published(cls, path: Path) -> Self:
        """Open a store to read its last run, without anyone who has been erased since. It must have had a run."""
        ledger = cls.open(path)
        check_published(path, ledger.manifest)
        with Journal(path) as journal:
            if (erasure := journal.last_erasure()) > ledger.manifest.erased:
                key, tables = bytes.fromhex(ledger.secret().decode()), Tables(path, ledger.layouts)
                ledger.hidden = Hidden.of(tables, key, journal.marks(), journal.erased_pids())
                # No graph that was loaded before the erasure has this stamp.
                ledger.manifest = replace(ledger.manifest, token=f"{ledger.manifest.token}-{erasure}")
        return ledger

    def check_secret_and(self, journal: Journal) -> None:
        """Raise unless the store's secret and its journal are whole, and its own."""
        self.secret()
        journal.check(self.manifest)

    def check_files(self, names: set[str]) -> None:
        """Raise if one of these files of tables or models is missing or cut short."""
        tables = self.path / "tables"
        check_whole((tables if name.endswith(".parquet") else self.path) / name for name in sorted(names))

    def scan_slice(self, table: Table, number: int, count: int) -> pl.LazyFrame:
        rows = super().scan_slice(table, number, count)
        return self.hidden.taken_from(table, rows) if self.hidden else rows

    def find(self, table: Table, column: str, values: Iterable[object]) -> pl.DataFrame:
        """Return the rows of a table that have one of a few values in a column."""
        wanted = pl.Series(list(values), dtype=table.columns[column]).drop_nulls()
        return self.scan(table).filter(among(column, wanted) if len(wanted) else False).collect()

    def edges_at(self, table: Table, vids: Iterable[int]) -> pl.DataFrame:
        """Return the rows of a table of edges that have one of a few vids at either end."""
        return self.scan(table).filter(has_end_in(pl.Series(list(vids), dtype=pl.Int64))).collect()

    def follow(self, pid: str) -> list[dict[str, str]]:
        """Return the rows of a PID and of each that it redirects through, ending in an active or retired one.

        Empty if the store never issued it.
        """
        chain = self.find(schema.PIDS, "pid", [pid]).to_dicts()
        while chain and chain[-1]["status"] == "merged":
            chain += self.find(schema.PIDS, "pid", [chain[-1]["into"]]).to_dicts()
        return chain

    def config(self) -> Config:
        """Return the settings that the run was made with."""
        return self.memo("config", lambda: Config.from_manifest(self.manifest.settings))

    def decisions(self) -> list[Decision]:
        """Return every steward's decision so far, whether or not a run has seen it, and those that were undone."""
        with Journal(self.path) as journal:
            return read_decisions(journal, self.manifest)

    def secret(self) -> bytes:
        """Return the store's own secret, from which PIDs are made unless the configuration gives another."""
        file, loss = self.path / "secret", "Without it, erased people would come back."
        try:
            secret = file.read_bytes()
        except FileNotFoundError:
            raise Damaged(file, "is missing", loss) from None
        if not re.fullmatch(rb"[0-9a-f]{64}\s*", secret):
            raise Damaged(file, "is cut short or damaged" if secret else "is empty", loss)
        if self.manifest.is_vouching and hash_of_secret(secret) != self.manifest.secret_hash:
            raise Damaged(file, "is not the one that this store was made with", loss)
        return secret

    def model(self) -> Model:
        """Read the matching model. It is empty if no source has fields to match on."""
        file = self.manifest.model
        return Model.model_validate_json((self.path / file).read_bytes()) if file else Model()


def check_published(store: Path, manifest: Manifest) -> None:
    """Raise if a store has had no run."""
    if not manifest.run:
        raise NotFound(f"Nothing has been published in {store} yet. Start with `graphres run`.")


def read_manifest(store: Path) -> Manifest:
    """Read a store's manifest, in today's format. That of a store that does not exist yet is empty."""
    file = store / MANIFEST
    try:
        written = json.loads(file.read_bytes())
        if written["format"] > FORMAT:
            raise GraphresError(f"The store at {store} was written by a later graphres. Upgrade to open it.")
        return TypeAdapter(Manifest).validate_python(upgrade_manifest(written) if written["format"] == 1 else written)
    except FileNotFoundError:
        if (store / "journal.sqlite").exists() and not file.exists():
            raise Damaged(file, "is missing") from None
        return Manifest(store="")
    except (ValueError, KeyError, TypeError):
        raise Damaged(file, "is damaged") from None
