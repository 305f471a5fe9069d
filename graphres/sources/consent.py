"""Reads a cell as an answer on consent, and dates the answers that have no time of their own."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Self

import polars as pl

from graphres.config import Config
from graphres.config.sources import Consent
from graphres.core.errors import GraphresError
from graphres.normalise.placeholders import is_filler
from graphres.normalise.word_lists import word_lists
from graphres.sources.rows import Remarks

TICK = timedelta(microseconds=1)
UNKNOWN_WORD = "unknown word, taken as no"

_WORDS = word_lists("consent")


@dataclass(frozen=True)
class AnswerClock:
    """The dates that one run gives to answers. They never go back, whatever its as-of date."""

    earliest: datetime  # later than every answer that the last run knew
    undated_yes: datetime
    undated_no: datetime  # no yes that this run knows is later, once `after` has been told of them
    horizon: datetime  # a time after this is in the future

    @classmethod
    def of(cls, as_of: datetime, last_answer: str) -> Self:
        now, earliest = datetime.now(UTC).replace(tzinfo=None), datetime.fromisoformat(last_answer) + TICK
        today = max(min(as_of, now), earliest)
        return cls(earliest, today, today, now if as_of <= now else as_of + timedelta(days=1))

    def after(self, times: list[datetime]) -> Self:
        """Return the clock once answers with these times have been read."""
        return replace(self, undated_no=max([self.undated_no, *times]))

    def credible(self, time: pl.Expr) -> pl.Expr:
        """Return a time, or null if it is in the future."""
        return pl.when(time <= self.horizon).then(time)

    def of_written(self, second: pl.Expr, is_yes: pl.Expr) -> pl.Expr:
        """Date an answer that FastPath took during a `second`. Within it, a no comes after any yes."""
        within = pl.when(is_yes).then(second).otherwise(second + (timedelta(seconds=1) - TICK))
        return pl.max_horizontal(within, pl.lit(self.earliest))


def answer_in(text: pl.Expr, consent: Consent) -> pl.Expr:
    """Read text as yes (true), or as no answer (null) if it is blank or a filler. Anything else is a no."""
    yes = pl.Series(consent.yes or _WORDS["yes"]).to_frame().select(_as_word(pl.first())).to_series()
    is_answer = _is_known_word(text) | ~is_filler(text) & text.is_not_null()
    return pl.when(_as_word(text).is_in(yes.implode())).then(True).when(is_answer).then(False)


def is_now_yes(text: pl.Expr, consent: Consent, former: Consent | None) -> pl.Expr:
    """Test for a cell that the `former` settings took for a no, and that today's say is a yes."""
    if not former or former == consent or former.column != consent.column:
        return pl.lit(False)
    return (answer_in(text, consent) & ~answer_in(text, former)).fill_null(False)


def report_unknown_words(remarks: Remarks, source: str, consent: Consent, values: pl.LazyFrame) -> None:
    """Report those of the (value, count) rows of a consent column that count as a no only for not being a yes."""
    totals, text = values.drop_nulls().group_by("value").sum(), pl.col("value")
    unknown = totals.filter(~answer_in(text, consent), ~_is_known_word(text), not consent.yes)
    remarks.reject(source, consent.column, unknown.with_columns(reason=pl.lit(UNKNOWN_WORD)).collect())


def check_not_inverted(config: Config) -> None:
    """Raise if a consent column's name says that true means no, and the settings do not say which words mean yes."""
    for name, consent in config.consents.items():
        if not consent.yes and is_inverted(consent.column):
            raise GraphresError(
                f'In "{consent.column}" (named in {config.place(name, "consent")}), true seems to mean that someone '
                f'has opted out. Say which values mean yes: consent = {{ column = "{consent.column}", '
                'yes = ["false", "no", "0"] }.'
            )


def is_inverted(column: str) -> bool:
    """Test whether a column's name, such as "HasOptedOutOfEmail" or "do_not_call", asks about refusal."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", column).casefold())
    return bool({*words} & {*_WORDS["refusal_words"]}) or any(one in "".join(words) for one in _WORDS["refusal_stems"])


def _as_word(text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase().str.replace_all(r"[\s_]|\b-\b", "").str.strip_suffix(".0")


def _is_known_word(text: pl.Expr) -> pl.Expr:
    return _as_word(text).is_in([*_WORDS["yes"], *_WORDS["no"]])
