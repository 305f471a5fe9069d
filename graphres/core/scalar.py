"""Lets a normaliser, comparison or rule of evidence be written once, for a Polars column and for a single value.

A Polars operation costs about 60 µs however few rows it has, and matching one record takes a thousand of them. So
FastPath and `explain` pass a `SingleValue` where a run passes a column. mypy checks a function that takes `Values`
once for each type, and so refuses one that uses a method which `SingleValue` lacks.
"""

import math
import operator
import re
from collections.abc import Callable, Container, Mapping
from functools import cache, lru_cache
from typing import Any, TypeVar

import polars as pl

Values = TypeVar("Values", pl.Series, pl.Expr, "SingleValue")
EagerValues = TypeVar("EagerValues", pl.Series, "SingleValue")  # for code that needs the data, not an expression
LazyValues = TypeVar("LazyValues", pl.Expr, "SingleValue")  # for code that builds an expression
Constant = str | float | None


def _unwrapped(other: object) -> Any:
    return other.value if type(other) is SingleValue else other


def _binary(apply: Callable[[Any, Any], object]) -> Callable[["SingleValue", object], "SingleValue"]:
    """Return `apply` as an operator that gives null if either side is null."""

    def method(self: "SingleValue", other: object) -> "SingleValue":
        other = other.value if type(other) is SingleValue else other
        return NULL if self.value is None or other is None else SingleValue(apply(self.value, other))

    return method


class SingleValue:
    """A Python value with the methods of a Polars column that graphres uses. None is null, and spreads as in Polars."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    __eq__, __ne__ = _binary(operator.eq), _binary(operator.ne)  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = map(_binary, (operator.lt, operator.le, operator.gt, operator.ge))
    __add__, __sub__, __mul__ = map(_binary, (operator.add, operator.sub, operator.mul))
    __floordiv__, __mod__ = _binary(operator.floordiv), _binary(operator.mod)
    __truediv__, __radd__ = _binary(lambda a, b: a / b if b else None), _binary(lambda a, b: b + a)

    def __and__(self, other: "SingleValue | bool") -> "SingleValue":
        both = self.value, _unwrapped(other)
        return SingleValue(False if False in both else None if None in both else True)

    def __or__(self, other: "SingleValue | bool") -> "SingleValue":
        both = self.value, _unwrapped(other)
        return SingleValue(True if True in both else None if None in both else False)

    def __invert__(self) -> "SingleValue":
        return NULL if self.value is None else SingleValue(not self.value)

    def is_null(self) -> "SingleValue":
        return SingleValue(self.value is None)

    def fill_null(self, other: "SingleValue | Constant") -> "SingleValue":
        return SingleValue(_unwrapped(other)) if self.value is None else self

    def eq_missing(self, other: "SingleValue") -> "SingleValue":
        return SingleValue(self.value == other.value)

    def is_in(self, values: Container[object]) -> "SingleValue":
        return NULL if self.value is None else SingleValue(self.value in values)

    def abs(self) -> "SingleValue":
        return NULL if self.value is None else SingleValue(abs(self.value))

    def cos(self) -> "SingleValue":
        return NULL if self.value is None else SingleValue(math.cos(self.value))

    def clip(self, low: int, high: int) -> "SingleValue":
        return NULL if self.value is None else SingleValue(min(max(self.value, low), high))

    def cast(self, dtype: type[pl.DataType]) -> "SingleValue":
        return NULL if self.value is None else SingleValue((float if dtype is pl.Float64 else int)(self.value))

    def replace_strict(self, table: Mapping[str, object], default: Constant, return_dtype: object) -> "SingleValue":
        return SingleValue(table.get(self.value, default))

    @property
    def str(self) -> "_AsciiText":
        """The text methods. Python and Polars disagree on what is a space, a letter or a digit, and on letter case,
        but not within printable ASCII. So Python handles only that, and Polars any other text."""
        text = self.value
        return _AsciiText(text) if text is not None and text.isascii() and text.isprintable() else _PolarsText(text)  # type: ignore[return-value]


NULL = SingleValue(None)


class _PolarsText:
    """Passes each text method on to Polars, unless the text or an argument is null."""

    def __init__(self, text: str | None) -> None:
        self.text = text

    def __getattr__(self, name: str) -> Callable[..., SingleValue]:
        def method(*given: object, **options: bool) -> SingleValue:
            if self.text is None or None in (arguments := [*map(_unwrapped, given)]):
                return NULL
            return SingleValue(getattr(pl.Series([self.text]).str, name)(*arguments, **options)[0])

        return method


class _AsciiText(_PolarsText):
    """The text methods that are called most, in Python, for printable ASCII. Any other is left to Polars."""

    text: str

    def replace(self, pattern: str, by: str) -> SingleValue:
        return SingleValue(_regex(pattern).sub(_template(by), self.text, 1))

    def replace_all(self, pattern: str, by: str, *, literal: bool = False) -> SingleValue:
        return SingleValue(self.text.replace(pattern, by) if literal else _regex(pattern).sub(_template(by), self.text))

    def replace_many(self, table: dict[str, str], *, leftmost: bool = False) -> SingleValue:
        """Replace each key by its value, leftmost first. `leftmost` is there to match Polars' signature."""
        return SingleValue(_any_of(tuple(table)).sub(lambda found: table[found[0]], self.text))

    def extract(self, pattern: str, group: int = 1) -> SingleValue:
        found = _regex(pattern).search(self.text)
        return SingleValue(found and found[group])

    def contains(self, pattern: SingleValue | str, *, literal: bool = False) -> SingleValue:
        if (text := _unwrapped(pattern)) is None:
            return NULL
        return SingleValue(text in self.text if literal else bool(_regex(text).search(self.text)))

    def starts_with(self, other: SingleValue | str) -> SingleValue:
        return NULL if (text := _unwrapped(other)) is None else SingleValue(self.text.startswith(text))

    def ends_with(self, other: SingleValue) -> SingleValue:
        return NULL if other.value is None else SingleValue(self.text.endswith(other.value))

    def strip_chars(self, chars: str | None = None) -> SingleValue:
        return SingleValue(self.text.strip(chars))

    def strip_chars_start(self, chars: str) -> SingleValue:
        return SingleValue(self.text.lstrip(chars))

    def strip_chars_end(self, chars: str) -> SingleValue:
        return SingleValue(self.text.rstrip(chars))

    def strip_prefix(self, prefix: SingleValue | str) -> SingleValue:
        return NULL if (text := _unwrapped(prefix)) is None else SingleValue(self.text.removeprefix(text))

    def slice(self, start: int) -> SingleValue:
        return SingleValue(self.text[start:])

    def head(self, chars: SingleValue | int) -> SingleValue:
        return SingleValue(self.text[: _unwrapped(chars)])

    def tail(self, chars: int) -> SingleValue:
        return SingleValue(self.text[-chars:])

    def to_lowercase(self) -> SingleValue:
        return SingleValue(self.text.lower())

    def normalize(self, form: str) -> SingleValue:
        return SingleValue(self.text)

    def len_chars(self) -> SingleValue:
        return SingleValue(len(self.text))

    len_bytes = len_chars


