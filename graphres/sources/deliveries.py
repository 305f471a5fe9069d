"""The files that a source's path names today, on disk or in S3, each with a fingerprint of its content."""

import glob
import hashlib
import re
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path

from graphres.config import Source
from graphres.core.errors import GraphresError
from graphres.core.s3 import SCHEME, bucket, is_s3
from graphres.sources.table import FileTable, parquet_rows, read_table

BYTES_A_ROW = 80  # of text, to guess a file's rows by
PACKED, PACKING = (".gz", ".parquet", ".pq", ".xlsx"), 3  # these files hold about so many times their size
SETTLED_NS = 2 * 10**9  # a file that changed more recently could change again within one tick of its clock


@dataclass(frozen=True)
class Delivery:
    """A file that a source's path names, or some of its rows."""

    path: Path  # where it is, or will be once fetched
    content: str  # a fingerprint
    size: int
    url: str | None = None
    span: range | None = None  # the rows that are meant, if not all

    def estimate_rows(self, reader: str | None) -> int:
        """Return about how many rows the file has, without reading them."""
        if not self.url and (rows := parquet_rows(self.path, reader)):
            return rows
        return self.size // BYTES_A_ROW * (1 if self.path.suffix.lower() not in PACKED else PACKING)

    def split(self, reader: str | None, most_rows: int) -> list["Delivery"]:
        """Split a large local Parquet file into spans that can be read apart. Any other file stays whole."""
        rows = 0 if self.url else parquet_rows(self.path, reader)
        if rows <= most_rows:
            return [self]
        return [replace(self, span=range(start, start + most_rows)) for start in range(0, rows, most_rows)]

    def read(self, source: Source, wanted: list[str]) -> FileTable:
        """Return the file's rows. `wanted` are the columns that the source's settings name."""
        return read_table(self.fetch(), wanted, source.reader, source.rows, self.span)

    def fetch(self) -> Path:
        """Return the file's path, once it has been downloaded if it is in S3."""
        if self.url:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with bucket(self.url, "read") as remote:
                remote.get_file(self.url, str(draft := self.path.with_name(secrets.token_hex(8))))
            draft.replace(self.path)  # another of Spark's tasks may be reading it
        return self.path


def fingerprint_of(path: Path) -> str:
    """Return a fingerprint of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@dataclass
class Finder:
    """Finds files, and fingerprints only those that have changed since the last run."""

    folder: Path  # that paths are relative to
    scratch: Path  # for downloads
    known: dict[str, str]  # fingerprints by the size, times and inode of their file, from the last run
    seen: dict[str, str]  # and for the next

    def find(self, pattern: str) -> list[Delivery]:
        """Return the files that a path, glob or s3:// URL names, in order. A real file's name is never a glob."""
        if is_s3(pattern):
            return self._find_remote(pattern)
        if scheme := re.match(r"\w[\w+.-]+://", pattern):
            raise GraphresError(
                f"A source's path starts with {scheme[0]}, which graphres cannot read. Use an s3:// URL, or mount "
                "that storage and give a path."
            )
        path = Path(pattern).expanduser()
        if (self.folder / path).is_dir():
            if path.suffix == ".parquet":  # a table in parts, as Spark writes one
                return self.find(f"{glob.escape(str(path))}/*.parquet")
            example = f"{pattern.rstrip('/')}/*.csv"
            raise GraphresError(
                f'{self.folder / path} is a folder. Name its files with a pattern, such as "{example}".'
            )
        is_name = (self.folder / path).exists()
        names = [str(path)] if is_name else glob.glob(str(path), root_dir=self.folder, recursive=True)
        paths = sorted(self.folder / name for name in names if (self.folder / name).is_file())
        return [Delivery(path, self._fingerprint(path), path.stat().st_size) for path in paths]

    def as_urls(self, message: str) -> str:
        """Reword a message about a downloaded file, so that it names the object in S3."""
        return message.replace(f"{self.scratch}/", SCHEME)

    def _fingerprint(self, path: Path) -> str:
        """Return a file's fingerprint: the last run's if its size, times and inode are unchanged."""
        status = path.stat()
        key = f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
        content = self.known.get(key) or fingerprint_of(path)
        if time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > SETTLED_NS:
            self.seen[key] = content
        return content

    def _find_remote(self, pattern: str) -> list[Delivery]:
        """Return the objects in S3 that a URL or glob names. None is downloaded yet."""
        with bucket(pattern, "list") as remote:
            listed = remote.glob(pattern, detail=True)
        objects = {name: about for name, about in listed.items() if about["type"] == "file"}
        if not objects and pattern.endswith(".parquet") and not glob.has_magic(pattern):
            return self._find_remote(f"{pattern}/*.parquet")
        return [
            Delivery(
                self.scratch.joinpath(*(part.replace("..", "__") for part in name.split("/"))),
                hashlib.sha256(f"{about['ETag']} {about['size']}".encode()).hexdigest()[:32],
                about["size"],
                SCHEME + name,
            )
            for name, about in sorted(objects.items())
        ]
