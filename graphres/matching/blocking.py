"""Finds the pairs that are worth comparing because they share a rule's keys."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphres.core.frames import among, in_parallel
from graphres.core.scalar import LazyValues, SingleValue, where
from graphres.matching.compare import WITHIN, pairings
from graphres.matching.custom import block_key
from graphres.matching.features import EACH, part
from graphres.matching.kinds import SET_KINDS, TEXT_KINDS
from graphres.model.matching import MatchField

MAX_BLOCK = 200  # in a block of more records, each is paired only with a few others: see `related`
ALL_PAIRS_BELOW = 500  # records: so few are all compared
_MIXER = 0x9E3779B97F4A7C15  # odd, so that no bits of a hash are lost
OWN_KEY, EACH_VALUE, RARE_WORDS = "its blocker", "each value", "two rare words"  # keys, after a field's name
PAIRS = {"a": pl.UInt32, "b": pl.UInt32}


def keys(fields: list[MatchField], column: Callable[[str], LazyValues]) -> dict[str, LazyValues]:
    """Return every key that a rule may use, by the name under which the model lists it."""
    found: dict[str, LazyValues] = {}
    for field in (field for field in fields if field.kind not in ("gender", "number", "row") or field.blocker):
        value = column(field.column)
        ways = {"": value}
        if field.kind in ("given_name", "family_name"):
            ways["first 2 letters"] = value.str.head(2)
        if field.kind == "family_name":
            ways["last 3 letters"] = value.str.tail(3)
        elif field.kind == "birth_date":
            ways |= {"year": value.str.head(4), "day and month": value.str.tail(4)}
        elif field.kind == "email":
            ways |= {"first 6 letters": value.str.head(6), "last 10 letters": value.str.tail(10)}
        elif field.kind == "phone":
            ways = {"last 7 digits": value.str.tail(7)}
        elif field.kind == "address":
            street = column(part(field, "street")).str.head(4)
            ways |= {"number and street": column(part(field, "number")).fill_null("") + street, "street": street}
        elif field.kind == "location":
            north, east = (column(part(field, name)) + "0" for name in ("latitude", "longitude"))
            for way, pattern in (("to 0.01 degrees", r"^(.*\.\d\d)"), ("to 0.1 degrees", r"^(.*\.\d)")):
                ways[way] = north.str.extract(pattern) + " " + east.str.extract(pattern)
        elif field.kind in TEXT_KINDS:
            ways["first 6 letters"] = value.str.head(6)
        if field.blocker:
            ways[OWN_KEY] = block_key(field.blocker, value)
        found |= {f"{field.name}: {way}" if way else field.name: key for way, key in ways.items()}
        if other := next((other for other in fields if other.name == field.swaps_with), None):
            swapped = column(other.column)
            either = where(value < swapped, value + " " + swapped, swapped + " " + value)
            found[f"{field.name} and {other.name}: in either order"] = either
    return found


def list_keys(fields: list[MatchField]) -> dict[str, Callable[[pl.DataFrame], pl.Series]]:
    """Return the keys that give a record several blocks, each as a function from features to lists of texts."""
    found = {f"{field.name}: {EACH_VALUE}": partial(_each_value, field) for field in fields if field.kind in SET_KINDS}
    rows = (field for field in fields if field.kind == "row" or field.is_title)
    return {**found, **{f"{field.name}: {RARE_WORDS}": partial(_rare_word_pairs, field) for field in rows}}


def _each_value(field: MatchField, features: pl.DataFrame) -> pl.Series:
    return features[part(field, EACH)].fill_null(features[field.column]).str.split(" ")


def _rare_word_pairs(field: MatchField, features: pl.DataFrame) -> pl.Series:
    """Return each two of a text's four rarest words."""
    word = pl.element()
    count = word.replace_strict(field.features, default=0, return_dtype=pl.Int64)
    rarest = (
        features[field.column]
        .str.split(" ")
        .list.unique()
        .list.eval(word.sort_by(count, word))
        .list.head(4)
        .list.sort()
    )
    ranked = [rarest.list.get(place, null_on_oob=True) for place in range(4)]
    return pl.select(pl.concat_list([a + " " + b for a, b in combinations(ranked, 2)]).list.drop_nulls()).to_series()


def key_hashes(fields: list[MatchField], features: pl.DataFrame, names: set[str] | None = None) -> pl.DataFrame:
    """Return a column of hashes for each key, null where a record lacks it. They hold only in this process."""
    wanted = {name: key for name, key in keys(fields, pl.col).items() if names is None or name in names}
    return pl.DataFrame(in_parallel(lambda name: hashed(features.select(wanted[name])[:, 0]).alias(f":{name}"), wanted))


def hashed(values: pl.Series) -> pl.Series:
    return values.hash().set(values.is_null(), None).alias("block")


@lru_cache(8)  # a record's keys are hashed to find its like, and then to be found
def hashes_of(*texts: str) -> list[int]:
    return pl.Series(texts, dtype=pl.String).hash().to_list()