_regex = cache(re.compile)


@cache
def _template(by: str) -> str:
    """Return a replacement with its groups, such as `$1`, written Python's way."""
    return re.sub(r"\$\{?(\d)\}?", r"\\g<\1>", by)


@cache
def _any_of(texts: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, texts)))


def trimmed(text: str) -> str:
    """Return `text` trimmed as a run trims the cells of a file. Python's `strip` also takes some control characters."""
    return text if text == text.strip() else str(SingleValue(text).str.strip_chars().value)


def where(condition: Values, then: Values | Constant, otherwise: Values | Constant = None) -> Values:
    """Return `then` where the condition is true, and `otherwise` elsewhere. Text is a constant, not a column's name."""
    if isinstance(condition, SingleValue):
        return SingleValue(_unwrapped(then if condition.value else otherwise))
    first, second = (one if isinstance(one, pl.Expr) else pl.lit(one) for one in (then, otherwise))
    chosen = pl.when(condition).then(first).otherwise(second)
    return pl.select(chosen).to_series() if isinstance(condition, pl.Series) else chosen


def groups(text: EagerValues, pattern: str) -> list[EagerValues]:
    """Return what each of the pattern's groups matches."""
    if isinstance(text, SingleValue):
        return [text.str.extract(pattern, group + 1) for group in range(_regex(pattern).groups)]
    return list(text.str.extract_groups(pattern).struct.unnest())


def least(a: LazyValues, b: LazyValues | int) -> LazyValues:
    """Return the smaller of two values, or the one that is not null."""
    return _extreme(min, a, b) if isinstance(a, SingleValue) else pl.min_horizontal(a, b)


