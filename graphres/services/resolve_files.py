"""`graphres resolve`: a whole run on some files, with no configuration and nothing left behind."""

import hashlib
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, get_args

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.config.values import check_threshold, folded
from graphres.core.errors import GraphresError, suggestion
from graphres.core.progress import Progress
from graphres.model.terms import ColumnKind
from graphres.pipeline.options import Options
from graphres.pipeline.run import run
from graphres.sources.delimited import LINE
from graphres.sources.deliveries import Delivery, is_temporary
from graphres.sources.table import FileTable, read_table, stem

_ID_COLUMN = "graphres row"  # added to files that have no ID of their own


def resolve(
    paths: Sequence[Path],
    id_column: str | None,
    duplicate_free: bool,
    region: str,
    progress: Progress,
    threshold: float = 0.5,
    kinds: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Resolve some files in a temporary project. Return all their rows in order, and the run's report.

    Each row gains a first column `source` and the last columns `confidence` and `pid`. `kinds` says what some columns
    hold, in place of what would be inferred, and `encoding` is that of any file which is not in Unicode.
    """
    try:
        check_threshold(threshold)
    except ValueError as error:
        raise GraphresError(f"A threshold of {threshold} is not valid: {error}.") from None
    paths = _data_files(paths)
    files = [Delivery.on_disk(path, {}) for path in paths]
    with tempfile.TemporaryDirectory(prefix="graphres-") as name, ExitStack() as stack:
        for file in files:
            stack.enter_context(file.unchanged())
        tables = read_inputs(paths, [id_column] if id_column else [], encoding)
        given_kinds = _kinds_by_column(tables, kinds or {})
        folder, sources, ids = Path(name), {}, {}
        for source, table in tables.items():
            if id_column:
                path, ids[source] = table.path.resolve(), table.frame[table.column(id_column, "--id")]
            else:
                path, ids[source] = folder / f"{len(ids)}.parquet", _content_ids(table).alias(_ID_COLUMN)
                table.frame.drop(LINE).with_columns(ids[source]).write_parquet(path)
            # The type is not "person", because that would have households worked out too.
            sources[source] = RecordsSource(
                kind="records",
                path=str(path),
                id=id_column or _ID_COLUMN,
                type="record",
                duplicate_free=duplicate_free,
                encoding=encoding,
            )
        config = Config.model_construct(
            file=folder / "resolve", sources=dict(sources), region=region, threshold=threshold, kinds=given_kinds
        )
        report = run(config, Options(secret=_secret_from_files(paths)), progress)
        members = pl.read_parquet(folder / "out" / "members.parquet")
        entities = pl.read_parquet(folder / "out" / "entities.parquet", columns=["pid", "confidence"])
    notices = [notice for table in tables.values() for notice in table.notices]
    compared = {(row["source"], row["column"]) for row in report["fields"]}
    for source, table in tables.items():
        left_out = (name for name in table.columns if (source, name) not in compared and name != ids[source].name)
        report["fields"] += [{"source": source, "column": name, "kind": "ignore", "field": None} for name in left_out]
    return _rows_with_pids(tables, ids, members.join(entities, on="pid")), report | {"notices": notices}


def read_inputs(paths: Sequence[Path], wanted: Sequence[str] = (), encoding: str | None = None) -> dict[str, FileTable]:
    """Read each file, and return the tables by distinct source names made from the files' names."""
    tables: dict[str, FileTable] = {}
    for path in _data_files(paths):
        name = re.sub(r"[^\w .-]+|^[ .-]+", "_", stem(path))[:90] or "_"
        while name in tables:
            name += "_2"
        tables[name] = read_table(path, wanted, encoding=encoding)
        if not tables[name].columns:
            raise GraphresError(f"{path} is empty. It needs at least a row of column names.")
    return tables


def _data_files(paths: Sequence[Path]) -> list[Path]:
    """Return the paths without the locks and temporary files that a shell's pattern may have matched beside them."""
    for path in paths:
        if not path.is_file():
            raise GraphresError(f"There is no file {path}. Check its name.")
    return [path for path in paths if not is_temporary(path.name)] or list(paths)


def _kinds_by_column(tables: dict[str, FileTable], kinds: Mapping[str, str]) -> dict[str, str]:
    """Return the kinds by each file's own spelling of the columns. Refuse a column or a kind that does not exist."""
    found, known = dict[str, str](), get_args(ColumnKind)
    for name, given in kinds.items():
        kind = next((kind for kind in known if folded(kind) == folded(given.replace("iz", "is"))), None)
        if kind is None:
            raise GraphresError(f'"{given}" is not a kind.{suggestion(given, known)} They are: {", ".join(known)}.')
        spellings = [column for table in tables.values() if (column := table.find(name))]
        found |= dict.fromkeys(spellings or [next(iter(tables.values())).column(name, "--field")], kind)
    return found


def _content_ids(table: FileTable) -> pl.Series:
    """Return an ID for each row: its rank by content, so that the order of the rows does not matter."""
    text = pl.concat_str(pl.exclude(LINE).fill_null(""), separator="\0")
    return table.frame.select(text.rank("ordinal").cast(pl.String)).to_series()


def _secret_from_files(paths: Sequence[Path]) -> bytes:
    """Return a secret made of the files' hashes: the same files give the same PIDs, which mean nothing without them."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return b"".join(sorted(digests))


def _rows_with_pids(tables: dict[str, FileTable], ids: dict[str, pl.Series], members: pl.DataFrame) -> pl.DataFrame:
    """Stack the tables' rows, with `source` as the first column and `confidence` and `pid` as the last.

    Columns whose names differ only in case or spacing become one. If the files have a column named like one of those
    three, ours gets the prefix `graphres_`.
    """
    spelling: dict[str, str] = {}
    frames = []
    for table in tables.values():
        usual = {name: spelling.setdefault(folded(name), name) for name in table.columns}
        frames.append(table.frame.drop(LINE).rename(usual if len(set(usual.values())) == len(usual) else {}))
    taken = {name.casefold() for frame in frames for name in frame.columns}
    names = {}
    for ours in ("source", "confidence", "pid"):
        names[ours] = ours
        while names[ours] in taken:
            names[ours] = f"graphres_{names[ours]}"
    for at, (source, table) in enumerate(tables.items()):
        keys = ids[source].to_frame("id")
        found = keys.join(members.filter(source=source), on="id", how="left", maintain_order="left")
        found = found.with_columns(source=pl.lit(stem(table.path)))
        frames[at] = frames[at].with_columns(found[ours].alias(name) for ours, name in names.items())
    rows = pl.concat(frames, how="diagonal")
    return pl.DataFrame(
        [rows[names["source"]], *rows.drop(*names.values()), rows[names["confidence"]], rows[names["pid"]]]
    )
