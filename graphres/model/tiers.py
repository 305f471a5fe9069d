"""The rules of evidence: the order in which `cluster` applies it, and the numbers that the queries share.

A run and `explain` apply these functions to columns, and FastPath to single values.
"""

from dataclasses import dataclass
from typing import Generic, overload

import polars as pl

from graphres.core.scalar import LazyValues, where
from graphres.model.graph import CERTAIN_SCORE

CANNOT = -2  # a cannot-link
AGAINST = -1  # a score below the cut, which is the threshold as a score
MUST = 1  # a must-link
LIMITED = 2  # a record and its limited identifiers: first, so that a shared email cannot part them
STRONG = 3  # a record and its other strong identifiers
STRONG_PAIR = 4  # two strong identifiers
CERTAIN = 5  # a certain match
SCORED = 6  # any other score at or above the cut
WEAK = 7  # a weak identifier and a record or strong identifier
WEAK_PAIR = 8  # two weak identifiers

UNSCORED = 100  # a pair of records with no score counts this much against: 0.1 log-odds
MOST_PAIRS = 100  # but only until so many pairs count: of two large clusters, few pairs are ever compared
SCORE_SPAN = 2 * CERTAIN_SCORE  # no score is this far from any cut

TIE_MODULUS = 1021  # as in cluster/choose: of equal edges, the best has the highest sum of vids, modulo this

QUOTA = 1_000  # the base in which the queries pack a limit into one integer: see `steps.cluster`

PARAMS = {
    "CANNOT": CANNOT,
    "AGAINST": AGAINST,
    "MUST": MUST,
    "LIMITED": LIMITED,
    "STRONG": STRONG,
    "STRONG_PAIR": STRONG_PAIR,
    "CERTAIN": CERTAIN,
    "SCORED": SCORED,
    "WEAK": WEAK,
    "WEAK_PAIR": WEAK_PAIR,
    "UNSCORED": UNSCORED,
    "MOST_PAIRS": MOST_PAIRS,
    "CERTAIN_SCORE": CERTAIN_SCORE,
    "SCORE_SPAN": SCORE_SPAN,
    "QUOTA": QUOTA,
}

_MAX_COUNT, _MAX_SECONDS = 2**20 - 1, 2**33 - 1


@dataclass(frozen=True)
class LinkEnd(Generic[LazyValues]):
    """The settings of the member at one end of a link."""

    role: LazyValues
    limit: LazyValues
    shared: LazyValues


def link_tier(a: LinkEnd[LazyValues], b: LinkEnd[LazyValues]) -> LazyValues:
    """Return the tier of a link between two members."""
    is_limited = ((a.role == "strong") & (a.limit > 0)) | ((b.role == "strong") & (b.limit > 0))
    tier = where((a.role == "strong") & (b.role == "strong"), STRONG_PAIR, where(is_limited, LIMITED, STRONG))
    tier = where((a.role == "weak") | (b.role == "weak"), WEAK, tier)
    return where((a.role == "weak") & (b.role == "weak"), WEAK_PAIR, tier)


def link_priority(
    src: LinkEnd[LazyValues], dst: LinkEnd[LazyValues], count: LazyValues, first: LazyValues, last: LazyValues
) -> LazyValues:
    """Return a link's weight within its tier. Where a limit forces a cut, the heavier link wins.

    The `shared` setting of the weaker end (of `src`, if they are equal) says whether the count or a time comes first.
    `first` and `last` are when the link was seen, in seconds since 1970, or null.
    """
    shared = where(_weakness(src) >= _weakness(dst), src.shared, dst.shared)
    count, latest = count.clip(0, _MAX_COUNT), last.clip(0, _MAX_SECONDS).fill_null(0)
    earliest = (first.clip(0, _MAX_SECONDS) * -1 + _MAX_SECONDS).fill_null(0)
    by_time = where(shared == "last", latest, earliest) * (_MAX_COUNT + 1) + count
    return where((shared == "last") | (shared == "first"), by_time, count * (_MAX_SECONDS + 1) + latest)


def _weakness(end: LinkEnd[LazyValues]) -> LazyValues:
    """Rank a member: weak identifiers are above strong ones, and those with no limit above those with one."""
    return (end.role == "weak").cast(pl.Int8) * 2 + ((end.role != "record") & (end.limit == 0)).cast(pl.Int8)


def goes_to_nobody(end: LinkEnd[LazyValues], other: LinkEnd[LazyValues]) -> LazyValues:
    """Test for an identifier that is pruned if its link to `other` is refused: the weaker end, shared by "nobody"."""
    yields = (end.role == "weak") | ((end.limit == 0) & (other.limit > 0))
    return (end.shared == "nobody") & ((other.role == "record") | ((other.role == "strong") & yields))


def placeholder_cut(cut: int) -> int:
    """Return the score below which a pair counts against an identifier that both records have.

    A high threshold asks for more proof of a match, but does not make a likely match a pair of strangers.
    """
    return min(cut, 0)


@overload
def is_placeholder(against: int, pairs: int) -> bool: ...
@overload
def is_placeholder(against: pl.Expr, pairs: pl.Expr) -> pl.Expr: ...
def is_placeholder(against: int | pl.Expr, pairs: int | pl.Expr) -> bool | pl.Expr:
    """Test for a placeholder identifier: most of the `pairs` among its records score `against` each other."""
    return against * 2 > pairs
