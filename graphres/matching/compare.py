"""Compares pairs of records field by field: many pairs as column expressions, or a few a value at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphres.core.frames import in_parallel
from graphres.core.scalar import NULL, EagerValues, LazyValues, SingleValue, shared_words, where
from graphres.matching import custom
from graphres.matching.conflicts import conflict_tests, possible_conflicts, wording_of
from graphres.matching.features import EACH, feature_columns, part
from graphres.matching.kinds import SET_KINDS, TEXT_KINDS, TEXT_STEPS, different, title_of
from graphres.matching.levels import (
    Pair,
    are_equally_long,
    compare_words,
    is_slip_in_text,
    level,
    may_be_alike_emails,
    words_in_shorter,
)
from graphres.model.matching import MatchField
from graphres.normalise.names import sound

BATCH = 100_000  # pairs that are compared at a time
MISSING = -1  # the level of a field that either record lacks
# Where a pair's ends are: in one source or in two, neither duplicate-free; or else in one, or in two, that is.
INSIDE, BETWEEN, WITHIN, ACROSS = range(4)

Features = Mapping[str, Any]  # of one record, by column


class RowLikeness(NamedTuple):
    """How alike the whole rows of some pairs are. All is 0 if the model has no such field."""

    containment: NDArray[
        np.float32
    ]  # the share of the shorter row that is in the longer, with rare words weighing most
    likeness: NDArray[np.float32]  # between that and their cosine: the geometric mean
    overlap: NDArray[np.float32]  # what the likeness would be if all words weighed the same
    has_another_word: NDArray[np.bool]  # the titles are the same but for a word or two, such as a colour
    has_same_words: NDArray[np.bool]  # but for their order, their spacing, or a slip in a long one
    title_words: NDArray[np.int16]  # in the shorter title

    @classmethod
    def blank(cls, pairs: int) -> Self:
        return cls(*(np.zeros(pairs, dtype) for dtype in (np.float32, np.float32, np.float32, bool, bool, np.int16)))


@dataclass(frozen=True)
class Compared:
    """What was found for some pairs. The last axis of each array is the pair, and the one before it the field."""

    levels: NDArray[np.int8]
    counts: NDArray[np.float32]  # how many records hold the commoner of the two values
    conflicts: NDArray[np.int16]  # flags of `Conflict`
    pairing: NDArray[np.int8]  # INSIDE, BETWEEN, WITHIN or ACROSS
    similarities: dict[int, NDArray[np.float64]]  # of text fields, by their place among the fields
    rows: RowLikeness
    affinity: NDArray[np.float64] | None = None  # what references add to the log-odds, if they are weighed

    @classmethod
    def blank(cls, fields: int, pairs: int) -> Self:
        levels, counts = np.full((fields, pairs), MISSING, np.int8), np.ones((fields, pairs), np.float32)
        return cls(levels, counts, np.zeros(pairs, np.int16), np.zeros(pairs, np.int8), {}, RowLikeness.blank(pairs))

    @classmethod
    def joined(cls, batches: list[Self]) -> Self:
        """Put together what was found for several batches of pairs."""
        arrays = zip(*((one.levels, one.counts, one.conflicts, one.pairing) for one in batches), strict=True)
        levels, counts, conflicts, pairing = (np.concatenate(each, axis=-1) for each in arrays)
        similarities = {at: np.concatenate([one.similarities[at] for one in batches]) for at in batches[0].similarities}
        rows = RowLikeness(*map(np.concatenate, zip(*(one.rows for one in batches), strict=True)))
        return cls(levels, counts, conflicts, pairing, similarities, rows)

    def take(self, pairs: NDArray[Any]) -> "Compared":
        """Return what was found for the pairs at these places."""
        arrays = (one[..., pairs] for one in (self.levels, self.counts, self.conflicts, self.pairing))
        similarities = {at: row[pairs] for at, row in self.similarities.items()}
        return Compared(*arrays, similarities, RowLikeness(*(one[pairs] for one in self.rows)))  # type: ignore[call-arg, arg-type]


def pairings(duplicate_free: Collection[str], sources: pl.Series, others: pl.Series) -> NDArray[np.int8]:
    """Return INSIDE, BETWEEN, WITHIN or ACROSS for the pairs whose ends are of these sources."""
    has_an_end = sources.is_in(list(duplicate_free)) | others.is_in(list(duplicate_free))
    return (2 * has_an_end.cast(pl.Int8) + (sources != others).cast(pl.Int8)).to_numpy()


@dataclass
class Records:
    """A frame of features, ready to compare. Pairs are given as row numbers, `a` and `b`."""

    fields: list[MatchField]
    features: pl.DataFrame
    rows: int  # that the fields' frequencies were counted in
    duplicate_free: Collection[str] = ()

    @cached_property
    def vectors(self) -> dict[str, Any]:
        """The TF-IDF vectors of each text field and of the whole row, by the field's name."""
        texts = [field for field in self.fields if field.kind in (*TEXT_KINDS, "row")]
        if not texts:
            return {}
        from graphres.matching.text import vectors

        return {field.name: vectors(self.features[field.column], field.features, self.rows) for field in texts}

    @cached_property
    def _frame(self) -> pl.DataFrame:
        def sounds(names: pl.Series) -> pl.Series:
            distinct = names.drop_nulls().unique()
            return names.replace_strict(distinct, sound(distinct), default=None, return_dtype=pl.String)

        derived = dict(_derived(self.fields, self.features.get_column, sounds))
        return self.features.select(feature_columns(self.fields)).with_columns(**derived).rechunk()

    def prepared(self) -> Self:
        """Do the work that all comparisons share, so that threads can then make them."""
        _ = self._frame, self.vectors
        return self

    def compare_many(self, pairs: pl.DataFrame) -> Compared:
        """Return what `compare` does, on every core."""
        return Compared.joined(in_parallel(self.prepared().compare, [*pairs.iter_slices(BATCH)] or [pairs]))

    def compare(self, pairs: pl.DataFrame) -> Compared:
        both = self._frame[pairs["a"]].hstack(self._frame[pairs["b"]].select(pl.all().name.suffix("'")))
        for one in (one for one in self.fields if one.kind in SET_KINDS and self._frame[part(one, EACH)].count()):
            shared = _shared_value(Pair(one, self.fields, _columns))
            both = both.with_columns(
                shared.fill_null(pl.col(name)).alias(name) for name in (one.column, f"{one.column}'")
            )
        for one, other, names in _swaps(self.fields):
            crossed = Pair(one, self.fields, _columns).is_swapped_with(other)
            both = both.with_columns(pl.when(crossed).then(f"{y}'").otherwise(f"{x}'").alias(f"{x}'") for x, y in names)
        compared = Compared.blank(len(self.fields), pairs.height)
        for at, field in enumerate(self.fields):
            self._compare_field(at, field, both, pairs, compared)
        is_open = possible_conflicts(self.fields, compared.levels)
        for conflict, *tests in conflict_tests(self.fields, _columns):
            places = np.flatnonzero(is_open[conflict])
            for test in tests:
                places = places[_evaluated(both, places, test().fill_null(False))] if len(places) else places
            compared.conflicts[places] |= np.int16(conflict)
        if self.duplicate_free or self.fields[-1].kind == "row":
            compared.pairing[:] = pairings(
                self.duplicate_free, *(self.features["source"].gather(pairs[end]) for end in "ab")
            )
        return compared

    def _compare_field(
        self, at: int, field: MatchField, both: pl.DataFrame, pairs: pl.DataFrame, into: Compared
    ) -> None:
        """Fill in one field's levels and counts. `both` has each pair's two rows of features side by side."""
        pair, levels, last = Pair(field, self.fields, _columns), into.levels[at], different(field)
        if field.kind == "row":
            self._compare_rows(field, both, pairs, into.rows)
            return
        is_open = both[field.column] != both[f"{field.column}'"]
        levels[:] = (is_open.cast(pl.Int8) * last).fill_null(MISSING).to_numpy()
        into.counts[at] = both.select(pl.max_horizontal(pair.part("count"))).to_series().to_numpy()
        if field.kind == "email" and not field.comparison:
            is_open &= both.select(may_be_alike_emails(pair)).to_series()
        tested, places = both.lazy().filter(is_open), is_open.arg_true().to_numpy()
        if field.comparison:
            alike = custom.similarity(field.comparison, *tested.select(pair.part()).collect())
            # From 1, which is exact, through the kind's levels to 0.5, which is different.
            levels[places] = np.ceil(np.minimum((1 - alike) * 2 * (last - 1), last))
            levels[places[alike <= 0.5]] = last
            levels[places] = np.maximum(levels[places], alike < 1)
        elif field.kind in TEXT_KINDS:
            alike = into.similarities[at] = np.ones(pairs.height)
            alike[places] = self._similarity(pair, pairs[places], tested)
            levels[places] = 1 + np.searchsorted(-np.array(TEXT_STEPS), -alike[places])
        elif last > 1:
            counted = tested.with_columns(edits=pair.edits).select(level(replace(pair, known_edits=pl.col("edits"))))
            levels[places] = counted.collect().to_series().to_numpy()

    def _compare_rows(self, field: MatchField, both: pl.DataFrame, pairs: pl.DataFrame, into: RowLikeness) -> None:
        from graphres.matching.text import may_differ_slightly, similarity

        (matrix, lengths, *_), a, b = self.vectors[field.name], pairs["a"].to_numpy(), pairs["b"].to_numpy()
        (cosine, shared), sizes = similarity(matrix, a, b), np.diff(matrix.indptr).clip(1)
        into.overlap[:] = shared / (np.minimum(sizes[a], sizes[b]) ** 0.75 * np.maximum(sizes[a], sizes[b]) ** 0.25)
        ratio = np.maximum(lengths[a], lengths[b]) / np.minimum(lengths[a], lengths[b]).clip(1)
        into.containment[:], into.likeness[:] = np.minimum(cosine * ratio, 1), np.minimum(cosine * np.sqrt(ratio), 1)
        if title := title_of(self.fields):
            mine, theirs = Pair(title, self.fields, _columns).part()
            places = np.flatnonzero(into.containment > 0.1)
            into.title_words[places] = _evaluated(both, places, words_in_shorter(mine, theirs))
            if not title.equivalents:  # which the vectors do not know
                may_be_respaced = _evaluated(both, places, are_equally_long(mine, theirs))
                places = places[may_be_respaced | may_differ_slightly(self.vectors[title.name], a[places], b[places])]
            for found in both.select(mine, theirs)[places].select(**compare_words(mine, theirs)):
                getattr(into, found.name)[places] = found.fill_null(False).to_numpy()

    def _similarity(self, pair: Pair[pl.Expr], pairs: pl.DataFrame, both: pl.LazyFrame) -> NDArray[np.float64]:
        """Return the cosine, but keep the top level for the same words: one other word can make another product."""
        from graphres.matching.text import similarity

        cosine, _ = similarity(self.vectors[pair.field.name].matrix, pairs["a"].to_numpy(), pairs["b"].to_numpy())
        is_slip = cosine > 0.2  # counting the edits of long texts is slow, so the unlike ones are spared it
        is_slip[is_slip] = (
            both.filter(pl.Series(is_slip)).select(is_slip_in_text(pair)).collect().to_series().to_numpy()
        )
        return np.where(is_slip | (cosine > 0.995), 0.95, np.minimum(cosine, 0.85 + 0.04 * cosine))


