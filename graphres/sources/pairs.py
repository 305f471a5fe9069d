"""A `matches` source: pairs of records, scored elsewhere."""

import polars as pl

from graphres.config import Config, MatchesSource
from graphres.core.errors import GraphresError
from graphres.model import schema
from graphres.model.graph import MATCHES, ordered_ends
from graphres.model.scores import score_of
from graphres.normalise.placeholders import is_filler
from graphres.sources.delimited import LINE
from graphres.sources.deliveries import Delivery
from graphres.sources.graph import strongest, with_vid
from graphres.sources.rows import Remarks
from graphres.sources.table import FileTable


def read_pairs(config: Config, name: str, source: MatchesSource, file: Delivery) -> tuple[FileTable, pl.DataFrame]:
    """Return a file's outline, and its rows as (left, right, score, count). A blank ID is empty text."""
    named = {"left": source.left, "right": source.right} | ({"score": source.score} if source.score else {})
    table = file.read(source, list(named.values()))
    if not table.columns:
        return table.outline, pl.DataFrame(schema=schema.pairs(name).columns)
    found = {key: table.frame[table.column(column, config.place(name, key))] for key, column in named.items()}
    chances = _probabilities(table, found["score"], config.place(name, "score")) if source.score else 1.0
    rows = pl.DataFrame(found).with_columns(score=chances, count=pl.lit(1, pl.Int64))
    return table.outline, rows.with_columns(pl.col("left", "right").fill_null(""), score=score_of(pl.col("score")))


def distinct_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
    """Keep one row for each pair of IDs, with its highest score."""
    return pairs.group_by("left", "right").agg(pl.col("score").max(), pl.col("count").sum())


def pairs_of_members(
    name: str, source: MatchesSource, pairs: pl.DataFrame, members: pl.DataFrame, remarks: Remarks
) -> pl.DataFrame:
    """Return (src, dst, score) for each pair of records that both exist, and report the other rows."""
    unscored = pairs.filter(pl.col("score").is_null())
    remarks.reject(name, source.score or "", unscored.with_columns(value=pl.lit(""), reason=pl.lit("no score")))
    for side, records in source.sides.items():
        pairs = with_vid(pairs.with_columns(value=side), side, records, members)
        unknown = pairs.filter(pl.col(side).is_null())
        remarks.reject(name, getattr(source, side), unknown.with_columns(reason=pl.lit(f"no such record in {records}")))
    usable = pairs.drop_nulls().filter(pl.col("left") != pl.col("right"))
    return strongest(usable.select(*ordered_ends("left", "right"), "score")).select(*MATCHES)


def _probabilities(table: FileTable, texts: pl.Series, named_in: str) -> pl.Series:
    """Read numbers from 0 to 1, with a decimal point or comma, or percentages. A blank is null."""
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() > texts.null_count():
        numbers = texts.str.replace(",", ".").str.replace(r"\s*%$", "e-2").cast(pl.Float64, strict=False)
    numbers = numbers.fill_nan(None)
    rows = pl.DataFrame({"text": texts, "line": table.frame[LINE]}).filter(~numbers.is_between(0, 1).fill_null(False))
    wrong = rows.filter(~is_filler(pl.col("text")))
    if not wrong.is_empty():
        raise GraphresError(
            f'{table.at(wrong["line"][0])}: "{wrong["text"][0][:40]}" in column "{texts.name}" (named in {named_in}) '
            "is not a probability. Name a column of numbers from 0 to 1, or correct the value."
        )
    return numbers