def most(a: LazyValues, b: LazyValues | int) -> LazyValues:
    """Return the larger of two values, or the one that is not null."""
    return _extreme(max, a, b) if isinstance(a, SingleValue) else pl.max_horizontal(a, b)


def _extreme(pick: Callable[..., object], *both: object) -> SingleValue:
    return SingleValue(pick((value for value in map(_unwrapped, both) if value is not None), default=None))


def is_listed(values: LazyValues, words: frozenset[str]) -> LazyValues:
    """Test as `is_in` does, but turn a long list of words into a column only once."""
    return values.is_in(words) if isinstance(values, SingleValue) else values.is_in(_as_column(words))


@lru_cache(16)
def _as_column(words: frozenset[str]) -> pl.Series:
    return pl.Series(list(words), dtype=pl.String).implode()


def shared_words(a: LazyValues, b: LazyValues) -> LazyValues:
    """Return the words that two texts have in common, in alphabetical order and with a space between them."""
    if isinstance(a, SingleValue):
        return _binary(lambda x, y: " ".join(sorted(set(x.split(" ")) & set(y.split(" ")))))(a, b)
    return a.str.split(" ").list.set_intersection(b.str.split(" ")).list.sort().list.join(" ")


def edits(a: LazyValues, b: LazyValues) -> LazyValues:
    """Count the insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`."""
    return _rapidfuzz("OSA", "distance")(a, b) if isinstance(a, SingleValue) else _polars_ds("str_osa", a, b)


def jaro_winkler(a: LazyValues, b: LazyValues) -> LazyValues:
    return _rapidfuzz("JaroWinkler", "similarity")(a, b) if isinstance(a, SingleValue) else _polars_ds("str_jw", a, b)


@cache
def _rapidfuzz(metric: str, form: str) -> Callable[[SingleValue, SingleValue], SingleValue]:
    from rapidfuzz import distance

    return _binary(getattr(getattr(distance, metric), form))


def _polars_ds(name: str, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    import polars_ds

    # It takes a column of one row for a constant, and panics if that is null.
    return pl.when(b.is_not_null()).then(getattr(polars_ds, name)(a, b.fill_null("")))


def through_polars(function: Callable[..., pl.Series], values: EagerValues, *more: Constant) -> EagerValues:
    """Apply a function that takes only a Series of text. A single value pays Polars' cost when it is first seen."""
    return _of_value(function, values.value, *more) if isinstance(values, SingleValue) else function(values, *more)


@lru_cache(1 << 17)
def _of_value(function: Callable[..., pl.Series], value: str | None, *more: Constant) -> SingleValue:
    return SingleValue(function(pl.Series([value], dtype=pl.String), *more)[0])


def fill_gaps(found: EagerValues, texts: EagerValues, slow: Callable[[EagerValues], EagerValues]) -> EagerValues:
    """Fill each null in `found` with what `slow` makes of the text in the same place. It is given no other text."""
    if isinstance(found, SingleValue):
        return slow(texts) if found.value is None and texts.value is not None else found
    gaps = (found.is_null() & texts.is_not_null()).arg_true()
    return found.scatter(gaps, slow(texts.gather(gaps)))


def change_where(
    condition: EagerValues, texts: EagerValues, change: Callable[[EagerValues], EagerValues]
) -> EagerValues:
    """Apply a slow `change` to the few texts that need it."""
    if isinstance(texts, SingleValue):
        return change(texts) if condition.value else texts
    places = condition.arg_true()
    return texts.clone().scatter(places, change(texts.gather(places))) if len(places) else texts


def parse_each(parse: Callable[[str], str | None], texts: EagerValues) -> EagerValues:
    """Apply a Python function to each text, none of which is null."""
    if isinstance(texts, SingleValue):
        return SingleValue(parse(texts.value))
    return pl.Series([parse(text) for text in texts], dtype=pl.String)


def apply_plugin(function: Callable[..., pl.Series], values: EagerValues, *more: object) -> EagerValues:
    """Apply a plugin to text. It is given each distinct value once, and no nulls."""
    if isinstance(values, SingleValue):
        return NULL if values.value is None else SingleValue(function(pl.Series([values.value]), *more)[0])
    distinct = values.drop_nulls().unique()
    if distinct.is_empty():
        return values
    return values.replace_strict(distinct, function(distinct, *more), default=None, return_dtype=pl.String)
