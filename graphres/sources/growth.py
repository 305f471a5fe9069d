"""Tells when an events file has grown: when the bytes of one that was read are the start of another.

The longer file holds every row of its shorter self, so these stay as they are stored, with their dates. The exception
is a last row with no line break after it, whose last cell may have been cut. Such an *open* row is stored under a
fingerprint of its own, and is deleted if a longer file shows that it went on.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from graphres.model.manifest import FileRead
from graphres.sources.deliveries import Delivery, fingerprints_of_starts

OPEN = "-open"  # ends the `content` of an open row
KEPT_GONE = 500  # files that are remembered after they have left the source's path, in case they return longer
NEIGHBOURS = 50  # files on each side, by name, among which the whole of a half copy is looked for
TAIL_BYTES = 64

History = Mapping[str, FileRead]  # by fingerprint, in the order in which the files were first read


@dataclass(frozen=True)
class ShorterSelf:
    """A file that was read before, and is the start of a new one."""

    content: str
    was_cut: bool  # whether it ended in the middle of one of the new file's lines


def shorter_selves(file: Delivery, candidates: History) -> tuple[str, list[ShorterSelf]]:
    """Return the fingerprint of a file's bytes, and those of the `candidates` that it starts with."""
    sizes = {one.size for one in candidates.values() if one.size < file.size}
    with file.opened() as stream:
        starts = fingerprints_of_starts(stream, sizes | {file.size} if file.url else sizes)
        found = []
        for content, one in candidates.items():
            if one.size in sizes and starts.get(one.size) == one.digest:
                stream.seek(one.size)
                found.append(ShorterSelf(content, one.is_open and stream.read(1) not in b"\r\n"))
    return starts[file.size] if file.url else file.content, found


def whole_of(file: Delivery, files: list[Delivery]) -> Delivery | None:
    """Return the one of a source's sorted `files` on disk of which this one is a copy that stops within a line."""
    at = bisect_left(files, file.path, key=lambda one: one.path)
    longer = [one for one in files[max(at - NEIGHBOURS, 0) : at + NEIGHBOURS] if one.size > file.size]
    if file.url or not file.size or not longer:
        return None
    start = max(file.size - TAIL_BYTES, 0)
    with file.opened() as stream:
        stream.seek(start)
        tail = stream.read(file.size - start)
    for other in longer if not tail.endswith((b"\r", b"\n")) else []:
        with other.opened() as stream:
            stream.seek(start)
            goes_on = stream.read(len(tail)) == tail and stream.read(1) not in b"\r\n"
            if goes_on and fingerprints_of_starts(stream, [file.size]).get(file.size) == file.content:
                return other
    return None


def remembered(history: History, present: Collection[str], retracted: Collection[str]) -> dict[str, FileRead]:
    """Return the history without the files that went longest ago. Those that `retract` needs always stay."""
    gone = [key for key, one in history.items() if not one.grew_into and key not in present and key not in retracted]
    forgotten = set(gone[:-KEPT_GONE])
    return {content: one for content, one in history.items() if content not in forgotten}


def after_growing(history: History, content: str, selves: Iterable[ShorterSelf]) -> dict[str, FileRead]:
    """Note which of a file's shorter selves it replaces: those that were cut, or had its name.

    Any other is a file in its own right, such as yesterday's issue of a cumulative export.
    """
    same = (one.content for one in selves if one.was_cut or history[one.content].name == history[content].name)
    return {**history, **{old: replace(history[old], grew_into=history[old].grew_into or content) for old in same}}


def longest_self(history: History, content: str) -> str:
    """Return the fingerprint of the file that this one has grown into by now, which may be its own."""
    while content in history and (longer := history[content].grew_into):
        content = longer
    return content


def with_shorter_selves(history: History, contents: Iterable[str]) -> set[str]:
    """Return some files' fingerprints, and those of all that grew into them."""
    found = set(contents)
    for old, one in sorted(history.items(), key=lambda entry: -entry[1].size):
        if one.grew_into in found:
            found.add(old)
    return found


def confirmed(rows: pl.LazyFrame, delivered: pl.DataFrame, key: list[str]) -> list[str]:
    """Return the `content` of each open row that another file holds too, and that therefore must never be deleted."""
    open_rows = rows.filter(pl.col("content").str.ends_with(OPEN)).select(*key, "content").collect()
    both = open_rows.join(delivered.select(*key, other="content"), on=key, nulls_equal=True)
    return both.filter(pl.col("content") != pl.col("other"))["content"].to_list()
