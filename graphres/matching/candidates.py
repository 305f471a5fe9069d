"""The pairs to compare in one run, and their scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import polars as pl

from graphres.core.frames import among, has_end_in, in_parallel, places_in
from graphres.matching import blocking
from graphres.matching.compare import BATCH, Records
from graphres.matching.features import with_all_columns
from graphres.matching.kinds import PERSONAL_KINDS
from graphres.matching.weigh import NO_EVIDENCE, Weighed, against_weak_link, weigh
from graphres.model.matching import MatchField, TypeModel

T = TypeVar("T")


@dataclass
class Scorer:
    """A model and all the records of its type. Pairs are (src, dst), by vid."""

    model: TypeModel
    features: pl.DataFrame
    duplicate_free: set[str]  # the sources that are declared to be
    cut: int = 0  # the score from which a pair is evidence for a merge

    def __post_init__(self) -> None:
        self.features = with_all_columns(self.model.fields, self.features)

    @property
    def is_local(self) -> bool:
        """Whether a record's candidates depend only on the blocks that it is in."""
        return not self.model.neighbours and self.features.height >= blocking.ALL_PAIRS_BELOW

    @cached_property
    def blocks(self) -> list[blocking.Blocks]:
        return rule_blocks(self.model, self.features)

    @cached_property
    def values(self) -> dict[str, blocking.Blocks]:
        """The records with each email, phone and ID, by column."""
        columns = [field.column for field in self.model.fields if field.kind in PERSONAL_KINDS]
        return {column: blocking.Blocks.of(blocking.hashed(self.features[column])) for column in columns}

    @cached_property
    def overly_common(self) -> dict[str, pl.Series]:
        """The hashes of those that are over the cap, and so count as blank: a frozen model would take a placeholder
        that came after it for a rare value. Set it if `features` is only some of the records."""
        fields = (field for field in self.model.fields if field.column in self.values)
        return {field.column: placeholder_hashes(field, self.values[field.column].skipped["block"]) for field in fields}

    def uncapped_by_losing(self, lost: pl.DataFrame) -> pl.Series:
        """Return the records of the blocks and values that were over the cap until the features `lost` went."""
        moves = [*zip(self.blocks, rule_blocks(self.model, with_all_columns(self.model.fields, lost)), strict=True)]
        moves += [(blocks, blocking.Blocks.of(blocking.hashed(lost[name]))) for name, blocks in self.values.items()]
        rows = [blocks.crossing(gone.rows["block"].clear(), gone.rows["block"]) for blocks, gone in moves]
        return self.features["vid"].gather(pl.concat([pl.Series(dtype=pl.UInt32), *rows]))

    def candidates(self, focus: pl.Series | None = None) -> pl.DataFrame:
        """Return every pair that blocking finds, or only those with an end among these vids."""
        if self.features.height < blocking.ALL_PAIRS_BELOW:
            found = [blocking.all_pairs(self.features.height)]
        else:
            rows = None if focus is None else self.features.select(among("vid", focus).arg_true()).to_series()
            found = in_parallel(lambda blocks: blocks.pairs(rows), self.blocks)
            everything = Records(self.model.fields, self.features, self.model.rows)
            found.append(neighbour_pairs(everything, self.model.neighbours, self.duplicate_free, rows))
        return self._by_vid(found)

    def candidates_near(
        self, edited: pl.Series, former: pl.DataFrame, matches: pl.DataFrame
    ) -> tuple[pl.Series, pl.DataFrame]:
        """Return the records whose nearest neighbours may have changed, and the pairs of neighbours with one of them.

        `former` has the features that the `edited` records had. Any other record has the neighbours and scores that it
        had, so it asks again only to find again one of the last run's (src, dst) `matches`.
        """
        from graphres.matching.neighbours import NeighbourSearch

        both = pl.concat([self.features, former], how="diagonal")
        records, vids = Records(self.model.fields, both, self.model.rows), self.features["vid"]
        search = NeighbourSearch(records, self.model.neighbours, self.duplicate_free, former.height)
        reaching = search.reaching(both.select(among("vid", edited).arg_true()).to_series().to_numpy())
        affected = pl.concat([edited, vids.gather(reaching)])
        asking = pl.concat([affected, *matches.filter(has_end_in(affected))])
        pairs = self._by_vid([search.pairs(vids.is_in(asking.implode()).arg_true().to_numpy())])
        return affected, pairs.filter(has_end_in(affected))

    def _by_vid(self, found: list[pl.DataFrame]) -> pl.DataFrame:
        """Return the distinct possible ones among some (a, b) pairs of rows, as (src, dst)."""
        pairs = pl.concat(found).unique().sort("a")  # in this order, the records that a batch needs lie close together
        pairs = blocking.possible(pairs, self.features["source"], self.duplicate_free)
        a, b = (self.features["vid"].gather(pairs[end]) for end in "ab")
        return pl.DataFrame({"src": a.zip_with(a < b, b), "dst": b.zip_with(a < b, a)})

    def score(self, pairs: pl.DataFrame, *, is_weakly_joined: bool = False) -> pl.DataFrame:
        """Add each pair's `score`, and its `evidence`: the same, or null if too little is known to count against.

        Pairs may have an `affinity`. If they are weakly joined, their evidence is what `against_weak_link` gives.
        """

        def scores_of(one: Weighed) -> pl.DataFrame:
            evidence = against_weak_link(self.model, one, self.cut) if is_weakly_joined else one.evidence(self.cut)
            return pl.DataFrame({"score": one.score, "evidence": evidence})

        found = self.batches(pairs, scores_of)
        scores = pl.concat([pl.DataFrame(schema={"score": pl.Int64, "evidence": pl.Int64}), *found])
        return pairs.hstack(scores.with_columns(pl.col("evidence").replace(NO_EVIDENCE, None)))

    def batches(self, pairs: pl.DataFrame, use: Callable[[Weighed], T]) -> list[T]:
        """Weigh the pairs in batches, and return what `use` makes of each."""
        if pairs.is_empty():
            return []
        involved = pl.concat([pairs["src"], pairs["dst"]])
        features = self.features.filter(among("vid", involved.unique()))
        features = features.with_columns(
            pl.when(~blocking.hashed(features[name]).is_in(overly_common.implode())).then(name)
            for name, overly_common in self.overly_common.items()
            if len(overly_common)
        )
        records = Records(self.model.fields, features, self.model.rows, self.model.duplicate_free).prepared()
        places = places_in(features.select("vid"), involved.to_frame("vid"))
        rows = pl.DataFrame({"a": places[: pairs.height], "b": places[pairs.height :]})

        def compare(batch: pl.DataFrame) -> T:
            affinity = batch["affinity"].to_numpy() / 1000 if "affinity" in batch else None
            return use(weigh(self.model, replace(records.compare(batch), affinity=affinity)))

        return in_parallel(compare, rows.with_columns(pairs.select("^affinity$")).iter_slices(BATCH))


