"""Takes erased members out of every file of the ledger: the last run's, and those that rollback keeps.

It finds them by what each table's declaration in `model.schema` says of its columns.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from graphres.config import Config, MatchesSource, RecordsSource
from graphres.core.frames import among, differing, has_end_in
from graphres.ledger import Draft, Ledger
from graphres.matching.candidates import Scorer
from graphres.model import schema
from graphres.model.graph import ENDS
from graphres.model.keys import digests
from graphres.model.manifest import Layout, Manifest, Part, State
from graphres.model.matching import Model
from graphres.model.schema import Personal, Table, stored
from graphres.normalise.address_parts import address_cells
from graphres.normalise.identifiers import normalise
from graphres.pipeline.consent import with_todays_opt_outs
from graphres.pipeline.regroup import regroup
from graphres.pipeline.vids import VidSet
from graphres.publish.blend import Blender
from graphres.sources.erased import Erased

BLANK_VID = -1  # in place of an erased vid that named a group
_ROW = "\0row"


class Purge:
    """Makes the run that follows an erasure, and cleans the kept runs with it."""

    def __init__(self, last: Ledger, erased: Erased, pids: pl.Series) -> None:
        # A compared field of someone else's record is theirs too, and stays.
        self._last, self._erased, self._pids = last, replace(erased, compared={}), pids
        self._manifest = last.manifest.next_run()
        self._draft = Draft.of(last, self._manifest.run)
        # Each run's settings, with its tables as they have been cleaned so far.
        self._runs: list[tuple[State, dict[str, Layout]]] = [(self._manifest, self._draft.layouts)]
        self._runs += [(state, dict(state.tables)) for state in self._manifest.history]
        self._mentioned = [pl.Series(dtype=pl.Binary)]  # the digests of the identifiers in the sources' rows that went
        self._raw_values = [pl.Series(dtype=pl.String)]  # and all those rows' text
        self._blanked: dict[str, list[pl.Series]] = {}  # the IDs of each source's records that stay, and lose a value

    def run(self, position: int) -> tuple[Manifest, dict[str, Any]]:
        """Return the new manifest and facts for the report. `position` is the erasure's in the journal."""
        draft = self._draft
        self._rewrite(lambda table: table.source is not None, self._without_source_rows)
        self._find_members()
        members = draft.table(schema.MEMBERS)
        unsettled = self._unsettled(members)
        kept = self._with_opt_outs_kept(members.filter(~among("vid", self._vids)))
        ranking, facts = regroup(
            self._last, draft, Blender.of(self._last), kept, self._pids, self._touched(members, kept)
        )
        self._retire_unseen_pids()
        draft.put(schema.UNSETTLED, unsettled.to_frame("vid"))
        models = {state.model: self._read_model(state.model) for state, _ in self._runs if state.model}
        features = {name: self._erased_features(name) for model in models.values() for name in model.types}
        self._rewrite(lambda table: bool(table.personal) and not table.source, self._without_members)
        cleaned = {file: new for file, model in models.items() if (new := self._scrub_model(model, features))}
        manifest = self._manifest.after_regrouping(draft.layouts, ranking)
        manifest = manifest.after_erasing(position, [tables for _, tables in self._runs[1:]], cleaned)
        return manifest, facts | {"model": manifest.model}

    def _rewrite(
        self, is_wanted: Callable[[Table], bool], clean: Callable[[State, Table, pl.DataFrame], pl.DataFrame]
    ) -> None:
        """Pass every file of the wanted tables through `clean`: once, however many runs share it."""
        done: dict[str, Part] = {}

        def cleaned(state: State, table: Table, part: Part) -> Part:
            if part.files[0] not in done:
                rows = self._draft.scan_parts([part]).collect()
                kept = clean(state, table, rows)
                done[part.files[0]] = part if kept.equals(rows) else self._draft.write_part(table, kept.lazy())
            return done[part.files[0]]

        for state, tables in self._runs:
            for table in filter(is_wanted, schema.tables_named(tables)):
                layout = tables[table.name]
                partitions = [[cleaned(state, table, part) for part in parts] for parts in layout.partitions]
                if partitions != layout.partitions:
                    # A sighting with a blanked identifier belongs in another partition, where the next run puts it.
                    tables[table.name] = Layout(partitions, partitioned_by=[])
        self._draft.forget()

    def _every_version(self, table: Table) -> list[pl.LazyFrame]:
        """Return the rows of each file that any run has of a table."""
        parts = (part for _, tables in self._runs if table.name in tables for part in tables[table.name].parts)
        return [self._draft.scan_parts([part]) for part in {part.files[0]: part for part in parts}.values()]

    def _without_source_rows(self, state: State, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        """Drop a source's rows that are of erased people, as that run's settings read them, and note what they held."""
        config, source = Config.from_manifest(state.settings), str(table.source)
        settings, rows = config.sources.get(source), rows.with_row_index(_ROW)
        if isinstance(settings, MatchesSource):
            return self._erased.pairs(settings, rows).drop(_ROW)
        if isinstance(settings, RecordsSource):
            kept = self._erased.records(config, source, settings, rows, others=rows["id"])
            blanked = differing(kept, rows, [_ROW])[0]["id"].drop_nulls()
            self._blanked.setdefault(source, []).append(blanked)
            self._raw_values += self._erased.referred_to(settings, rows)  # which were reported if they dangled
        else:
            kept = self._erased.sightings(config, state.sources[source].columns, rows)
        gone = rows.filter(~among(_ROW, kept[_ROW]))
        for mentioned, items in _identifiers_in(state, source, gone.lazy()):
            self._mentioned.append(mentioned)
            self._raw_values.append(items.str.head(200))
        self._raw_values += [column.str.head(200) for column in gone if column.dtype == pl.String]
        return kept.drop(_ROW)

    def _find_members(self) -> None:
        """Find the vids of the erased members; and of those, such as a home's address, that only their rows had."""
        orphans = pl.concat(self._mentioned).unique()
        for table in schema.tables_named(self._draft.layouts):
            if table.source and len(orphans):
                for found, _ in _identifiers_in(self._manifest, table.source, self._draft.scan(table)):
                    orphans = orphans.filter(~orphans.is_in(found.implode()))
        self._orphans = orphans
        known = pl.concat(rows.select("vid", "digest") for rows in self._every_version(schema.MEMBERS))
        members = known.drop_nulls().unique().collect()
        self._vids = members.filter(self._is_erased(members["digest"]))["vid"]
        spells = self._draft.table(schema.TENURE)
        held = spells.filter(self._erased.shares(spells["digest"]).is_not_null())["pid"]
        self._held_pids = pl.concat([self._pids, held])

    def _is_erased(self, members: pl.Series) -> pl.Series:
        """Test each of these digests."""
        return self._erased.shares(members).is_not_null() | members.is_in(self._orphans.implode())

    def _with_opt_outs_kept(self, members: pl.DataFrame) -> pl.DataFrame:
        """Keep the opt-outs of all who are not among the remaining `members`, and return those with what they inherit.

        Another person's identifier goes if only erased rows had it. Those spared from an erased entity inherit nothing.
        """
        inherited = with_todays_opt_outs(self._last, self._draft, members)["said_no"]
        return members.with_columns(said_no=pl.when(among("pid", self._pids)).then("said_no").otherwise(inherited))

    def _touched(self, members: pl.DataFrame, kept: pl.DataFrame) -> VidSet:
        """Return the members that go, inherit an opt-out or bear an erased PID, and the records that lose a value."""
        altered, gone = differing(kept.select("vid", "said_no"), members.select("vid", "said_no"), ["vid"])
        found = [altered["vid"], gone["vid"], kept.filter(among("pid", self._pids))["vid"]]
        for name, ids in self._blanked.items():
            found.append(kept.filter(among("id", pl.concat(ids)), source=name)["vid"])
        return VidSet(pl.concat(found))

    def _unsettled(self, members: pl.DataFrame) -> pl.Series:
        """Return the members that the next run must look at again. BLANK_VID is among them, as some record has gone."""
        is_gone = among("vid", self._vids)
        gone = members.filter(is_gone)
        near = members.filter(pl.any_horizontal(among(name, gone[name].drop_nulls()) for name in schema.GROUP_COLUMNS))
        found = [self._draft.table(schema.UNSETTLED)["vid"], near["vid"], pl.Series([BLANK_VID])]
        for edges in (schema.LINKS, schema.MATCHES, schema.RULES):
            found += self._draft.scan(edges).filter(has_end_in(self._vids)).select(ENDS).collect().get_columns()
        for name, model in self._last.model().types.items():
            features = self._draft.table(schema.features(name))
            scorer = Scorer(model, features.filter(~is_gone), set())
            found.append(scorer.uncapped_by_losing(features.filter(is_gone)))
        vids = pl.concat(found).unique()
        return vids.filter(~vids.is_in(self._vids.implode()))

    def _retire_unseen_pids(self) -> None:
        """Record as retired the erased PIDs that FastPath gave, and that no run has seen."""
        issued = self._draft.scan(schema.PIDS).filter(among("pid", self._pids)).collect()["pid"]
        unseen = self._pids.to_frame("pid").filter(~among("pid", issued))
        unseen = unseen.with_columns(level=pl.lit("entity"), born=self._draft.run, status=pl.lit("retired"))
        self._draft.patch(schema.PIDS, unseen.with_columns(into=None, anchored=True, leader=None))

    def _without_members(self, _: State, table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        """Drop or blank whatever a table's personal columns hold of the erased members."""
        erased = {
            Personal.MEMBER: self._vids,
            Personal.PID: self._pids,
            Personal.ANY_HOLDER: self._held_pids,
            Personal.RAW_VALUE: pl.concat(self._raw_values).drop_nulls(),
        }
        for column, kind in table.personal.items():
            if kind is Personal.GROUP:
                blanked = pl.when(among(column, self._vids)).then(BLANK_VID).otherwise(column)
                rows = rows.with_columns(blanked.alias(column))
            elif kind is Personal.DIGEST:
                rows = rows.filter(~self._is_erased(rows[column]))
            elif kind is not Personal.DETAIL:
                rows = rows.filter(~among(column, erased[kind]))
        return rows

    def _read_model(self, file: str) -> Model:
        return Model.model_validate_json((self._draft.path / file).read_bytes())

    def _erased_features(self, type_name: str) -> pl.DataFrame:
        """Return the features that the erased records of a type have had, in any kept run."""
        versions = (rows.filter(among("vid", self._vids)) for rows in self._every_version(schema.features(type_name)))
        return pl.concat([pl.LazyFrame(), *versions], how="diagonal").collect()

    def _scrub_model(self, model: Model, erased: dict[str, pl.DataFrame]) -> str | None:
        """Drop the common values of a model that only erased records had, which changes no score.

        Return the file of the cleaned model, or None if it had no such value.
        """
        before = model.model_copy(deep=True)
        for name, type_model in model.types.items():
            gone, left = erased[name], self._draft.table(schema.features(name))
            for field in (field for field in type_model.fields if field.column in gone):
                theirs = gone[field.column]
                others = left.get_column(field.column, default=theirs.clear())
                by_value: list[dict[str, Any]] = [
                    field.frequencies,
                    field.placeholders,
                    field.of_one_entity,
                    field.equivalents,
                ]
                counted = [(values, False) for values in by_value]
                for listed, is_text in [*counted, (field.features, True)]:
                    pieces = _text_features if is_text else pl.Series.unique
                    if common := listed and set(pieces(theirs)) & listed.keys():
                        holders = others if is_text else others.filter(others.is_in(common))
                        for value in common - set(pieces(holders)):
                            del listed[value]
                lost = set(theirs.unique()) - set(others.unique()) if field.equivalents else set()
                field.equivalents = {own: usual for own, usual in field.equivalents.items() if usual not in lost}
        return self._draft.write_model(model) if model != before else None


def _identifiers_in(state: State, source: str, rows: pl.LazyFrame) -> Iterator[tuple[pl.Series, pl.Series]]:
    """Yield, for each column of a source's rows, the digests of its identifiers and all its items as written."""
    config, present = Config.from_manifest(state.settings), rows.collect_schema()
    settings = config.sources.get(source)
    columns = settings.identifiers if isinstance(settings, RecordsSource) else state.sources[source].columns
    named = [(column, kind) for column, kind in columns.items() if kind and stored(column) in present]
    cells = ((rows.select(pl.col(stored(column)).unique()).collect().to_series(), kind) for column, kind in named)
    for raw, kind in chain(cells, address_cells(config, columns, rows)):
        found = normalise(raw, kind, config.normalising_only(kind), config.region)
        yield digests(kind, found["value"].drop_nulls()), found["raw"]


def _text_features(texts: pl.Series) -> pl.Series:
    """Return the words and trigrams of these texts, as a model lists them."""
    from graphres.matching.text import Spelling

    return Spelling.of(texts).features
