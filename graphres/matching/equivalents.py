"""Learns how sources code one thing differently, such as "NL" and "Netherlands", from records that plainly match."""

from itertools import combinations

import polars as pl

from graphres.core.frames import among
from graphres.matching.kinds import PERSONAL_KINDS
from graphres.model.matching import MatchField

FEWEST_PAIRS = 3  # that must have the two values
LEAST_SHARE = 0.6  # of the pairs that have the one that is replaced
MAX_SOURCES = 12  # the largest are looked at, each two in turn


def find_equivalents(fields: list[MatchField], sample: pl.DataFrame) -> None:
    """Give each field of words or codes its `equivalents`: a value of one source, and what another writes for it."""
    coded = [field for field in fields if field.kind in ("word", "category")]
    sources = sample["source"].value_counts().sort("count", "source", descending=True)["source"][:MAX_SOURCES]
    for names in combinations(sources, 2) if coded else []:
        larger, smaller = (sample.filter(source=name) for name in names)
        anchors = _anchors(fields, larger, smaller)
        for field in coded:
            theirs, mine = larger[field.column].drop_nulls(), smaller[field.column].drop_nulls()
            pairs = anchors.select(usual=field.column, own=f"{field.column}'").drop_nulls().group_by(pl.all()).len()
            pairs = pairs.filter(
                pl.col("len") >= pl.max_horizontal(LEAST_SHARE * pl.col("len").sum().over("own"), FEWEST_PAIRS)
            )
            # Two values that never meet in one source, and that mostly go together, not as a town goes with a country.
            pairs = pairs.filter(~among("own", theirs), ~among("usual", mine), pl.len().over("usual") <= 3)
            for usual, own, _ in pairs.sort("own").iter_rows():
                if own not in field.equivalents.values():
                    field.equivalents.setdefault(own, field.equivalents.get(usual, usual))


def _anchors(fields: list[MatchField], one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Return, side by side, the records of two sources that have a name or key in common, which no other has."""
    keys = [[field.column] for field in fields if field.is_title or field.kind in PERSONAL_KINDS]
    names = [field.column for field in fields if field.kind in ("given_name", "family_name")]
    found = [pl.DataFrame(schema={"vid": pl.Int64, "vid'": pl.Int64})]
    for key in keys + [names] * (len(names) == 2):
        mine, theirs = (rows.select("vid", *key).drop_nulls().unique(key, keep="none") for rows in (one, other))
        found.append(mine.join(theirs, on=key, suffix="'").select(found[0].columns))
    return pl.concat(found).unique().join(one, on="vid").join(other.select(pl.all().name.suffix("'")), on="vid'")
