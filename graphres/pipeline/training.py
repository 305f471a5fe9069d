"""Makes a type's model from samples and counts, which are the same however the records are partitioned."""

from functools import partial
from itertools import accumulate

import polars as pl

from graphres.core.frames import among, in_parallel
from graphres.executors import Dataset, Partition, RowsOf, in_ranges
from graphres.ledger import Tables
from graphres.matching import train
from graphres.matching.align import align_samples, sample_of
from graphres.matching.candidates import Scorer
from graphres.matching.fit import best_classifier
from graphres.matching.frequencies import Tally, value_counts
from graphres.matching.pool import Pool
from graphres.model import schema
from graphres.model.matching import Classifier, MatchField, TypeModel
from graphres.pipeline.task import Run, Task

MARGIN = 1.2  # vids are spread evenly, so the sample is among this many times its share of their range


def align_fields(run: Run, sizes: dict[str, int]) -> list[MatchField]:
    """Infer the fields of the sources that have these sizes, from a sample of each in order of ID."""
    samples = {}
    for name, size in sizes.items():
        ranges = in_ranges(run.executor, partial(_ids_of, run.draft, name), ["id"])
        ids, counts = run.each(_sort_ids, ranges)
        starts = list(accumulate(counts, initial=0))
        samples[name] = run.each(_records_with_ids, name, run.each(_sample_ids, ids, starts, size)).sort("id")
    return align_samples(run.config, samples, sizes)


def train_model(run: Run, type_name: str, fields: list[MatchField], settings: str) -> TypeModel:
    """Fit a model to the records with the smallest vids, which are hashes, and to the counts of values in them all."""
    counts, rows = run.each(_count_values, type_name, fields)
    size = train.sample_size(fields, rows)
    tallies, sample = run.each(_tally_and_sample, type_name, counts, size / max(rows, 1))
    sample = sample.sort("vid").head(size)
    return train.train(fields, sample, list(tallies.values()), rows, run.config.duplicate_free_of(type_name), settings)


def relearn_classifier(run: Run, type_name: str, model: TypeModel, labels: pl.DataFrame) -> Classifier | None:
    """Fit a classifier to the labels again, for a new model. The driver does it, with all the type's features."""
    examples = Pool(whole_scorer(run, type_name, model)).examples(labels)
    return best_classifier(examples) if examples.suffice else None


def whole_scorer(run: Run, type_name: str, model: TypeModel) -> Scorer:
    """Return a scorer that holds all of a type's records, for the work that cannot be partitioned."""
    features = run.draft.scan(schema.features(type_name)).sort("vid").collect()
    return Scorer(model, features, run.config.duplicate_free_of(type_name), run.config.cut)


def _ids_of(whole: Tables, source: str, partition: Partition) -> pl.LazyFrame:
    return whole.partition(partition.number, partition.count).scan(schema.records(source)).select("id")


def _sort_ids(task: Task, ranges: RowsOf) -> tuple[Dataset, list[int]]:
    """Sort this partition's range of the IDs, and count them."""
    ids = ranges(task).sort("id").collect()
    return task.keep(ids), [ids.height]


def _sample_ids(task: Task, ids: Dataset, starts: list[int], size: int) -> pl.Series:
    """Return this partition's part of the sample. `starts` has each range's place among all `size` IDs."""
    return sample_of(task.read(ids), starts[task.number], size)["id"]


def _records_with_ids(task: Task, source: str, ids: pl.Series) -> pl.DataFrame:
    return task.tables.scan(schema.records(source)).filter(among("id", ids)).collect()


def _count_values(task: Task, type_name: str, fields: list[MatchField]) -> tuple[dict[str, Dataset], int]:
    """Send each field's counts of values to those values' partitions. Also return the number of rows."""
    features = task.tables.scan(schema.features(type_name)).select(field.column for field in fields).collect()
    counts = in_parallel(lambda field: task.send(value_counts(field, features), pl.col("value").hash()), fields)
    return {field.name: sent for field, sent in zip(fields, counts, strict=True)}, features.height


def _tally_and_sample(
    task: Task, type_name: str, counts: dict[str, Dataset], share: float
) -> tuple[dict[str, Tally], pl.DataFrame]:
    """Return the tally of this partition's values of each field, and the first `share` of its records by vid."""

    def tally(name: str) -> Tally:
        return Tally.of(task.read(counts[name], lambda each: each.group_by("value").sum()))

    sample = task.tables.scan(schema.features(type_name)).filter(pl.col("vid") < MARGIN * share * 2.0**63).collect()
    return dict(zip(counts, in_parallel(tally, counts), strict=True)), sample
