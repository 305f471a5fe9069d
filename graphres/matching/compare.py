"""Compares pairs of records field by field, as column expressions: there is no loop over pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import polars_ds as pds
from numpy.typing import NDArray

from graphres.matching.features import GENERATION, NAMES, feature_columns, part
from graphres.matching.kinds import KINDS, TEXT_KINDS, TEXT_STEPS, FieldKind
from graphres.matching.model import MatchField
from graphres.normalise.names import known_given_names, nickname_pairs, sound

MISSING = -1  # the level of a field that either record lacks


@dataclass(frozen=True)
class Compared:
    """One row for each field and one column for each pair."""

    levels: NDArray[np.int8]
    counts: NDArray[np.float32]  # how many records hold the commoner of the two values
    similarities: dict[int, NDArray[np.float64]]  # of text fields, by their row

    def take(self, pairs: NDArray[Any]) -> "Compared":
        return Compared(
            self.levels[:, pairs], self.counts[:, pairs], {at: row[pairs] for at, row in self.similarities.items()}
        )


@dataclass
class Records:
    """A frame of features, ready to compare. Pairs are given as row numbers, `a` and `b`."""

    fields: list[MatchField]
    features: pl.DataFrame
    rows: int  # that the fields' frequencies were counted in

    @cached_property
    def vectors(self) -> dict[str, Any]:
        texts = [field for field in self.fields if field.kind in TEXT_KINDS]
        if not texts:
            return {}
        from graphres.matching.text import vectors

        return {field.name: vectors(self.features[field.column], field.features, self.rows) for field in texts}

    @cached_property
    def _frame(self) -> pl.DataFrame:
        counts = [
            pl.col(field.column)
            .replace_strict(field.frequencies, default=field.rare, return_dtype=pl.Float32)
            .alias(part(field, "count"))
            for field in self.fields
        ]
        sounds = [
            pl.col(field.column).replace_strict(names, sound(names), default=None).alias(part(field, "sound"))
            for field in self.fields
            if field.kind in ("given_name", "family_name")
            for names in [self.features[field.column].drop_nulls().unique()]
        ]
        mailboxes = [
            pl.col(field.column).str.splitn("@", 2).struct[0].alias(part(field, "mailbox"))
            for field in self.fields
            if field.kind == "email"
        ]
        return self.features.select(*feature_columns(self.fields), *counts, *sounds, *mailboxes).rechunk()

    def prepared(self) -> Self:
        """With the work done that all comparisons share, so that threads can then make them."""
        _ = self._frame, self.vectors
        return self

    def compare(self, pairs: pl.DataFrame) -> Compared:
        both = self._frame[pairs["a"]].hstack(self._frame[pairs["b"]].select(pl.all().name.suffix("'")))
        for field in self.fields:
            both = _unswap(both, field, next((other for other in self.fields if other.name == field.swaps_with), None))
        levels = np.empty((len(self.fields), pairs.height), np.int8)
        counts = np.empty(levels.shape, np.float32)
        similarities = {}
        for at, field in enumerate(self.fields):
            mine, theirs = both[field.column], both[f"{field.column}'"]
            levels[at] = (mine != theirs).cast(pl.Int8).fill_null(MISSING).to_numpy()
            counts[at] = np.maximum(both[part(field, "count")].to_numpy(), both[part(field, "count") + "'"].to_numpy())
            unequal = np.flatnonzero(levels[at] == 1)
            if field.kind in TEXT_KINDS:
                from graphres.matching.text import similarity

                similarities[at] = np.ones(pairs.height)
                a, b = pairs["a"].to_numpy()[unequal], pairs["b"].to_numpy()[unequal]
                cosine = similarity(self.vectors[field.name], a, b)
                # The top level is for the same words. One other word can make another product, however long the title.
                is_slip = (
                    both.lazy()
                    .filter(mine != theirs)
                    .select(_slip_in_text(_Pair(field, self.fields)))
                    .collect()
                    .to_series()
                    .to_numpy()
                )
                similarities[at][unequal] = np.where(
                    is_slip | (cosine > 0.995), 0.95, np.minimum(cosine, 0.85 + 0.04 * cosine)
                )
                levels[at, unequal] = 1 + np.searchsorted(-np.array(TEXT_STEPS), -similarities[at][unequal])
            elif field.kind in _TESTS:
                pair, is_open = _Pair(field, self.fields), mine != theirs
                if field.kind == "email":  # its tests are slow, and few pairs can pass one
                    levels[at, unequal] = len(KINDS[field.kind].levels) - 1
                    is_open &= both.select(_near_mailboxes(pair) | (pair.edits <= 2)).to_series()
                tested = both.lazy().filter(is_open).select(_level(pair)).collect().to_series()
                levels[at, is_open.arg_true().to_numpy()] = tested.to_numpy()
            if field.kind == "given_name":
                other_generation = (both[GENERATION] != both[f"{GENERATION}'"]).fill_null(False).to_numpy()
                levels[at, other_generation] = len(KINDS[field.kind].levels) - 1
        return Compared(levels, counts, similarities)


def _unswap(both: pl.DataFrame, one: MatchField, other: MatchField | None) -> pl.DataFrame:
    """Where two fields agree crosswise and not straight, the second record has them the wrong way round."""
    if other is None:
        return both
    a1, a2, b1, b2 = (pl.col(name) for name in (one.column, other.column, f"{one.column}'", f"{other.column}'"))
    crossed = ((a1 == b2) | (a2 == b1)).fill_null(False) & ~((a1 == b1) | (a2 == b2)).fill_null(False)
    parts = ["", "count", *{"given_name": ["sound"], "email": ["mailbox"]}.get(one.kind, [])]
    names = [(part(one, name) + "'", part(other, name) + "'") for name in parts]
    return both.with_columns(
        pl.when(crossed).then(y).otherwise(x).alias(x) for pair in names for x, y in (pair, pair[::-1])
    )


@dataclass(frozen=True)
class _Pair:
    """The two values of a field, which differ."""

    field: MatchField
    fields: list[MatchField]  # all of them

    def part(self, name: str = "") -> tuple[pl.Expr, pl.Expr]:
        return pl.col(part(self.field, name)), pl.col(part(self.field, name) + "'")

    @property
    def edits(self) -> pl.Expr:
        edits: pl.Expr = pds.str_osa(*self.part())
        return edits

    @property
    def shortest(self) -> pl.Expr:
        return pl.min_horizontal(value.str.len_bytes() for value in self.part())

    @property
    def longest(self) -> pl.Expr:
        return pl.max_horizontal(value.str.len_bytes() for value in self.part())

    @property
    def one_starts_the_other(self) -> pl.Expr:
        a, b = self.part()
        return a.str.starts_with(b) | b.str.starts_with(a)

    @property
    def is_typo(self) -> pl.Expr:
        return (self.edits <= 1 + (self.shortest >= 8).cast(pl.UInt32)) & (self.longest >= 4)

    @property
    def is_one_slip(self) -> pl.Expr:
        """In a number. Not in its last place, which is where the next one issued differs."""
        a, b = self.part()
        return (self.edits == 1) & (a.str.head(-1) != b.str.head(-1))

    @property
    def sounds_alike(self) -> pl.Expr:
        a, b = self.part("sound")
        return (a == b) & (a.str.len_bytes() >= 2) & (self.longest >= 5)

    @property
    def is_among_the_names(self) -> pl.Expr:
        a, b = self.part()
        within = pl.col(f"{NAMES}'").str.contains(" " + a + " ", literal=True) | pl.col(NAMES).str.contains(
            " " + b + " ", literal=True
        )
        return within & (self.shortest > 1)


def _level(pair: _Pair) -> pl.Expr:
    tests = _TESTS[pair.field.kind](pair)
    level = pl.lit(len(tests) + 1, pl.Int8)
    for number, test in reversed(list(enumerate(tests, 1))):
        level = pl.when(test).then(pl.lit(number, pl.Int8)).otherwise(level)
    return level


def _slip_in_text(pair: _Pair) -> pl.Expr:
    """They differ in spacing, or by a letter or two of a longer word. A digit or a short word is no slip."""
    a, b = (text.str.replace_all(" ", "", literal=True) for text in pair.part())
    marks_a, marks_b = (text.str.replace_all(r"[a-z]{3,}| ", "") for text in pair.part())
    edits: pl.Expr = pds.str_osa(a, b)
    return (a == b) | ((marks_a == marks_b) & (edits <= (pair.shortest // 7).clip(0, 2)))


def _given_name(pair: _Pair) -> list[pl.Expr]:
    a, b = pair.part()
    known = known_given_names().implode()
    two_names = a.is_in(known) & b.is_in(known)  # Mark is no slip for Mary
    nickname = pl.concat_str(a, b, separator=" ").is_in(nickname_pairs().implode())
    short_form = pair.one_starts_the_other & (pair.shortest >= 3)
    return [
        nickname | ((pair.is_typo | short_form | pair.sounds_alike) & ~two_names),
        pair.is_among_the_names,
        pair.one_starts_the_other & (pair.shortest <= 2),
        (pair.edits * 3 <= pair.longest) | (pds.str_jw(a, b) >= 0.88),
    ]


def _family_name(pair: _Pair) -> list[pl.Expr]:
    return [
        pair.is_typo,
        pair.is_among_the_names,
        pair.sounds_alike | (pair.edits * 3 <= pair.longest) | (pds.str_jw(*pair.part()) >= 0.88),
    ]


def _date(pair: _Pair) -> list[pl.Expr]:
    a, b = (value.cast(pl.Int32) for value in pair.part())
    day_for_month = (a // 10_000 == b // 10_000) & (a % 100 == b // 100 % 100) & (b % 100 == a // 100 % 100)
    return [day_for_month | (pair.edits == 1), (a - b).abs() <= 20_000]


def _near_mailboxes(pair: _Pair) -> pl.Expr:
    a, b = pair.part("mailbox")
    edits: pl.Expr = pds.str_osa(a, b)
    return edits * 5 <= pl.min_horizontal(a.str.len_bytes(), b.str.len_bytes())


def _email(pair: _Pair) -> list[pl.Expr]:
    mailbox_a, mailbox_b = pair.part("mailbox")
    # ann2@ and ann3@ are how two Anns are told apart.
    numbered_alike = mailbox_a.str.strip_chars_start(_LETTERS) == mailbox_b.str.strip_chars_start(_LETTERS)
    same_stem = mailbox_a.str.strip_chars_end("0123456789") == mailbox_b.str.strip_chars_end("0123456789")
    # An email that is made of its owner's name is like another just as far as the names are: that is no more evidence.
    echoes = [
        mailbox_a.str.contains(mine, literal=True) & mailbox_b.str.contains(theirs, literal=True)
        for mine, theirs in (_Pair(name, pair.fields).part() for name in pair.fields if name.kind == "family_name")
    ]
    is_echo = pl.any_horizontal(False, *echoes).fill_null(False)
    plausible = (numbered_alike | ~same_stem) & (~is_echo | (mailbox_a == mailbox_b))
    return [
        plausible & (pair.edits <= 1 + (pair.shortest >= 22).cast(pl.UInt32)),
        plausible & _near_mailboxes(pair) & (~is_echo | (pair.edits <= 2)),
    ]


def _phone(pair: _Pair) -> list[pl.Expr]:
    a, b = pair.part()
    return [a.str.ends_with(b) | b.str.ends_with(a) | pair.is_one_slip]


def _address(pair: _Pair) -> list[pl.Expr]:
    (street, other_street), (number, other_number), (unit, other_unit) = map(pair.part, ("street", "number", "unit"))
    shortest = pl.min_horizontal(street.str.len_bytes(), other_street.str.len_bytes())
    cut_short = (street.str.starts_with(other_street) | other_street.str.starts_with(street)) & (shortest >= 3)
    same_street = cut_short | (pds.str_osa(street, other_street) * 4 <= shortest)
    same_door = number.eq_missing(other_number) & (unit == other_unit).fill_null(True)
    return [same_street & same_door, (pair.edits * 4 <= pair.longest) & (same_door | (pair.edits == 1)), same_street]


def _code(pair: _Pair) -> list[pl.Expr]:
    (a, b), (text, other_text) = pair.part(), pair.part("text")
    stem_a, stem_b = (code.str.head(pl.max_horizontal(code.str.len_bytes().cast(pl.Int32) - 2, 5)) for code in (a, b))
    return [
        other_text.str.contains(a, literal=True) | text.str.contains(b, literal=True),
        other_text.str.contains(stem_a, literal=True) | text.str.contains(stem_b, literal=True),
    ]


def _postcode(pair: _Pair) -> list[pl.Expr]:
    return [(pair.edits == 1) | pair.one_starts_the_other]


def _word(pair: _Pair) -> list[pl.Expr]:
    return [pair.is_typo, (pair.edits * 3 <= pair.longest) | (pair.one_starts_the_other & (pair.shortest >= 4))]


def _number(pair: _Pair) -> list[pl.Expr]:
    a, b = (value.cast(pl.Float64) for value in pair.part())
    gap = (a - b).abs() / pl.max_horizontal(a.abs(), b.abs())
    return [gap <= 0.05, gap <= 0.25]


_LETTERS = "abcdefghijklmnopqrstuvwxyz._-"
# For two values that differ, a test for each level between "exact" and "different". The first that holds counts.
_TESTS: dict[FieldKind, Callable[[_Pair], list[pl.Expr]]] = {
    "given_name": _given_name,
    "family_name": _family_name,
    "birth_date": _date,
    "date": _date,
    "email": _email,
    "phone": _phone,
    "id_number": lambda pair: [pair.is_one_slip | ((pair.edits == 1) & pair.part()[0].str.contains(r"^\d{7,}$"))],
    "address": _address,
    "postcode": _postcode,
    "code": _code,
    "word": _word,
    "number": _number,
}