def compare_rows(
    fields: list[MatchField], rows: int, row: Features, others: Sequence[Features], duplicate_free: Collection[str] = ()
) -> Compared:
    """Compare one record with a few others, with the result that `Records.compare` gives."""
    if any(field.kind in (*TEXT_KINDS, "row") or field.comparison for field in fields):  # these have only columns' code
        columns = dict.fromkeys(["source", *feature_columns(fields)], pl.String)
        features = pl.DataFrame([[one[name] for name in columns] for one in (row, *others)], columns, orient="row")
        pairs = pl.DataFrame({"a": [0] * len(others), "b": range(1, features.height)}, dict.fromkeys("ab", pl.UInt32))
        return Records(fields, features, rows, duplicate_free).compare(pairs)
    compared, ready = Compared.blank(len(fields), len(others)), _ready(fields, row)
    for place, other_row in enumerate(others):
        mine, theirs = dict(ready), _ready(fields, other_row)

        def both(name: str, mine: Features = mine, theirs: Features = theirs) -> tuple[SingleValue, SingleValue]:
            return mine[name], theirs[name]

        for one in (
            one for one in fields if one.kind in SET_KINDS and (row[part(one, EACH)] or other_row[part(one, EACH)])
        ):
            if (shared := _shared_value(Pair(one, fields, both))).value:
                mine[one.column] = theirs[one.column] = shared
        for one, other, names in _swaps(fields):
            if Pair(one, fields, both).is_swapped_with(other).value:
                theirs.update({x: theirs[y] for x, y in names})
        for at, field in enumerate(fields):
            pair = Pair(field, fields, both)
            compared.levels[at, place] = _level_of_values(pair)
            compared.counts[at, place] = max(count.value for count in pair.part("count"))
        is_open = possible_conflicts(fields, compared.levels[:, place : place + 1])
        compared.conflicts[place] = sum(
            one for one, *tests in conflict_tests(fields, both) if is_open[one][0] and all(t().value for t in tests)
        )
    if duplicate_free and others:
        compared.pairing[:] = pairings(
            duplicate_free, pl.Series([row["source"]]), pl.Series([one["source"] for one in others])
        )
    return compared


