"""Finds the source, the file or the setting that is behind most of a run's changes to entities."""

from collections.abc import Iterator

import polars as pl

from graphres.config import LinksSource, MatchesSource, RecordsSource
from graphres.core.errors import counted
from graphres.core.frames import among, differing
from graphres.model import schema
from graphres.model.schema import stored, stored_column
from graphres.pipeline.guard.excuses import FURTHEST_AS_OF
from graphres.pipeline.inputs import Inputs
from graphres.pipeline.task import Run
from graphres.sources.consent import answer_in
from graphres.sources.rows import Remarks, identifier_rows


def find_causes(run: Run, inputs: Inputs, pids: pl.Series, *, is_retrained: bool) -> list[str]:
    """Return sentences on why the entities that had these PIDs would change."""
    causes, settings, former = [], run.config.to_manifest(), run.last.config().to_manifest()
    members = run.before.scan(schema.MEMBERS).drop_nulls("pid").select("source", "id", "pid").collect()
    suspects = [
        (found.filter(found.is_in(pids.implode())).n_unique(), what) for what, found in _suspects(run, inputs, members)
    ]
    count, what = max(suspects, default=(0, ""))
    if count:
        entities = counted(pids.n_unique(), "entity", "entities")
        causes.append(f"The likeliest cause is {what}, whose changes touch {count:,} of those {entities}.")
    if keys := _changed_keys(settings, former):
        causes.append(f"These settings have changed in {run.config.file.name}: {', '.join(keys)}.")
    if (moved := (run.as_of - run.last_as_of).days) > FURTHEST_AS_OF.days or moved < 0:
        causes.append(f"The as-of date has moved from {run.last_as_of:%Y-%m-%d} to {run.as_of:%Y-%m-%d}.")
    return causes + ["The matching model has been trained again."] * is_retrained


def _changed_keys(now: object, before: object, path: str = "") -> list[str]:
    """Return the keys in which two versions of the settings differ."""
    if not isinstance(now, dict) or not isinstance(before, dict):
        return [path] if now != before else []
    inner = (_changed_keys(now.get(key), before.get(key), f"{path}.{key}" if path else key) for key in now | before)
    return [key for keys in inner for key in keys]


def _suspects(run: Run, inputs: Inputs, members: pl.DataFrame) -> Iterator[tuple[str, pl.Series]]:
    """Yield each snapshot and each new file of sightings, with the PIDs of the entities that its changes touch."""
    for name, source in run.config.sources.items():
        where, last = f'source "{name}" ({source.path})', inputs.last_state(run.last, name)
        if isinstance(source, RecordsSource):
            before, now = (tables.scan(schema.records(name)) for tables in (run.before, run.draft))
            edited = now.filter(run=run.draft.run).collect()
            gone = before.select("id").join(now.select("id"), on="id", how="anti").collect()
            own = members.filter(
                among("id", pl.concat([edited["id"], gone["id"]])), source=inputs.last_names.get(name, name)
            )
            yield where, pl.concat([own["pid"], _bridged(run, source.identifiers, edited, members)])
        elif isinstance(source, LinksSource):
            new = [file.content for file in inputs.files[name] if not last or file.content not in last.files]
            rows = run.draft.scan(schema.sightings(name)).filter(pl.col("content").is_in(new)).collect()
            for (file,), brought in rows.group_by("file"):
                touched = [_bridged(run, source.identifiers, brought, members)]
                if source.consent and stored(source.consent.column) in brought:
                    agreeing = brought.filter(answer_in(stored_column(source.consent.column), source.consent))
                    touched.append(_named(run, source.identifiers, agreeing, members)["pid"])
                yield f'the file {file} of source "{name}"', pl.concat(touched)
        else:
            yield where, _paired(run, name, source, members)


def _bridged(run: Run, identifiers: dict[str, str], rows: pl.DataFrame, members: pl.DataFrame) -> pl.Series:
    """Return the PIDs of the entities that share one of these rows with another entity."""
    return _named(run, identifiers, rows, members).filter(pl.col("pid").n_unique().over("row") > 1)["pid"]


def _named(run: Run, identifiers: dict[str, str], rows: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """Return (row, pid) for the entities that have the identifiers in each distinct one of these rows."""
    columns = {column: kind for column, kind in identifiers.items() if stored(column) in rows}
    if not columns:
        return members.select("pid").with_row_index("row").clear()
    frame = rows.select(map(stored, columns)).unique().with_row_index("row").with_columns(count=1)
    found = identifier_rows(run.config, "", frame, columns, Remarks())
    named = pl.concat(found.frame.select("row", source=pl.lit(kind), id=cell) for cell, kind in found.sources.items())
    return named.join(members, on=["source", "id"]).select("row", "pid")


def _paired(run: Run, name: str, source: MatchesSource, members: pl.DataFrame) -> pl.Series:
    """Return the PIDs of the records in the scored pairs that have come, gone or changed."""
    table = schema.pairs(name)
    pairs = pl.concat(differing(run.draft.scan(table).collect(), run.before.scan(table).collect(), table.key))
    return pl.concat(members.filter(among("id", pairs[side]), source=of)["pid"] for side, of in source.sides.items())
