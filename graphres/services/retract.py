"""`graphres retract`: withdraws the sightings that one events file brought."""

from pathlib import Path
from typing import Any

import polars as pl

from graphres.config import Config
from graphres.core.errors import GraphresError, NotFound, suggestion
from graphres.ledger import Draft, Ledger
from graphres.ledger.writer import amending, commit, spare_files
from graphres.model import schema
from graphres.sources import growth
from graphres.sources.deliveries import fingerprint_of

_CONTENT = pl.col("content").str.strip_suffix(growth.OPEN)


def retract(config: Config, file: Path) -> dict[str, Any]:
    """Delete the sightings that came from a file, also when it was shorter, and see that no run reads them again."""
    with amending(config) as ledger:
        tables = {name: schema.sightings(name) for name, one in ledger.manifest.sources.items() if one.kind == "links"}
        content, draft = _identify(ledger, list(tables.values()), file), Draft.of(ledger, ledger.manifest.run)
        contents, counts = growth.with_shorter_selves(_history(ledger), [content]), {}
        is_retracted = _CONTENT.is_in(contents)
        for name, table in tables.items():
            held = ledger.scan(table).filter(is_retracted).select(pl.len(), pl.col("count").sum()).collect()
            if held["len"][0]:
                counts[name] = held["count"][0]
                draft.rewrite(table, lambda rows: rows.filter(~is_retracted))
        manifest = ledger.manifest.after_retracting(contents, draft.layouts, list(counts))
        commit(ledger, manifest)
        spare_files(ledger, manifest)
    return {"file": file.name, "fingerprint": content, "sightings": sum(counts.values())}


def _history(ledger: Ledger) -> growth.History:
    """Return what is remembered of the files of all sources."""
    return {content: one for source in ledger.manifest.sources.values() for content, one in source.read.items()}


def _identify(ledger: Ledger, tables: list[schema.Table], file: Path) -> str:
    """Return the fingerprint of a file that was read: by its content or, if it is gone or changed, by its name."""
    columns = {name: schema.sightings("").columns[name] for name in ("file", "content", "read")}
    frames = (ledger.scan(table).select(*columns).unique().collect() for table in tables)
    known = pl.concat([pl.DataFrame(schema=columns), *frames]).filter(pl.col("file") != "")
    known, history = known.with_columns(_CONTENT), _history(ledger)
    current = {content for one in ledger.manifest.sources.values() if one.kind == "links" for content in one.files}
    if file.is_file() and (content := fingerprint_of(file)) in {
        *known["content"],
        *current,
        *ledger.manifest.retracted,
    }:
        return content
    if file.name in known["content"]:
        return file.name
    named = known.filter(file=file.name).sort("read")
    longest = {content: growth.longest_self(history, content) for content in named["content"]}
    named = named.with_columns(pl.col("content").replace(longest)).unique("content", maintain_order=True)
    if named.is_empty():
        raise NotFound(f'No sightings in the store came from "{file.name}".{suggestion(file.name, known["file"])}')
    if named.height > 1:
        choices = "\n".join(f"  {content}  (read as of {read:%Y-%m-%d})" for _, content, read in named.tail(20).rows())
        raise GraphresError(f'Several files were named "{file.name}". Give the fingerprint of one instead:\n{choices}')
    return str(named["content"][0])