def block_of(hashes: pl.DataFrame, rule: list[str]) -> pl.Series:
    """Return each record's block under a rule."""
    block = hashes[f":{rule[0]}"]
    for name in rule[1:]:
        block = block * pl.Series([_MIXER], dtype=pl.UInt64) ^ hashes[f":{name}"]
    return block.alias("block")


def blocks_of_row(fields: list[MatchField], rules: list[list[str]], row: Mapping[str, str | None]) -> list[list[int]]:
    """Return one record's blocks under each rule."""
    values = {name: key.value for name, key in keys(fields, lambda name: SingleValue(row[name])).items()}
    found = {name: value for name, value in values.items() if value is not None}
    hashes = dict(zip(found, hashes_of(*found.values()), strict=True))

    def blocks_of(rule: list[str]) -> list[int]:
        if rule[0] not in values:
            features = pl.DataFrame([row], dict.fromkeys(row, pl.String))
            return Blocks.of_lists(list_keys(fields)[rule[0]](features)).rows["block"].to_list()
        if not hashes.keys() >= set(rule):
            return []
        return [reduce(lambda block, key: block * _MIXER % 2**64 ^ key, map(hashes.__getitem__, rule))]

    return [*map(blocks_of, rules)]


@dataclass(frozen=True)
class Blocks:
    """The blocks of one rule."""

    rows: pl.DataFrame  # (a, block)

    @classmethod
    def of(cls, block: pl.Series) -> "Blocks":
        return cls(block.to_frame().with_row_index("a").drop_nulls())

    @classmethod
    def of_lists(cls, keys: pl.Series) -> "Blocks":
        """Put each record in a block for each text in its list."""
        rows = keys.to_frame("block").with_row_index("a").explode("block").drop_nulls()
        return cls(rows.with_columns(hashed(rows["block"])))

    @cached_property
    def _sorted(self) -> NDArray[np.uint64]:
        """Sorting is the quickest way to count a million hashes."""
        return np.sort(self.rows["block"].to_numpy())

    def _larger_than(self, size: int) -> pl.Series:
        return pl.Series("block", self._sorted[size:][self._sorted[size:] == self._sorted[:-size]]).unique()

    def _sized(self, blocks: pl.Series) -> pl.DataFrame:
        ends = (np.searchsorted(self._sorted, blocks.to_numpy(), side) for side in ("right", "left"))
        return pl.DataFrame({"block": blocks, "len": np.subtract(*ends)})

    @cached_property
    def skipped(self) -> pl.DataFrame:
        """(block, len) for those over the cap."""
        return self._sized(self._larger_than(MAX_BLOCK))

    @cached_property
    def crowded(self) -> pl.DataFrame:
        """(a, block) for the records in those."""
        return self._in(self.skipped["block"])

    def pairs(self, focus: pl.Series | None = None) -> pl.DataFrame:
        """Return every pair within a block that is not over the cap, or those with an end among the rows `focus`."""
        chosen = self._in(self._larger_than(1)) if focus is None else self.rows.filter(among("a", focus))
        chosen = chosen.filter(~among("block", self.skipped["block"]))
        others = chosen if focus is None else self._in(chosen["block"])
        pairs = chosen.join(others.rename({"a": "b"}), on="block")
        if focus is None:
            return pairs.select("a", "b").filter(pl.col("a") < pl.col("b"))
        return pairs.filter(pl.col("a") != pl.col("b")).select(
            a=pl.min_horizontal("a", "b"), b=pl.max_horizontal("a", "b")
        )

    def crossing(self, arrived: pl.Series, left: pl.Series) -> pl.Series:
        """Return the rows of the blocks that went over the cap or under it, as records with these came and went."""
        moves = pl.concat([arrived.to_frame().with_columns(gain=1), left.to_frame().with_columns(gain=-1)]).drop_nulls()
        gains = moves.group_by("block").sum()
        blocks, now = self._sized(gains["block"]).with_columns(gains["gain"]), pl.col("len")
        return self._in(blocks.filter((now > MAX_BLOCK) != (now - pl.col("gain") > MAX_BLOCK))["block"])["a"]

    def _in(self, blocks: pl.Series) -> pl.DataFrame:
        return self.rows.filter(among("block", blocks)) if len(blocks) else self.rows.clear()


def all_pairs(rows: int) -> pl.DataFrame:
    return pl.DataFrame(dict(zip("ab", np.triu_indices(rows, 1), strict=True)), schema=PAIRS)


def possible(pairs: pl.DataFrame, sources: pl.Series, duplicate_free: set[str]) -> pl.DataFrame:
    """Drop the (a, b) pairs from within one duplicate-free source."""
    if not duplicate_free:
        return pairs
    return pairs.filter(pairings(duplicate_free, sources.gather(pairs["a"]), sources.gather(pairs["b"])) != WITHIN)
