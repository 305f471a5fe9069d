"""Scores one record against a few, and finds those few, with the batch's model and without its cost for each call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphres.core.index import Index
from graphres.matching import blocking
from graphres.matching.candidates import Scorer
from graphres.matching.compare import Features, compare_rows
from graphres.matching.weigh import Weighed, weigh

NEAREST = 20  # records that share most of a text's rare words
OF_A_CROWD = 3  # records of a block over the cap: enough to find an entity that fills it

Block = tuple[str, int]  # the number of a rule or the name of a text field, and a hash


@dataclass
class RowScorer:
    batch: Scorer

    def weigh(self, row: Features, others: Sequence[Features], affinity: float = 0) -> Weighed:
        model, blanked = self.batch.model, [self._blanked(one) for one in (row, *others)]
        compared = compare_rows(model.fields, model.rows, blanked[0], blanked[1:], model.duplicate_free)
        return weigh(model, replace(compared, affinity=np.full(len(others), affinity)))

    def blocks(self, row: Features) -> list[Block]:
        """Return the record's blocks under each rule; and, if the model seeks neighbours, one for each of its words."""
        model = self.batch.model
        found = blocking.blocks_of_row(model.fields, model.rules, row)
        blocks = [(str(rule), block) for rule, own in enumerate(found) for block in own]
        for name in model.neighbours:
            blocks += [(f":{name}", word) for word in set(blocking.hashes_of(*(row[f":{name}"] or "").split()))]
        return blocks

    def rows_in(self, block: Block) -> NDArray[np.uint32]:
        return self.indexes[block[0]][block[1]]

    def share_a_block(self, row: Features, other: Features) -> bool:
        """Test whether a rule pairs two stored records: they are in one block, and it is not over the cap."""
        both = {*self.blocks(row)} & {*self.blocks(other)}
        return any(len(self.rows_in(block)) <= blocking.MAX_BLOCK for block in both)

    @cached_property
    def indexes(self) -> dict[str, Index]:
        batch = self.batch
        indexes = {str(rule): Index(one.rows["block"], one.rows["a"]) for rule, one in enumerate(batch.blocks)}
        for name in batch.model.neighbours:
            words = batch.features.select(word=pl.col(f":{name}").str.split(" ").list.unique()).with_row_index()
            words = words.explode("word").drop_nulls()
            indexes[f":{name}"] = Index(words["word"].hash(), words["index"])
        return indexes

    @cached_property
    def overly_common_values(self) -> dict[str, set[str]]:
        """The values of each column that so many records hold that they count as blank."""
        columns = ((self.batch.features[name], hashes) for name, hashes in self.batch.overly_common.items())
        return {
            one.name: set(one.filter(blocking.hashed(one).is_in(hashes.implode())).unique()) for one, hashes in columns
        }

    def _blanked(self, row: Features) -> Features:
        return {**row, **{name: None for name, values in self.overly_common_values.items() if row[name] in values}}


def worth_comparing(blocks: Iterator[tuple[Block, Sequence[int]]]) -> set[int]:
    """Return the records of each block, or a few if it is over the cap; but of those that share words, the nearest."""
    found: set[int] = set()
    nearness: dict[int, float] = {}
    for (name, _), records in blocks:
        is_over_cap = len(records) >= blocking.MAX_BLOCK
        if not name.startswith(":"):
            found.update(records[:OF_A_CROWD] if is_over_cap else records)
            continue
        for record in () if is_over_cap else records:
            nearness[record] = nearness.get(record, 0) + 1 / len(records)
    return found.union(sorted(nearness, key=lambda record: (-nearness[record], record))[:NEAREST])
