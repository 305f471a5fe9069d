"""A `links` source: sightings, which accumulate from run to run.

The ledger keeps one row for each distinct set of raw values and time, with a count. A file adds to that count
only what it holds beyond it, so a file that is delivered twice, renamed or overwritten changes nothing twice.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from graphres.config import Config, LinksSource
from graphres.graph.model import TIME
from graphres.read.rows import Remarks, Rows, identifier_rows, read_times, stored, stored_column
from graphres.read.table import read_table

_SEEN = pl.coalesce("time", "read")
_TIMES = ["time", "raw_time"]


@dataclass(frozen=True)
class Sightings:
    frame: pl.DataFrame  # as in the ledger: our columns, then a `stored` column for each of `columns`
    columns: dict[str, str]  # every column ever read, with its identifier type (empty for consent)
    timed: bool
    files: list[str]  # fingerprints of the files that were there last, which need not be read again


def accumulate(
    config: Config, name: str, source: LinksSource, paths: list[Path], before: Sightings, as_of: datetime
) -> Sightings:
    """Add what the files hold that is new, and delete what is older than the source's retention."""
    columns = ({source.consent: ""} if source.consent else {}) | source.identifiers
    before = _follow_renames(before, columns)
    fingerprints = {_fingerprint(path, source): path for path in paths}
    unread = {fingerprint: path for fingerprint, path in fingerprints.items() if fingerprint not in before.files}
    key = [*map(stored, columns), *(_TIMES if source.time else [])]
    frame = pl.concat([before.frame, _empty(columns)], how="diagonal")
    if delivered := _read_files(config, name, source, unread, before):
        incoming = pl.concat(delivered, how="diagonal").sort("count", "file", descending=[True, False])
        incoming = incoming.unique(key, keep="first")
        known = [column for column in key if (before.timed if column in _TIMES else column[1:] in before.columns)]
        if known and known != key:
            frame = _without_superseded(frame, incoming, known)
        held = frame.group_by(key).agg(held=pl.col("count").sum())
        new = incoming.join(held, on=key, how="left", nulls_equal=True)
        new = new.with_columns(count=pl.col("count") - pl.col("held").fill_null(0), read=pl.lit(as_of, TIME))
        frame = pl.concat([frame, new.filter(pl.col("count") > 0).drop("held")], how="diagonal")
    if source.retention:
        frame = frame.filter(_SEEN.ge(as_of - source.retention))
    return Sightings(frame, before.columns | columns, bool(source.time), sorted(fingerprints))


def sighting_rows(
    config: Config, name: str, source: LinksSource, sightings: pl.DataFrame, as_of: datetime, remarks: Remarks
) -> Rows:
    """The identifiers of each sighting, but for those whose type's ttl has run out."""
    bad = sightings.select("count", value="raw_time", reason=pl.lit("not a time")).drop_nulls()
    remarks.reject(name, source.time or "time", bad)
    columns = []
    for column, type_name in source.identifiers.items():
        ttl = config.types[type_name].ttl
        columns.append(pl.when(_SEEN.ge(as_of - ttl)).then(stored_column(column)) if ttl else stored_column(column))
    return identifier_rows(config, name, sightings.select(*columns, "count", time=_SEEN), source.identifiers, remarks)


def _fingerprint(path: Path, source: LinksSource) -> str:
    """Of a file's content, then a dash, then of the settings under which it is read."""
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256")
    settings = hashlib.sha256(source.model_dump_json(exclude={"path"}).encode())
    return f"{content.hexdigest()[:32]}-{settings.hexdigest()[:8]}"


def _read_files(
    config: Config, name: str, source: LinksSource, unread: dict[str, Path], before: Sightings
) -> list[pl.DataFrame]:
    """Each file's distinct rows, with their counts.

    Older files may lack a column that the source has gained, but a new file must have all that it had.
    """
    keys = ({source.consent: "consent"} if source.consent else {}) | dict.fromkeys(source.identifiers, "identifiers")
    unseen = set(keys) - set(before.columns)
    old_content = {fingerprint.partition("-")[0] for fingerprint in before.files}
    frames, last = [], None
    for fingerprint, path in unread.items():
        table = read_table(path, [*keys, *filter(None, [source.time])])
        if not table.columns:
            continue
        last, is_old = table, fingerprint.partition("-")[0] in old_content
        values = {}
        for column, key in keys.items():
            if table.find(column) or (table.has_header and column in before.columns and not is_old):
                values[stored(column)] = table.frame[table.column(column, config.place(name, key))]
                unseen.discard(column)
        if not values and table.has_header:
            table.column(next(iter(source.identifiers)), config.place(name, "identifiers"))
        frame = pl.concat([table.frame.select(**values), _empty(keys)], how="diagonal")
        if source.time and values:
            raw = table.frame[table.column(source.time, config.place(name, "time"))]
            frame = frame.with_columns(time=read_times(table, raw.name, source.date_order, config.place(name, "time")))
            frame = frame.with_columns(raw_time=pl.when(pl.col("time").is_null()).then(pl.lit(raw)))
        if values:
            counts = frame.group_by(pl.all()).agg(count=pl.len().cast(pl.Int64))
            frames.append(counts.with_columns(file=pl.lit(path.name)))
    if last and unseen:
        last.column(min(unseen), config.place(name, keys[min(unseen)]))
    return frames


def _empty(columns: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(map(stored, columns), pl.String))


def _follow_renames(before: Sightings, columns: dict[str, str]) -> Sightings:
    """A column that gives way to a new one of its type is that column under a new name."""
    renames: dict[str, str] = {}
    for new, type_name in columns.items():
        gone = (old for old, was in before.columns.items() if was == type_name and old not in {*columns, *renames})
        if new not in before.columns and (old := next(gone, None)):
            renames[old] = new
    frame = before.frame.rename({stored(old): stored(new) for old, new in renames.items()})
    return Sightings(
        frame, {renames.get(old, old): was for old, was in before.columns.items()}, before.timed, before.files
    )


def _without_superseded(kept: pl.DataFrame, incoming: pl.DataFrame, known: list[str]) -> pl.DataFrame:
    """When a source gains a column, its files are read again: drop the rows that they now tell in full."""
    told = incoming.group_by(known).agg(told=pl.col("count").sum())
    both = kept.join(told, on=known, how="left", nulls_equal=True)
    return both.filter(pl.col("count").sum().over(known) > pl.col("told").fill_null(0)).drop("told")