def neighbour_pairs(
    records: Records, names: list[str], duplicate_free: set[str], rows: pl.Series | None = None
) -> pl.DataFrame:
    """Pair each record, or each of these `rows`, with its nearest in each of these text fields."""
    if not names:
        return pl.DataFrame(schema=blocking.PAIRS)
    from graphres.matching.neighbours import NeighbourSearch  # with SciPy, which people do without

    return NeighbourSearch(records, names, duplicate_free).pairs(None if rows is None else rows.to_numpy())


def rule_blocks(model: TypeModel, features: pl.DataFrame) -> list[blocking.Blocks]:
    """Return the blocks of each of the model's rules."""
    hashes = blocking.key_hashes(model.fields, features, {key for rule in model.rules for key in rule})
    lists = blocking.list_keys(model.fields)

    def blocks_of(rule: list[str]) -> blocking.Blocks:
        if rule[0] in lists:
            return blocking.Blocks.of_lists(lists[rule[0]](features))
        return blocking.Blocks.of(blocking.block_of(hashes, rule))

    return in_parallel(blocks_of, model.rules)


def placeholder_hashes(field: MatchField, over_cap: pl.Series) -> pl.Series:
    """Return those of the hashes of a field's values over the cap that are not known to be one large entity's."""
    return over_cap.filter(
        ~over_cap.is_in(blocking.hashed(pl.Series(list(field.of_one_entity), dtype=pl.String)).implode())
    )


def watched_fields(model: TypeModel) -> list[MatchField]:
    """Return the fields whose values a run counts afresh, to notice one that has become far too common."""
    return [field for field in model.fields if field.kind in (*PERSONAL_KINDS, "family_name")]


def skipped_blocks(model: TypeModel, rows: int, sizes: list[pl.Series]) -> list[dict[str, object]]:
    """Return, for the report, the blocks over the cap for each rule, and each field that one value swamps.

    `sizes` are those of the values over the cap in each watched field, and then of the blocks under each rule.
    """
    fields = watched_fields(model)
    named = {field.name: each.filter(each > rows / 5) for field, each in zip(fields, sizes, strict=False)}
    named |= {" + ".join(rule): each for rule, each in zip(model.rules, sizes[len(fields) :], strict=True)}
    return [
        {"rule": rule, "blocks": len(each), "records": each.sum(), "largest": each.max()}
        for rule, each in named.items()
        if len(each) and rows >= blocking.ALL_PAIRS_BELOW
    ]
