"""The pairs to compare in one run, and their scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from graphres.frames import among
from graphres.graph.model import CERTAIN_SCORE
from graphres.matching import blocking
from graphres.matching.classify import classify
from graphres.matching.compare import Records
from graphres.matching.kinds import PERSONAL_KINDS
from graphres.matching.model import TypeModel
from graphres.matching.score import Array, identifying, log_odds, ratios

BATCH = 100_000  # pairs compared at a time


@dataclass
class Scorer:
    """A model and all the records of its type. Pairs are (src, dst), by vid."""

    model: TypeModel
    features: pl.DataFrame
    duplicate_free: set[str]

    @property
    def is_local(self) -> bool:
        """Whether a record's candidates depend only on the blocks that it is in."""
        return not self.model.neighbours and self.features.height >= blocking.ALL_PAIRS_BELOW

    @cached_property
    def _blocks(self) -> list[blocking.Blocks]:
        return [blocking.Blocks.of(block) for block in self._blocks_of(self.features)]

    def _blocks_of(self, features: pl.DataFrame) -> list[pl.Series]:
        hashes = blocking.key_hashes(self.model.fields, features, {key for rule in self.model.rules for key in rule})
        return [blocking.block_of(hashes, rule) for rule in self.model.rules]

    @cached_property
    def _values(self) -> dict[str, blocking.Blocks]:
        """The records with each email, phone and ID, by column. One that is over the cap counts as blank: a frozen
        model would take a placeholder that came after it for a rare value."""
        columns = [field.column for field in self.model.fields if field.kind in PERSONAL_KINDS]
        return {column: blocking.Blocks.of(_hashed(self.features[column])) for column in columns}

    def skipped(self) -> list[dict[str, object]]:
        """The blocks over the cap, for each rule; and for each field that is no use as one, as one value swamps it."""
        if self.features.height < blocking.ALL_PAIRS_BELOW:
            return []
        sizes = {}
        for field in self.model.fields:
            if field.kind in (*PERSONAL_KINDS, "family_name"):
                blocks = self._values.get(field.column) or blocking.Blocks.of(_hashed(self.features[field.column]))
                sizes[field.name] = blocks.skipped.filter(pl.col("len") > self.features.height / 5)["len"]
        sizes |= {
            " + ".join(rule): blocks.skipped["len"] for rule, blocks in zip(self.model.rules, self._blocks, strict=True)
        }
        return [
            {"rule": rule, "blocks": len(each), "records": each.sum(), "largest": each.max()}
            for rule, each in sizes.items()
            if len(each)
        ]

    def unsettled(self, arrived: pl.DataFrame, left: pl.DataFrame) -> pl.Series:
        """The records of the blocks and values that crossed the cap, as these rows of features arrived and left."""
        moves = zip(self._blocks, self._blocks_of(arrived), self._blocks_of(left), strict=True)
        crossed = [blocks.crossing(came, went) for blocks, came, went in moves]
        crossed += [
            blocks.crossing(_hashed(arrived[name]), _hashed(left[name])) for name, blocks in self._values.items()
        ]
        return self._vids(crossed)

    def _vids(self, rows: list[pl.Series]) -> pl.Series:
        return self.features["vid"].gather(pl.concat([pl.Series(dtype=pl.UInt32), *rows]))

    def candidates(self, focus: pl.Series | None = None) -> pl.DataFrame:
        """Every pair that blocking finds, or only those with an end among these vids."""
        if self.features.height < blocking.ALL_PAIRS_BELOW:
            found = [blocking.all_pairs(self.features.height)]
        else:
            rows = None if focus is None else self.features["vid"].is_in(focus.implode()).arg_true()
            found = [blocks.pairs(rows) for blocks in self._blocks]
            everything = Records(self.model.fields, self.features, self.model.rows)
            found.append(blocking.neighbour_pairs(everything, self.model.neighbours, self.duplicate_free))
        pairs = blocking.possible(pl.concat(found).unique(), self.features["source"], self.duplicate_free)
        a, b = (self.features["vid"].gather(pairs[end]) for end in "ab")
        return pl.DataFrame({"src": a.zip_with(a < b, b), "dst": b.zip_with(a < b, a)})

    def copies_in_large_blocks(self) -> pl.DataFrame:
        """Records that are identical, each with the first of its kind: the cap on blocks must not part them."""
        rows = pl.concat([pl.Series(dtype=pl.UInt32), *(blocks.left_out for blocks in self._blocks)]).unique()
        first = pl.col("vid").min().over(field.column for field in self.model.fields)
        return self.features[rows].select(src=first, dst="vid").filter(pl.col("src") != pl.col("dst"))

    def score(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Add `score`, and `doubt`: the part of it that is due to identifying fields that disagree: 0 at most."""
        scores, doubts = [np.empty(0)], [np.empty(0)]
        for unsupervised, by_field in self.batches(pairs):
            scores.append(classify(self.model.classifier, unsupervised, by_field))
            doubts.append(np.log(np.minimum(by_field[identifying(self.model)], 1).prod(axis=0)))
        return pairs.with_columns(
            score=_thousandths(np.concatenate(scores)), doubt=_thousandths(np.concatenate(doubts))
        )

    def batches(self, pairs: pl.DataFrame) -> Iterator[tuple[Array, Array]]:
        """Each pair's unsupervised log-odds and each field's ratio, a batch of pairs at a time."""
        if pairs.is_empty():
            return
        involved = pl.concat([pairs["src"], pairs["dst"]]).unique().implode()
        blanked = [
            pl.when(~among("vid", self._vids([blocks.left_out]))).then(name) for name, blocks in self._values.items()
        ]
        features = self.features.filter(pl.col("vid").is_in(involved)).sort("vid").with_columns(blanked)
        records = Records(self.model.fields, features, self.model.rows)
        vids = records.features["vid"]
        for batch in pairs.iter_slices(BATCH):
            rows = pl.DataFrame({"a": vids.search_sorted(batch["src"]), "b": vids.search_sorted(batch["dst"])})
            compared = records.compare(rows)
            by_field = ratios(self.model, compared)
            yield log_odds(self.model, by_field, compared.levels), by_field


def _hashed(values: pl.Series) -> pl.Series:
    return values.hash().set(values.is_null(), None).alias("block")


def _thousandths(log_odds: Array) -> pl.Series:
    """Up to 10, as they are. Beyond, squeezed below certainty, so that the better match still ranks first."""
    beyond = np.maximum(np.abs(log_odds) - 10, 0)
    squeezed = np.clip(log_odds, -10, 10) + np.sign(log_odds) * 10 * beyond / (beyond + 10)
    return pl.Series(np.floor(1000 * squeezed).astype(np.int64)).clip(1 - CERTAIN_SCORE, CERTAIN_SCORE - 1)
