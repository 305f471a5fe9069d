"""normalise, train and score: keeps each entity type's model, features and scores up to date."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_args

import polars as pl

from graphres.config import Config
from graphres.core.frames import among, differing
from graphres.executors import Dataset
from graphres.matching.drift import drift, drift_sample
from graphres.matching.features import build_features
from graphres.matching.kinds import NAME_KINDS
from graphres.matching.related import SHARING
from graphres.matching.self_check import quality_of
from graphres.model import schema
from graphres.model.graph import MATCHES
from graphres.model.manifest import fingerprint
from graphres.model.matching import METHOD, MatchField, Model, TypeModel
from graphres.model.terms import PartKind
from graphres.pipeline.members import Members
from graphres.pipeline.rejected import send_rejected
from graphres.pipeline.scoring import Comparison, FeatureChange, RecordType, score_pairs
from graphres.pipeline.task import Run, Task
from graphres.pipeline.training import align_fields, relearn_classifier, train_model
from graphres.pipeline.vids import EVERYONE, VidSet
from graphres.sources.rows import Remarks


class Matched(NamedTuple):
    """What fuzzy matching found, for all the types."""

    model: Model
    scores: Dataset  # (src, dst, score) by src, for and against
    sharing: Dataset  # (identifier, src, dst) by src: the records that share an identifier
    comparisons: dict[str, Comparison]  # by type: what it takes to score further pairs
    rejected: Dataset
    notices: list[str]
    facts: dict[str, Any]  # for the run's report


def match_records(run: Run, members: Members, labels: pl.DataFrame) -> Matched:
    """Normalise and score the records that have changed. A type's model is trained first, unless it is frozen."""
    last, model, comparisons = run.last.model(), Model(), dict[str, Comparison]()
    scores, sharing = Dataset(pl.DataFrame(schema=MATCHES)), Dataset(pl.DataFrame(schema=SHARING))
    rejected, notices, compared, seconds, skipped = members.rejected, list[str](), 0, 0.0, list[Any]()
    for name, sources in run.config.matched.items():
        sizes = {source: members.counts[source] for source in sources}
        rows, settings = sum(sizes.values()), model_settings(run.config, sources)
        records = {source: run.draft.scan(schema.records(source)) for source in sources}
        frozen = None if run.options.retrain else _still_frozen(last.types.get(name), settings)
        afresh = run.options.full or not frozen or members.vids_moved
        with run.progress.step("normalise"):
            if not (fields := frozen.fields if frozen else align_fields(run, sizes)):
                continue
            if not afresh:
                run.preload(run.draft, schema.features(name))
            change, sample, faults = run.each(_normalise, name, fields, members.rows, rows, afresh=afresh)
        if frozen:
            notices += drift(name, frozen, sample, rows, records)
        else:
            with run.progress.step("train"):
                frozen = train_model(run, name, fields, settings)
                frozen.columns = {source: sorted(table.collect_schema()) for source, table in records.items()}
                if name in last.types and last.types[name].classifier:
                    frozen.classifier = relearn_classifier(run, name, frozen, labels)
        model.types[name] = frozen
        if run.last.manifest.scored_with != run.last.manifest.model:  # `graphres train` has changed it
            change = change._replace(edited=EVERYONE)
        with run.progress.step("score"):
            kind = RecordType(name, frozen, rows, run.config.duplicate_free_of(name))
            scored = score_pairs(run, kind, change, members.links)
        comparisons[name] = scored.comparison
        scores, sharing, rejected = scores + scored.scores, sharing + scored.sharing, rejected + faults
        compared, seconds, skipped = compared + scored.compared, seconds + scored.seconds, skipped + scored.skipped
    for name in last.types.keys() - model.types.keys():
        for table in (schema.features, schema.faults, schema.scores, schema.weak_scores):
            run.draft.drop(table(name))
    facts = {"compared": compared, "comparing_seconds": round(seconds, 3), "skipped_blocks": skipped}
    facts |= {"quality": quality_of(model), "fields": _described_fields(model)}
    return Matched(model, scores, sharing, comparisons, rejected, notices, facts)


