"""What a sample of one column looks like."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from graphres.core.scalar import where
from graphres.model.terms import DateOrder
from graphres.normalise.headers import hints_in
from graphres.normalise.languages import any_listed, listed
from graphres.normalise.names import in_western_order, known_given_names, parse_name
from graphres.normalise.placeholders import is_filler_in_any_language
from graphres.normalise.text import words
from graphres.normalise.times import UnclearOrder, parse_days

_MONTH_FIRST_REGIONS = ("US", "PH")


@dataclass
class Profile:
    """A column's name, and its cells in a sample of rows."""

    name: str
    sample: pl.Series
    region: str

    @cached_property
    def values(self) -> pl.Series:
        """In lower case, without blanks and fillers."""
        values = self.sample.drop_nulls().alias("value").to_frame().filter(~is_filler_in_any_language(pl.col("value")))
        return values["value"].str.slice(0, 1000).str.to_lowercase()

    @cached_property
    def squeezed(self) -> pl.Series:
        """Every cell's letters and digits, in lower case."""
        return self.sample.str.head(200).str.to_lowercase().str.replace_all(r"[\W_]+", "")

    @cached_property
    def _hashes(self) -> NDArray[np.uint64]:
        return self.squeezed.hash().to_numpy()

    @cached_property
    def _is_filled(self) -> NDArray[np.bool]:
        return self.sample.is_not_null().to_numpy()

    @cached_property
    def hints(self) -> set[str]:
        return hints_in(self.name)

    @cached_property
    def words(self) -> pl.Series:
        return words(self.values)

    @cached_property
    def vocabulary(self) -> set[str]:
        return set(self.words.str.split(" ").explode())

    @cached_property
    def length(self) -> float:
        """The mean number of words."""
        return mean(self.words.str.count_matches(" ", literal=True)) + 1

    @cached_property
    def filled(self) -> float:
        return len(self.values) / max(len(self.sample), 1)

    @cached_property
    def uniqueness(self) -> float:
        return self.values.n_unique() / max(len(self.values), 1)

    @cached_property
    def numbers(self) -> pl.Series:
        """The values as plain numbers, with null for any that is not one."""
        return self.values.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)

    @cached_property
    def names(self) -> pl.Series:
        """The values read as people's names."""
        parsed = parse_name(self.values)
        return where(parsed["script"].is_null(), in_western_order(parsed["name"]), parsed["name"])

    @cached_property
    def given_names(self) -> float:
        """The share of values that start with a known given name."""
        return mean(self.names.str.extract(r"^(\w+)").is_in(known_given_names()))

    @cached_property
    def family_names(self) -> float:
        """The share of values that end in a known family name."""
        return mean(self.names.str.extract(r"(\w+)$").is_in(listed("family_names")))

    @cached_property
    def trade_words(self) -> float:
        """The share of values that end in a word which many do, but which is no known name, as "Diner" is not."""
        last = self.names.str.extract(r" (\w{3,})$").alias("word").to_frame()
        is_name = pl.col("word").is_in(listed("family_names") | known_given_names())
        return mean(last.select(~is_name & (pl.len().over("word") >= max(2, 0.03 * last.height))).to_series())

    @cached_property
    def family_first(self) -> bool:
        """Whether these are whole names that mostly have a known given name second, and not first."""
        second = mean(self.names.str.extract(r"^\w+ (\w+)").is_in(known_given_names()))
        return second > 0.3 and second > 2 * self.given_names

    @cached_property
    def organisations(self) -> float:
        """The share of values that have a word such as "Bank", or end in one such as "Ltd"."""
        return mean(self.words.str.contains(rf"\b{any_listed('organisation_words')}\b| {any_listed('legal_forms')}$"))

    @cached_property
    def date_order(self) -> DateOrder:
        """As the column settles it, or else as the region writes dates."""
        try:
            days = parse_days(self.values, None)
        except UnclearOrder:
            return "mdy" if self.region in _MONTH_FIRST_REGIONS else "dmy"
        return "dmy" if days.equals(self._days_with_the_day_first) else "mdy"

    @cached_property
    def years(self) -> pl.Series:
        """Of the values that are dates."""
        is_day_first = self.date_order == "dmy"
        return (self._days_with_the_day_first if is_day_first else parse_days(self.values, "mdy")).dt.year()

    @cached_property
    def _days_with_the_day_first(self) -> pl.Series:
        return parse_days(self.values, "dmy")

    def share(self, pattern: str) -> float:
        """Return the share of values in which a pattern is found."""
        return mean(self.values.str.contains(pattern))

    def inside(self, other: "Profile") -> float:
        """Return the share of this column's values that are part of the other's value in the same row."""
        both = pl.DataFrame({"part": self.sample, "whole": other.sample}).drop_nulls("part")
        both = both.select(pl.all().str.to_lowercase())
        return mean(both.select(pl.col("whole").str.contains(pl.col("part"), literal=True)).to_series())

    def beside(self, other: "Profile") -> float:
        """Return the share of the rows with a value here that have one in the other column too."""
        return self._share_of_filled(other._is_filled)

    def same_as(self, other: "Profile") -> float:
        """Return the share of this column's values that the other column has in the same row."""
        return self._share_of_filled(self._hashes == other._hashes)

    def _share_of_filled(self, test: NDArray[np.bool]) -> float:
        return int(np.count_nonzero(test & self._is_filled)) / max(self.sample.count(), 1)


def mean(values: pl.Series) -> float:
    """Return the mean of numbers or truth values, in which null counts as 0."""
    return float(values.sum() or 0) / max(len(values), 1)
