"""The journal: an SQLite log of what arrives between runs. Each run records the position up to which it has read.

| kind     | body |
| decision | a steward's, as in `decisions` |
| undo     | `decision`, `by`, `reason` |
| label    | `a`, `b`, `same`, and any `decision` that it came with |
| record   | FastPath's `source`, `id`, `row` (null for a deletion), `pid`, `claims` and `founded` |
| sighting | likewise, without `id` |
| move     | an identifier's `source` and `id`, the PID that it `left`, and its new `pid` or why it is `pruned` |
| erasure  | `pids` |

SQLite's write-ahead log is not used: it does not work on a network file system, and a reader would need free disk for
its index. Readers and a writer therefore take turns, so long reads and deletions are made in batches.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from graphres.core import files
from graphres.ledger.damage import Damaged
from graphres.model.journal import MOVE, WRITES, Entry, Key
from graphres.model.manifest import Manifest

WAIT_SECONDS = 60  # for another process's transaction
BATCH = 1_000  # entries that are read or deleted in one turn

_LOSS = "Without it, erased people would come back, and opt-outs and decisions would be lost."
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS store (name TEXT, oldest_discarded TEXT);
CREATE TABLE IF NOT EXISTS entries (position INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT, kind TEXT, body TEXT);
CREATE INDEX IF NOT EXISTS entries_by_kind ON entries (kind);
CREATE TABLE IF NOT EXISTS mentions (
  position INTEGER REFERENCES entries ON DELETE CASCADE, source TEXT, id TEXT, pid TEXT,
  PRIMARY KEY (position, source, id)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS mentions_by_member ON mentions (source, id);
CREATE INDEX IF NOT EXISTS mentions_by_pid ON mentions (pid) WHERE pid IS NOT NULL;
CREATE TABLE IF NOT EXISTS erased (mark BLOB PRIMARY KEY, shared INTEGER) WITHOUT ROWID;
COMMIT;
"""
_WRITER_SETTINGS = "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"