def _described_fields(model: Model) -> list[dict[str, Any]]:
    """Return, for the run's report, each compared column with its kind and the field that it feeds."""
    described = {}
    fields = (field for one in model.types.values() for field in one.fields if field.kind != "row")
    for field in sorted(fields, key=lambda field: field.kind != "code"):  # a title's own field outranks its code's
        for column in field.columns:
            name = "name" if field.kind in NAME_KINDS else field.name
            kind = column.kind if column.kind in (*get_args(PartKind), *NAME_KINDS) else field.kind
            described[column.source, column.name] = {"kind": kind, "field": name}
    return [{"source": source, "column": column, **rest} for (source, column), rest in described.items()]


def model_settings(config: Config, sources: list[str]) -> str:
    """Return a fingerprint of the settings that these sources' model depends on. If it changes, so must the model."""
    used = {"fields", "identifiers", "duplicate_free", "date_order", "time", "consent", "references"}
    own = {
        name: one.model_dump(exclude={"blend"}, exclude_none=True)
        for name, one in config.fields.items()
        if one.model_fields_set - {"blend"}
    }
    of_sources = {name: config.sources[name].model_dump(include=used) for name in sources}
    return fingerprint([of_sources, config.kinds, config.region, own, config.words.model_dump(), METHOD])


def _still_frozen(model: TypeModel | None, settings: str) -> TypeModel | None:
    """Return the last run's model, unless it had too few rows to learn from or was made for other settings."""
    return model if model and (model.trained or model.classifier) and model.settings == settings else None


def _normalise(
    task: Task, type_name: str, fields: list[MatchField], members: Dataset, rows: int, *, afresh: bool
) -> tuple[FeatureChange, pl.DataFrame, Dataset]:
    """Write the features of the records that changed in this run or, if `afresh`, of all.

    Return that change, a sample of all the features in which to look for drift, and the values that are not valid.
    """
    features, faults = schema.features(type_name), schema.faults(type_name)
    vids = task.scan(members).select("source", "id", "vid")
    arrived, invalid = build_features(fields, _changed_records(task, type_name, vids, afresh=afresh))
    if afresh:
        task.tables.put(features, arrived := arrived.sort("vid"))  # in this order, scoring reads neighbouring rows
        task.tables.hold(features, arrived)
        change = FeatureChange(EVERYONE, task.keep(arrived.clear()), task.keep(arrived.clear()), 0)
    else:
        gone = task.tables.scan(features).select("vid").join(vids, on="vid", how="anti").collect()["vid"]
        is_replaced = among("vid", pl.concat([arrived["vid"], gone]))
        invalid = pl.concat([task.tables.scan(faults).filter(~is_replaced).collect(), invalid])
        were = task.tables.scan(features).filter(is_replaced).collect()
        arrived, left = differing(arrived, were, ["vid"])  # an edit may leave all that is compared as it was
        left = pl.concat([left, were.filter(among("vid", arrived["vid"]))])
        task.tables.patch(features, arrived, left)
        edited: VidSet = task.vid_set(arrived["vid"], left["vid"])
        change = FeatureChange(edited, task.keep(arrived), task.keep(left), arrived.height - left.height)
    task.tables.put(faults, invalid)
    (remarks := Remarks()).reject_all(invalid.with_columns(count=1))
    return change, drift_sample(task.tables.scan(features), rows), send_rejected(task, remarks, precedence=2)


def _changed_records(task: Task, type_name: str, vids: pl.LazyFrame, *, afresh: bool) -> Mapping[str, pl.DataFrame]:
    """Return each of a type's sources' rows that changed in this run, or else all its rows, with their `vid`."""
    found = {}
    for name in task.config.matched[type_name]:
        rows = task.tables.scan(schema.records(name))
        rows = rows if afresh else rows.filter(run=task.tables.run)
        found[name] = rows.join(vids.filter(source=name).drop("source"), on="id").collect()
    return found
