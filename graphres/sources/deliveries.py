"""The files that a source's path names today, on disk or in S3, each with a fingerprint of its content."""

import glob
import hashlib
import io
import os
import re
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from graphres.config import Source
from graphres.core.errors import GraphresError, TransientError
from graphres.core.s3 import SCHEME, bucket, download, is_s3
from graphres.sources.table import MAX_TEXT_BYTES, FileTable, is_read_in_memory, parquet_rows, read_table

BYTES_A_ROW = 80  # of text, to guess a file's rows by
PACKED, PACKING = (".gz", ".parquet", ".pq", ".xlsx"), 3  # these files hold about so many times their size
SETTLED_NS = 2 * 10**9  # a file that changed more recently could change again within one tick of its clock

# The names of hidden files, editors' locks and backups, unfinished copies, and the markers of Windows and Hadoop.
_TEMPORARY = re.compile(
    r"(\.|~\$).*|#.*#|.*(~|\.(tmp|temp|part|partial|filepart|crdownload|swp|lock|crc|_copying_)|_\$folder\$)"
    r"|thumbs\.db|desktop\.ini|_success|_(started|committed)_\d+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Delivery:
    """One version of a file that a source's path names, or some of its rows."""

    path: Path  # where it is, or will be once fetched
    content: str  # a fingerprint
    size: int
    stamp: str  # which changes with the file: its inode, size and times, or its ETag in S3
    is_settled: bool = True  # whether it was old enough, when fingerprinted, for any change to show in the stamp
    url: str | None = None
    span: range | None = None  # the rows that are meant, if not all

    @classmethod
    def on_disk(cls, path: Path, known: dict[str, str]) -> "Delivery":
        """Return a file as it is now. It is fingerprinted unless `known` has its stamp."""
        with _opened(path) as file:
            status = os.fstat(file.fileno())
            stamp, size, is_settled = _stamp(status), status.st_size, _is_settled(status)
            if not (content := known.get(stamp) or fingerprints_of_starts(file, [size]).get(size)):
                raise _changed_error(path)
        return cls(path, content, size, stamp, is_settled)

    @property
    def place(self) -> str:
        """The file's URL or path, for a message."""
        return self.url or str(self.path)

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
        with self.unchanged():  # so that each span need not fingerprint a fresh file again
            file = replace(self, is_settled=_is_settled(self.path.stat()))
        return [replace(file, span=range(start, start + most_rows)) for start in range(0, rows, most_rows)]

    def read(self, source: Source, wanted: list[str]) -> FileTable:
        """Return the rows of the version that was fingerprinted, or raise TransientError if that is gone.

        `wanted` are the columns that the source's settings name.
        """
        path, reader, rows = self.fetch(), source.reader, source.rows
        if is_read_in_memory(path, reader) and self.size <= MAX_TEXT_BYTES:
            table = read_table(path, wanted, reader, rows, encoding=source.encoding, data=self._bytes())
        else:
            with self.unchanged():
                table = read_table(path, wanted, reader, rows, self.span, encoding=source.encoding)
        return replace(table, notices=[notice.replace(str(path), self.place) for notice in table.notices])

    def fetch(self) -> Path:
        """Return the file's path, once it has been downloaded if it is in S3."""
        if self.url and not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with (draft := self.path.with_name(secrets.token_hex(8))).open("wb") as file:
                if not download(self.url, self.stamp, file):
                    raise _changed_error(self.url)
            draft.replace(self.path)  # another of Spark's tasks may be reading it
        return self.path

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Yield the open file, and then check that it still starts with the bytes that were fingerprinted."""
        with _opened(self.fetch()) as file:
            yield file
            if not self._is_vouched_for(file) and not self._starts(file):
                raise _changed_error(self.path)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raise TransientError if the file has changed by the end of the block, in place of any error from within."""
        try:
            yield
        finally:
            with _opened(self.path) as file:
                if not self._is_vouched_for(file) and not (self._has_stamp(file) and self._starts(file)):
                    raise _changed_error(self.path)

    def _bytes(self) -> bytes:
        """Return the bytes that were fingerprinted. Any that have been appended since are left for the next run."""
        with _opened(self.path) as file:
            data = file.read(self.size)
            if not self._is_vouched_for(file) and not self._starts(io.BytesIO(data)):
                raise _changed_error(self.path)
        return data

    def _has_stamp(self, file: BinaryIO) -> bool:
        return _stamp(os.fstat(file.fileno())) == self.stamp

    def _is_vouched_for(self, file: BinaryIO) -> bool:
        """Test whether an open file is known to be this version without reading it. A download always is."""
        return bool(self.url) or (self.is_settled and self._has_stamp(file))

    def _starts(self, file: BinaryIO) -> bool:
        """Test whether an open file starts with this version's bytes."""
        return fingerprints_of_starts(file, [self.size]).get(self.size) == self.content


def fingerprint_of(path: Path) -> str:
    """Return a fingerprint of a file's content."""
    return Delivery.on_disk(path, {}).content


def fingerprints_of_starts(file: BinaryIO, sizes: Iterable[int]) -> dict[int, str]:
    """Return the fingerprint of a file's first bytes for each of these sizes that it reaches, in one pass."""
    digest, found, position = hashlib.sha256(), {}, file.seek(0)
    for size in sorted(sizes):
        while position < size and (chunk := file.read(min(size - position, 1 << 18))):
            digest.update(chunk)
            position += len(chunk)
        if position == size:
            found[size] = digest.hexdigest()[:32]
    return found


def is_temporary(name: str) -> bool:
    """Test whether a file's name is that of a lock, an unfinished copy or the like."""
    return bool(_TEMPORARY.fullmatch(name))


def _is_meant(name: str, pattern: str) -> bool:
    """Test whether a file that a pattern matches is data. A temporary one is only if the pattern asks for such."""
    return not is_temporary(Path(name).name) or is_temporary(Path(pattern).name)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _is_settled(status: os.stat_result) -> bool:
    return time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) > SETTLED_NS


def _opened(path: Path) -> BinaryIO:
    """Open a file that was there a moment ago."""
    with suppress(FileNotFoundError):
        return path.open("rb")
    raise _changed_error(path)


def _changed_error(place: Path | str) -> TransientError:
    return TransientError(
        f"{place} changed while it was being read. Nothing was published. Run again once it has been written."
    )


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
        paths = sorted(self.folder / name for name in names if is_name or _is_meant(name, pattern))
        files = [Delivery.on_disk(path, self.known) for path in paths if path.is_file()]
        self.seen |= {file.stamp: file.content for file in files if file.is_settled}
        return files

    def as_urls(self, message: str) -> str:
        """Reword a message about a downloaded file, so that it names the object in S3."""
        return re.sub(rf"{re.escape(str(self.scratch))}/\w+/", SCHEME, message)

    def _find_remote(self, pattern: str) -> list[Delivery]:
        """Return the objects in S3 that a URL or glob names. None is downloaded yet."""
        with bucket(pattern, "list") as remote:
            listed = remote.glob(pattern, detail=True)
        objects = {
            name: about for name, about in listed.items() if about["type"] == "file" and _is_meant(name, pattern)
        }
        if not objects and pattern.endswith(".parquet") and not glob.has_magic(pattern):
            return self._find_remote(f"{pattern}/*.parquet")
        files = []
        for name, about in sorted(objects.items()):
            content = hashlib.sha256(f"{about['ETag']} {about['size']}".encode()).hexdigest()[:32]
            path = self.scratch.joinpath(content, *(part.replace("..", "__") for part in name.split("/")))
            files.append(Delivery(path, content, about["size"], about["ETag"], url=SCHEME + name))
        return files
