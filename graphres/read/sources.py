"""Reads every source of a project, against what the ledger holds, into the graph that should exist."""

import glob
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import polars as pl

from graphres.config import Config, LinksSource, MatchesSource, RecordsSource, Source
from graphres.errors import GraphresError, suggestion
from graphres.frames import has_end_in
from graphres.graph.model import ENDS, MATCHES
from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.ledger.manifest import SourceState
from graphres.matching.model import Model
from graphres.read import guard
from graphres.read.pairs import read_pairs
from graphres.read.records import RECORDS, read_records, record_rows, with_change_run
from graphres.read.rows import Remarks, Rows
from graphres.read.sightings import Sightings, accumulate, sighting_rows
from graphres.read.table import find_files, folded


@dataclass
class Reading:
    """Stages each source's new content in `draft` as it goes."""

    config: Config
    draft: Draft
    as_of: datetime
    allow_deletes: bool
    remarks: Remarks = field(default_factory=Remarks)

    def rows(self) -> list[Rows]:
        """The records and sightings."""
        self._drop_removed_sources()
        tables = [self._records(name, source) for name, source in self.config.of_kind(RecordsSource).items()]
        return tables + [self._sightings(name, source) for name, source in self.config.of_kind(LinksSource).items()]

    def pairs(self, members: pl.DataFrame) -> pl.DataFrame:
        """The pairs that were scored elsewhere."""
        pairs = [self._pairs(name, source, members) for name, source in self.config.of_kind(MatchesSource).items()]
        return pl.concat([pl.DataFrame(schema=MATCHES), *pairs])

    def share_field_names(self, model: Model) -> None:
        """Blend the columns that the model has lined up, one from each source, under the first source's name."""
        states = self.draft.manifest.sources
        for matched in (matched for type_model in model.types.values() for matched in type_model.fields):
            alike = {column.source: column.name for column in matched.columns if column.kind == matched.kind}
            if len(alike) == sum(column.kind == matched.kind for column in matched.columns):
                columns = [(name, alike[name]) for name in states if alike.get(name) in states[name].fields]
                for name, column in columns[1:]:
                    if self.config.of_kind(RecordsSource)[name].fields is None:
                        states[name].fields[column] = states[columns[0][0]].fields[columns[0][1]]

    def _records(self, name: str, source: RecordsSource) -> Rows:
        paths = self._files(name, source)
        table = schema.records(name)
        previous = self.draft.base.table(table)
        records = read_records(self.config, name, source, paths, self.remarks)
        missing = previous.join(records, on="id", how="anti").height
        if guard.too_many_records_gone(missing, previous.height) and not self.allow_deletes:
            raise guard.refusal(name, missing, previous.height, "record", self._cause(source, paths, records.height))
        records = with_change_run(records, previous, self.draft.manifest.run)
        self.draft.put(table, records)
        columns = [column[1:] for column in records.columns if column not in (*RECORDS, "run")]
        self._state(name, source).fields = {
            column: self._field((source.fields or {}).get(column, column)) for column in columns
        }
        return record_rows(self.config, name, source, records, self.remarks)

    def _field(self, name: str) -> str:
        """An earlier source's spelling of a field's name, so that "Email" and "email" blend together."""
        spellings = (field for state in self.draft.manifest.sources.values() for field in state.fields.values())
        return next((field for field in spellings if folded(field) == folded(name)), name)

    def _sightings(self, name: str, source: LinksSource) -> Rows:
        table = schema.sightings(name)
        was = self._previous(name, source) or SourceState(kind=source.kind, path=source.path)
        before = Sightings(self.draft.base.table(table), was.columns, was.timed, was.files)
        now = accumulate(self.config, name, source, self._files(name, source), before, self.as_of)
        self.draft.put(table, now.frame)
        state = self._state(name, source)
        state.columns, state.timed, state.files = now.columns, now.timed, now.files
        return sighting_rows(self.config, name, source, now.frame, self.as_of, self.remarks)

    def _pairs(self, name: str, source: MatchesSource, members: pl.DataFrame) -> pl.DataFrame:
        paths = self._files(name, source)
        pairs = read_pairs(self.config, name, source, paths, members, self.remarks)
        previous = self.draft.base.table(schema.pairs(name))
        departed = self.draft.base.table(schema.MEMBERS).join(members, on="vid", how="anti")["vid"]
        missing = previous.join(pairs, on=ENDS, how="anti").filter(~has_end_in(departed)).height
        if guard.too_many_pairs_gone(missing, previous.height) and not self.allow_deletes:
            raise guard.refusal(name, missing, previous.height, "pair", self._cause(source, paths, pairs.height))
        self.draft.put(schema.pairs(name), pairs)
        self._state(name, source)
        return pairs

    def _drop_removed_sources(self) -> None:
        tables = {"records": schema.records, "links": schema.sightings, "matches": schema.pairs}
        for name, state in self.draft.base.manifest.sources.items():
            if name in self.config.sources and self.config.sources[name].kind == state.kind:
                continue
            table = tables[state.kind](name)
            rows = self.draft.base.table(table).height
            too_many = guard.too_many_pairs_gone if state.kind == "matches" else guard.too_many_records_gone
            if too_many(rows, rows) and not self.allow_deletes:
                noun = {"records": "record", "links": "sighting", "matches": "pair"}[state.kind]
                raise guard.refusal(name, rows, rows, noun, f"it is no longer in {self.config.file}")
            self.draft.drop(table)

    def _files(self, name: str, source: Source) -> list[Path]:
        """A path that has worked may have nothing today. One that never has is taken for a mistake."""
        paths = find_files(self.config.file.parent, source.path)
        output = self.config.locate(self.config.output).resolve()
        for path in paths:
            if path.resolve().parent == output and path.name in schema.OUTPUT_FILES:
                raise GraphresError(f"{path} is both a source and an output. Set output to another folder.")
        if paths:
            return paths
        previous = self._previous(name, source)
        wanted = self.config.locate(source.path)
        beside = [path.name for path in wanted.parent.iterdir()] if wanted.parent.is_dir() else None
        awaited = source.kind == "links" and glob.has_magic(wanted.name) and beside == []
        if not awaited and (previous is None or (previous.path != source.path and not self.allow_deletes)):
            raise GraphresError(
                f"No file matches {wanted} (named in {self.config.place(name, 'path')}). Correct the path, which is "
                f"relative to {self.config.file.name}.{suggestion(wanted.name, beside or [])}"
            )
        self.remarks.notices.append(f'No file matches {wanted}, so source "{name}" brought nothing.')
        return []

    def _cause(self, source: Source, paths: list[Path], rows: int) -> str:
        where = self.config.locate(source.path)
        return f"they are not among the {rows:,} in {where}" if paths else f"no file matches {where}"

    def _previous(self, name: str, source: Source) -> SourceState | None:
        state = self.draft.base.manifest.sources.get(name)
        return state if state and state.kind == source.kind else None

    def _state(self, name: str, source: Source) -> SourceState:
        return self.draft.manifest.sources.setdefault(name, SourceState(kind=source.kind, path=source.path))
