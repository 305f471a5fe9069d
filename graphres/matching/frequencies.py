"""How often each field's values occur, and which of the common ones mean nothing or mean one entity."""

from typing import NamedTuple

import polars as pl

from graphres.matching.kinds import IDENTIFYING_KINDS, KEY_KINDS, PERSONAL_KINDS, TEXT_KINDS
from graphres.matching.score import RARE
from graphres.model.matching import MatchField

MAX_FREQUENCIES = 5_000  # values listed for each field
LEAST_LISTED = 3  # each is held by more records than this
MOST_PLACEHOLDERS = 10  # of one field
FAR_TOO_COMMON = 8  # a placeholder is this many times as common as the values that come after those
NEAR_COPY = 0.65  # the share of its fields in which a record agrees with the commonest values of a large entity


class Tally(NamedTuple):
    """As much as a model needs of how often a field's values occur. Tallies of different values add up."""

    commonest: pl.DataFrame  # (value, count)
    spread: pl.DataFrame  # (count, values): how many values occur so often

    @classmethod
    def of(cls, counts: pl.DataFrame) -> "Tally":
        spread = counts.group_by("count").agg(values=pl.len()).cast(pl.Int64)
        return cls(counts.filter(pl.col("count") > LEAST_LISTED).top_k(MAX_FREQUENCIES + 1, by="count"), spread)

    def without(self, counts: pl.DataFrame) -> "Tally":
        """Return the tally less these (value, count) of its commonest values. At least RARE of each stay."""
        less = pl.max_horizontal(pl.col("count") - pl.col("count_right"), pl.min_horizontal("count", RARE))
        moved = self.commonest.join(counts, on="value").select("value", "count", now=less)
        spread = pl.concat(
            [self.spread, moved.select("count", values=-1), moved.select(count="now", values=1)], how="vertical_relaxed"
        )
        return Tally(self.commonest.update(moved.select("value", count="now"), on="value"), spread)


def value_counts(field: MatchField, features: pl.DataFrame) -> pl.DataFrame:
    return features[field.column].drop_nulls().alias("value").value_counts().cast({"count": pl.Int64})


def surplus_records(fields: list[MatchField], sample: pl.DataFrame) -> pl.Series:
    """Test for the records beyond the first RARE of each entity that has more, all nearly the same.

    Training leaves these out: a customer who was entered 500 times does not make her name common.
    """
    columns = [one.column for one in fields if one.kind not in ("row", "code", "gender", "category")]
    identifying = [one.column for one in fields if one.kind in IDENTIFYING_KINDS and one.kind != "code"]
    rows = sample.select(columns).with_row_index()
    is_surplus = pl.repeat(False, sample.height, eager=True)
    if len(columns) < 3 or len(identifying) < 2:
        return is_surplus
    # A household or a firm has several values in common too, but not its members' given names.
    name_column = next((one.column for one in fields if one.kind == "given_name"), identifying[0])
    for key in (one.column for one in fields if one.kind in (*KEY_KINDS, "family_name", "organisation", "text")):
        is_usual = {name: pl.len().over(key, name) * 2 > pl.len().over(key) for name in columns}
        crowds = rows.filter(pl.col(key).is_not_null(), pl.len().over(key) > RARE, ~is_surplus)
        crowds = crowds.filter((is_usual[name_column] & pl.col(name_column).is_not_null()).any().over(key))
        agree = crowds.select(
            "index",
            pl.col(key).alias("key"),
            *(pl.when(pl.col(name).is_not_null()).then(test).alias(name) for name, test in is_usual.items()),
        )
        is_copy = (
            (pl.mean_horizontal(columns) >= NEAR_COPY)
            & (pl.sum_horizontal(columns) >= 3)
            & (pl.sum_horizontal(identifying) >= 2)
        )
        is_surplus.scatter(agree.filter(is_copy).filter(pl.int_range(pl.len()).over("key") >= RARE)["index"], True)
    return is_surplus


def count_values(field: MatchField, tally: Tally, sample: pl.DataFrame, surplus: pl.DataFrame, rows: int) -> float:
    """Set what a field knows of its values. Return how many pairs of records share a rare one.

    `rows` are those that the `sample` stands for. They leave out what the `surplus` stands for, but the tally does not.
    """
    scale = rows / max(sample.height, 1)
    copies = value_counts(field, surplus).with_columns((pl.col("count") * scale).round().cast(pl.Int64))
    if field.kind in PERSONAL_KINDS:
        field.of_one_entity = dict(copies.filter(pl.col("count") > RARE).sort("value").iter_rows())
    if field.kind in (*KEY_KINDS, "family_name"):  # in a sample, the count of a large entity's own values is rough
        copies = copies.with_columns(pl.col("count") * (1 + (scale > 1)))
    tally = tally.without(copies)
    top = tally.commonest.sort("count", "value", descending=[True, False])
    least = top["count"][MAX_FREQUENCIES] if top.height > MAX_FREQUENCIES else LEAST_LISTED

    def total(power: int, most: int = 2**62, fewest: int = 2) -> int:
        """Sum a power of the counts from `fewest` to `most`: 0 counts values, 1 records, and 2 ordered pairs."""
        return int(sum(values * count**power for count, values in tally.spread.rows() if fewest <= count <= most))

    filled = total(1, fewest=1)
    field.filled = round(min(filled / max(rows, 1), 1), 4)
    field.frequencies = dict(top.filter(pl.col("count") > least).iter_rows()) if field.kind != "row" else {}
    field.rare = round(max(2, total(2, least) / max(total(1, least), 1)), 2)
    field.typical = round(max(2, total(2) / max(filled, 1)), 2)
    if field.kind in (*KEY_KINDS, "code"):
        usual = (
            top["count"][MOST_PLACEHOLDERS] if top.height > MOST_PLACEHOLDERS else filled / max(total(0, fewest=1), 1)
        )
        common = top.filter(pl.col("count") > FAR_TOO_COMMON * usual).join(copies, on="value", how="anti")
        field.placeholders = dict(common.iter_rows())
    if field.kind in (*TEXT_KINDS, "row"):
        from graphres.matching.text import common_features

        field.features = common_features(sample[field.column].drop_nulls(), scale)
    return (total(2, RARE + 1) - total(1, RARE + 1)) / 2 if field.rare <= RARE + 1 else 0.0