def _evaluated(both: pl.DataFrame, places: NDArray[np.intp], expression: pl.Expr) -> NDArray[Any]:
    """Return an expression's values for the pairs at these places."""
    rows = both.select(*dict.fromkeys(expression.meta.root_names()))
    return (rows if len(places) == rows.height else rows[places]).select(expression).to_series().to_numpy()


def _level_of_values(pair: Pair[SingleValue]) -> int:
    a, b = pair.part()
    if a.value is None or b.value is None:
        return MISSING
    if a.value == b.value:
        return 0
    found = level(pair)
    return int(found.value if isinstance(found, SingleValue) else found)


def _shared_value(pair: Pair[LazyValues]) -> LazyValues:
    """Return the least value that two cells have in common, if either lists several; or else null."""
    (a, b), (each, other_each) = pair.part(), pair.part(EACH)
    return shared_words(each.fill_null(a), other_each.fill_null(b)).str.extract(r"^(\S+)")


def _ready(fields: list[MatchField], row: Features) -> dict[str, SingleValue]:
    values = {name: SingleValue(value) for name, value in row.items()}
    return values | dict(_derived(fields, values.__getitem__, lambda name: sound(name) if name.value else NULL))


def _derived(
    fields: list[MatchField], column: Callable[[str], EagerValues], sounds: Callable[[EagerValues], EagerValues]
) -> Iterator[tuple[str, EagerValues]]:
    """Yield the further columns that the tests need, and each field's own with equivalents and no placeholders."""
    for field in (field for field in fields if field.kind != "row"):
        values = column(field.column)
        if field.placeholders:
            values = where(~values.is_in(field.placeholders.keys()), values)
        if field.equivalents:
            values = values.replace_strict(field.equivalents, default=None, return_dtype=pl.String).fill_null(values)
        if field.placeholders or field.equivalents:
            yield field.column, values
        yield (
            part(field, "count"),
            values.replace_strict(field.frequencies, default=field.rare, return_dtype=pl.Float32),
        )
        if field.kind in ("given_name", "family_name"):
            yield part(field, "sound"), sounds(values)
        elif field.kind == "email":
            yield part(field, "mailbox"), values.str.replace("(?s)@.*", "")
        if field.is_title:
            yield part(field, "wording"), wording_of(values)


def _swaps(fields: list[MatchField]) -> Iterator[tuple[MatchField, MatchField, list[tuple[str, str]]]]:
    """Yield each two fields that people mix up, and the columns that then change places."""
    for one in fields:
        if other := next((other for other in fields if one.swaps_with and other.name == one.swaps_with), None):
            parts = ["", "count", *{"given_name": ["sound"], "email": ["mailbox"]}.get(one.kind, [])]
            names = [(part(one, name), part(other, name)) for name in parts]
            yield one, other, [*names, *((y, x) for x, y in names)]


def _columns(name: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.col(name), pl.col(f"{name}'")