class Journal:
    """A store's journal. The first commit or write creates it; until then, every read finds nothing.

    The file `journal.position` notes how far it has been written, so that its loss, or an older copy, is noticed even
    if no run has read the last entries.
    """

    def __init__(self, store: Path) -> None:
        self._file, self._position_file = store / "journal.sqlite", store / "journal.position"
        self._database: sqlite3.Connection | None = None
        self._inode = 0  # of the file that is open
        self._can_write = False

    def check(self, manifest: Manifest) -> None:
        """Raise unless this is the whole journal of the manifest's store, with every entry that was ever added."""
        expected = max(manifest.journal, manifest.erased, self._noted_position())
        if not self._file.exists():
            if expected or manifest.is_vouching:
                raise Damaged(self._file, "is missing", _LOSS)
            return
        tables, size = self._table_names(), self._file.stat().st_size
        if "erased" not in tables or size % self._execute("PRAGMA page_size")[0][0]:
            raise Damaged(self._file, "is cut short" if size else "is empty", _LOSS)
        owners = [row[0] for row in self._execute("SELECT name FROM store")] if "store" in tables else []
        if owners != [manifest.store] and (owners or manifest.is_vouching):
            raise Damaged(self._file, "is another store's" if owners else "is an older copy, or another store's", _LOSS)
        if (position := self.position()) < expected:
            raise Damaged(self._file, f"is an older copy: it ends at entry {position:,} of {expected:,}", _LOSS)

    def claim(self, store: str) -> None:
        """Write the store's name in the journal, creating that if need be."""
        with self.transaction():
            if not self._execute("SELECT 1 FROM store"):
                self._execute("INSERT INTO store VALUES (?, ?)", store, datetime.min.isoformat())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock for the block. Its writes are on disk when it ends, or are rolled back if it raises."""
        self._execute("BEGIN IMMEDIATE", writes=True)
        try:
            yield
            position = self.position()
            self._execute("COMMIT")
            self._note_position(position)
        finally:
            if self._database and self._database.in_transaction:
                self._database.rollback()

    def add(self, kind: str, body: dict[str, Any], mentions: Mapping[Key, str | None]) -> Entry:
        """Append an entry and return it. Call this within a transaction.

        `mentions` has every member that the entry names, with the PID that the entry gives it, if any.
        """
        at = datetime.now(UTC).isoformat(timespec="seconds")
        text = "INSERT INTO entries (at, kind, body) VALUES (?, ?, ?)"
        self._execute(text, at, kind, json.dumps(body, ensure_ascii=False))
        position = self._execute("SELECT last_insert_rowid()")[0][0]
        for key, pid in mentions.items():
            self._execute("INSERT INTO mentions VALUES (?, ?, ?, ?)", position, *key, pid)
        return Entry(position, at, kind, body)

    def position(self) -> int:
        """Return the position of the last entry ever added, even if it has since been deleted; or 0."""
        return max((row[0] for row in self._execute("SELECT seq FROM sqlite_sequence")), default=0)

    def entries(self, *kinds: str, after: int = 0, upto: int = 2**62) -> list[Entry]:
        """Return the entries of these kinds whose position is above `after` and at most `upto`, in order."""
        found: list[Entry] = []
        while True:
            batch = self._select(kinds, "position > ? AND position <= ?", after, upto, limit=BATCH)
            found += batch
            if len(batch) < BATCH:
                return found
            after = batch[-1].position

    def writes_about(self, subject: Key | str, after: int) -> list[Entry]:
        """Return FastPath's entries after a position that name a member, or give a PID."""
        return self._about(WRITES, subject, after)

    def names(self, key: Key, after: int) -> bool:
        """Test whether any entry after this position names a member."""
        return bool(self._execute("SELECT 1 FROM mentions WHERE source = ? AND id = ? AND position > ?", *key, after))

    def moves_about(self, subject: Key | str, after: int) -> dict[Key, dict[str, Any]]:
        """Return the latest move of an identifier, or of each identifier that has moved to or from a PID."""
        return {(one.body["source"], one.body["id"]): one.body for one in self._about((MOVE,), subject, after)}

    def add_move(self, key: Key, left: str | None, pid: str | None, pruned: str | None) -> Entry:
        """Add, within a transaction, that an identifier has `left` one PID for another, or has been pruned.

        The blank member in its mentions lets the PID that was left find the entry.
        """
        body = {"source": key[0], "id": key[1], "left": left, "pid": pid, "pruned": pruned}
        return self.add(MOVE, body, {key: pid, ("", ""): left})

    def _about(self, kinds: tuple[str, ...], subject: Key | str, after: int) -> list[Entry]:
        """Return the entries of these kinds, after a position, that mention a member or a PID."""
        test, values = ("pid = ?", [subject]) if isinstance(subject, str) else ("source = ? AND id = ?", [*subject])
        inner = f"SELECT position FROM mentions WHERE {test} AND position > ?"
        return self._select(kinds, f"position IN ({inner})", *values, after)

    def discard_writes(self, upto: int) -> None:
        """Delete FastPath's entries up to a position. The ledger must hold them, and no rollback may need them."""
        if sightings := self.entries("sighting", upto=upto):
            oldest = min(datetime.fromisoformat((one.body.get("time") or one.at)[:19]) for one in sightings)
            text = "UPDATE store SET oldest_discarded = min(coalesce(oldest_discarded, ?), ?)"
            self._execute(text, oldest.isoformat(), oldest.isoformat(), writes=True)
        batch = f"SELECT position FROM entries WHERE kind IN (?, ?, ?) AND position <= ? LIMIT {BATCH}"
        while self._execute(batch, *WRITES, MOVE, upto):
            started = time.monotonic()
            self._execute(f"DELETE FROM entries WHERE position IN ({batch})", *WRITES, MOVE, upto, writes=True)
            time.sleep(time.monotonic() - started)  # SQLite has no queue, so those who wait need a gap

    def scrub_sightings_before(self, time_limit: datetime) -> None:
        """Scrub the file if a sighting from before this time has been discarded since it last was.

        Even with `secure_delete`, a page keeps stale copies of the rows that were moved out of it. Writes wait for a
        scrub, so it is not done after every discard.
        """
        if self._execute("SELECT 1 FROM store WHERE oldest_discarded < ?", time_limit.isoformat()):
            self.scrub()

    def marks(self) -> dict[bytes, bool]:
        """Return the keyed hash of each erased member, and whether other people shared that member."""
        return {mark: bool(shared) for mark, shared in self._execute("SELECT mark, shared FROM erased")}

    def mentions(self) -> list[tuple[int, Key]]:
        """Return (position, member) for every member that any entry names."""
        return [(row[0], row[1:]) for row in self._execute("SELECT position, source, id FROM mentions")]

    def remove(self, position: int) -> None:
        """Delete an entry, with its mentions."""
        self._execute("DELETE FROM entries WHERE position = ?", position)

    def rewrite(self, entry: Entry, without: Iterable[Key]) -> None:
        """Store an entry's new body, and remove the members `without` from its mentions."""
        body = json.dumps(entry.body, ensure_ascii=False)
        self._execute("UPDATE entries SET body = ? WHERE position = ?", body, entry.position)
        for key in without:
            self._execute("DELETE FROM mentions WHERE position = ? AND source = ? AND id = ?", entry.position, *key)

    def release(self, entry: Entry) -> None:
        """Take from one of FastPath's entries the PID that it gave. Its row stays, for the next run to place."""
        entry.body.update(pid=None, claims=[], founded=False)
        self.rewrite(entry, ())
        self._execute("UPDATE mentions SET pid = NULL WHERE position = ?", entry.position)

    def add_erasure(self, marks: Mapping[bytes, bool], pids: list[str]) -> None:
        """Record an erasure: the keyed hashes of its members, and its PIDs."""
        for mark, shared in marks.items():
            self._execute("INSERT OR REPLACE INTO erased VALUES (?, ?)", mark, shared)
        self.add("erasure", {"pids": pids}, {})

    def last_erasure(self) -> int:
        """Return the position of the last erasure, or 0."""
        rows = self._execute("SELECT max(position) FROM entries WHERE kind = 'erasure'")
        return max((row[0] or 0 for row in rows), default=0)

    def erased_pids(self) -> list[str]:
        return [pid for entry in self.entries("erasure") for pid in entry.body["pids"]]

    def scrub(self) -> None:
        """Write the file afresh, so that nothing is left of deleted entries in its free space."""
        self._execute("VACUUM", writes=True)
        if any(row[0] for row in self._execute("PRAGMA wal_checkpoint(TRUNCATE)")):  # if it is still as in format 1
            raise OSError(0, "Another program holds it open in a transaction", str(self._file))
        self._execute("UPDATE store SET oldest_discarded = NULL")

    def _select(self, kinds: tuple[str, ...], test: str, *values: object, limit: int = -1) -> list[Entry]:
        """Return the entries of these kinds that pass the SQL condition `test`, in order."""
        text = f"SELECT * FROM entries WHERE kind IN ({', '.join('?' * len(kinds))}) AND {test} ORDER BY position"
        rows = self._execute(f"{text} LIMIT {limit}", *kinds, *values)
        return [Entry(position, at, kind, json.loads(body)) for position, at, kind, body in rows]

    def _table_names(self) -> set[str]:
        return {row[0] for row in self._execute("SELECT name FROM sqlite_master")}

    def _noted_position(self) -> int:
        """Return a position that the journal is known to have reached."""
        try:
            return int(self._position_file.read_bytes())
        except (FileNotFoundError, ValueError):
            return 0

    def _note_position(self, position: int) -> None:
        """Note a position whose entry is on disk. An earlier note is still true, so this one may be lost or fail."""
        with suppress(OSError), open(os.open(self._position_file, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(b"%20d\n" % position)  # over the last, which needs no free disk

    def _execute(self, text: str, *values: object, writes: bool = False) -> list[Any]:
        """Run a statement and return its rows. An SQLite error is raised as Damaged, or else as an OSError.

        If there has never been a file, it is created only with `writes`; otherwise there are no rows.
        """
        try:
            if not (self._database and self._database.in_transaction):
                self._connect(writes=writes)
            return self._database.execute(text, values).fetchall() if self._database else []
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) in _DAMAGE_CODES:
                self.close()
                raise Damaged(self._file, "is cut short or damaged", _LOSS) from None
            raise OSError(0, str(error).capitalize(), str(self._file)) from None

    def _connect(self, *, writes: bool) -> None:
        """Open the file, unless it is open already and has not been replaced since."""
        try:
            inode = self._file.stat().st_ino
        except FileNotFoundError:
            self.close()
            if self._position_file.exists():
                raise Damaged(self._file, "is missing", _LOSS) from None
            if not writes:
                return
            inode = self._create()
        if not self._database or inode != self._inode:
            self.close()
            self._database = sqlite3.connect(self._file, WAIT_SECONDS, isolation_level=None, check_same_thread=False)
            self._inode = inode
        if writes and not self._can_write:
            with suppress(sqlite3.OperationalError):  # format 1's write-ahead log stays while another has it open
                self._database.execute("PRAGMA journal_mode = TRUNCATE")
            self._database.executescript(_WRITER_SETTINGS + _SCHEMA)
            self._can_write = True

    def _create(self) -> int:
        """Make the file, so that nobody sees it without its tables. Return its inode."""
        import filelock

        with filelock.FileLock(self._file.with_name("journal.lock")):
            if not self._file.exists():
                with files.replacing(self._file) as draft, closing(sqlite3.connect(draft)) as database:
                    database.executescript(_SCHEMA)
        return self._file.stat().st_ino

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database, self._can_write = None, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
