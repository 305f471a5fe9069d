"""Finds what a sample's records show of each field, before any pair is compared: who shares it, and what it repeats."""

from itertools import combinations

import polars as pl

from graphres.matching.kinds import IDENTIFYING_KINDS, PERSONAL_KINDS, title_of
from graphres.model.matching import Dependence, MatchField
from graphres.normalise.headers import hints_in


def find_traits(fields: list[MatchField], sample: pl.DataFrame) -> None:
    """Set on each field what the functions below find."""
    for find in (
        _find_default_values,
        _find_values_of_groups,
        _find_unreliable_sex,
        _find_ids_that_repeat,
        _find_variant_fields,
        _find_swaps,
        _find_copies,
    ):
        find(fields, sample)


def _find_default_values(fields: list[MatchField], sample: pl.DataFrame) -> None:
    """Take for a placeholder any birth date, email, phone or ID that a fifth of the records have, in several families.

    In a small file, that shows what a value's count alone cannot.
    """
    for family in (one for one in fields if one.kind == "family_name"):
        for field in (one for one in fields if one.kind in ("birth_date", *PERSONAL_KINDS)):
            holders = sample.select(value=field.column, family=pl.col(family.column).str.head(2)).drop_nulls()
            counts = holders.group_by("value").agg(pl.len(), pl.n_unique("family")).sort("value")
            common = counts.filter(pl.col("len") * 5 >= sample.height, pl.col("family") >= 3, pl.col("len") >= 4)
            field.placeholders |= {
                value: count
                for value, count, _ in common.iter_rows()
                if value not in field.of_one_entity and value not in field.placeholders
            }


def _find_ids_that_repeat(fields: list[MatchField], sample: pl.DataFrame) -> None:
    """Mark the IDs that a header calls so, and that some records share."""
    for field in (one for one in fields if one.kind == "id_number"):
        values = sample[field.column].drop_nulls()
        is_called_so = any("id_number" in hints_in(column.name) for column in field.columns)
        field.repeats = is_called_so and values.n_unique() < 0.99 * len(values)


def _find_variant_fields(fields: list[MatchField], sample: pl.DataFrame) -> None:
    """Mark the details that tell apart the things of one title, if many repeat theirs and nothing else identifies."""
    title, details = title_of(fields), [one for one in fields if one.kind in ("word", "category")]
    if (
        title
        and details
        and not any(one.kind in IDENTIFYING_KINDS and one.kind != "code" and one is not title for one in fields)
    ):
        repeats = sample.filter(pl.len().over(title.column) > 2, pl.col(title.column).is_not_null())
        distinct = repeats.n_unique([title.column, *(one.column for one in details)]) if repeats.height else 0
        if repeats.height >= 0.3 * sample.height and distinct >= 0.8 * repeats.height:
            for field in details:
                field.marks_variants = True


def _find_unreliable_sex(fields: list[MatchField], sample: pl.DataFrame) -> None:
    """Mark a field of sex that often differs among records with one name and birth date."""
    person = [one.column for one in fields if one.kind in ("given_name", "family_name", "birth_date")]
    for field in (one for one in fields if one.kind == "gender" and len(person) >= 3):
        people = (
            sample.select(*person, field.column).drop_nulls().group_by(person).agg(pl.len(), pl.n_unique(field.column))
        )
        mixed = people.filter(pl.col(field.column) > 1).height
        field.often_wrong = mixed >= max(2, 0.03 * people.filter(pl.col("len") > 1).height)


def _find_values_of_groups(fields: list[MatchField], sample: pl.DataFrame) -> None:
    """Mark the emails, phones and IDs whose shared values mostly go with different given names."""
    for given in (one for one in fields if one.kind == "given_name"):
        for field in (one for one in fields if one.kind in PERSONAL_KINDS):
            holders = sample.select(value=field.column, initial=pl.col(given.column).str.head(1)).drop_nulls()
            holders = holders.filter(~pl.col("value").is_in(list(field.placeholders))).sort(
                "value", maintain_order=True
            )
            neighbours = holders.filter(pl.col("value") == pl.col("value").shift(1)).height
            alike = holders.filter(pl.all_horizontal(pl.all() == pl.all().shift(1))).height
            if neighbours >= 4:
                field.of_a_group = alike < 0.5 * neighbours or (field.of_a_group and alike < 0.9 * neighbours)


def _find_swaps(fields: list[MatchField], sample: pl.DataFrame) -> None:
    """Mark two fields as swapping where records hold the same two values in both orders, as lines of an address do."""
    taken = {name for field in fields if field.swaps_with for name in (field.name, field.swaps_with)}
    loose = [field for field in fields if field.kind in ("word", "address", "phone", "email")]
    for one, other in combinations(loose, 2):
        both = sample.select(x=one.column, y=other.column).filter(pl.col("x") != pl.col("y"))
        crossed = both.join(both, left_on=["x", "y"], right_on=["y", "x"], how="semi").height
        if crossed > max(4, 0.005 * both.height) and not {one.name, other.name} & taken:
            one.swaps_with = other.name
            taken |= {one.name, other.name}


def _find_copies(fields: list[MatchField], sample: pl.DataFrame) -> None:
    """Mark a field as depending on an earlier one that often has the same value, as a billing and a home address do."""
    for one, other in combinations((field for field in fields if field.kind not in ("row", "gender", "category")), 2):
        same = (sample[one.column] == sample[other.column]).drop_nulls()
        if len(same) >= 5 and same.sum() > 0.3 * len(same) and not other.depends:
            other.depends = Dependence(on=one.name, chance=round(int(same.sum()) / len(same), 2))
