"""Infers what one column holds from its values and its name. The values decide wherever they can."""

import re

import polars as pl

from graphres.matching.profile import Profile, mean
from graphres.model.terms import ColumnKind
from graphres.normalise.addresses import has_street_word
from graphres.normalise.cells import split_cells
from graphres.normalise.names import generation_of, sex_of
from graphres.normalise.things import parse_location, web_address

_POSTCODE = r"^(\d{5}(-\d{4})?|[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d|\d{4} ?[a-z]{2})$"
_NUMBER = r"^[-+]?[$€£¥]? ?[-+]?\d[\d,. ]*[$€£%]?$"
_LIST = r"[^\s;|*] ?(;|\||\*\*) ?[^\s;|*]|^\[.*\]$"
_EAST_ASIAN_NAME = r"^[\p{Han}\p{Hangul}] ?[\p{Han}\p{Hangul}]{1,2}$|^\p{Han}{1,3}[ \u3000]?\p{Han}{1,3}$"
_NAME_PARTS: tuple[ColumnKind, ...] = ("given_name", "middle_name", "family_name")


def infer_kind(column: Profile) -> ColumnKind:
    """Return a column's kind. It is "ignore" for one that is empty, numbers the rows, or says when they were made."""
    if column.values.is_empty() or _numbers_the_rows(column):
        return "ignore"
    if column.share(r"\S@\S+\.\w") > 0.6 > column.share("://"):
        return "email"
    if column.share(r"^[js]") + ("suffix" in column.hints) and mean(generation_of(column.words).is_not_null()) > 0.7:
        return "suffix"
    if column.values.n_unique() <= 20 and mean(sex_of(column.words).is_not_null()) > 0.7:
        return "gender"
    if column.share(r"^\S+\.[a-z]{2,}(/|$)") > 0.6 and mean(web_address(column.values).is_not_null()) > 0.6:
        return "url"
    if kind := _coordinate_kind(column) or _date_kind(column):
        return kind
    if column.share(r"\d") > 0.7 and column.share(r"\pL{3}.*\s|\s.*\pL{3}|[^\x00-\x7f]{3}") < 0.3:
        return _digits_kind(column)
    return _name_kind(column) or _words_kind(column)


def holds_times(column: Profile) -> bool:
    """Test for dates or times of any sort but birth."""
    return _date_kind(column) in ("date", "ignore")


def _numbers_the_rows(column: Profile) -> bool:
    if column.uniqueness < 1 or len(column.values) < max(len(column.sample), 2):
        return False
    if re.fullmatch(r"(\w*(row|record|rec|unique)[ _]?)?(id|uuid|guid|index|row|key)", column.name.lower()):
        return True
    numbers = column.values.str.extract(r"^[a-z_ -]*(\d{1,18})$").cast(pl.Int64)
    return column.hints <= {"id_number"} and not numbers.has_nulls() and numbers.sort().diff().median() == 1


def _coordinate_kind(column: Profile) -> ColumnKind | None:
    """Return the kind of a column of degrees. With no hint that is "latitude", until its partner is found."""
    if (
        column.share(r"\.\d{3,}\D+\d+\.\d{3}") > 0.6
        and mean(parse_location(column.values)["value"].is_not_null()) > 0.6
    ):
        return "location"
    if mean(column.numbers.abs() <= 360) < 0.9 or column.share(r"[.,]\d") < 0.4:
        return None
    if "longitude" in column.hints:
        return "longitude"
    return "latitude" if "latitude" in column.hints or (column.share(r"[.,]\d{4}") > 0.5 and not column.hints) else None


def _date_kind(column: Profile) -> ColumnKind | None:
    if column.share(r"\d.*\d") < 0.7 or column.hints & {"phone", "postcode"}:
        return None
    years = column.years
    is_date = mean(years.is_between(1000, 2100)) >= 0.7
    if "timestamp" in column.hints and (is_date or column.share(r"^1\d{9}(\d{3})*(\.\d+)?$") > 0.9):
        return "ignore"
    if not is_date:
        return None
    if "birth_date" in column.hints:
        return "birth_date"
    if column.share(r"\d:\d\d:(0[1-9]|[1-5]\d)") > 0.5 and "occasion" not in column.hints:
        return "ignore"  # only a machine notes the second
    return "birth_date" if "date" not in column.hints and (are_births(column) or mean(years < 2005) > 0.5) else "date"


def are_births(column: Profile) -> bool:
    """Test for dates that are spread over a generation or more."""
    return (column.years.quantile(0.9) or 0) - (column.years.quantile(0.1) or 0) > 20


def _digits_kind(column: Profile) -> ColumnKind:
    """Return the kind of a column whose values are mostly digits."""
    hinted: tuple[ColumnKind, ...] = ("house_number", "phone", "postcode", "number")
    if kind := next((kind for kind in hinted if kind in column.hints), None):
        return kind
    if kind := _date_part(column):
        return kind
    if "unit" in column.hints and column.length < 2.5:
        return "unit"
    first = column
    if column.share(_LIST) > 0.1:
        first = Profile(
            column.name, split_cells(column.values.str.replace(r"\*.*", ""), True).list.first(), column.region
        )
        if first.uniqueness < 0.5 and column.share(_LIST) > 0.3:
            return "list"
    if "id_number" in column.hints and first.uniqueness > 0.1:
        return "id_number"
    digits = first.values.str.count_matches(r"\d")
    punctuated = first.values.str.contains(r"^\+|\(|\d{3}[ .-]\d{3,4}([ .-]\d{3,4})?$") & digits.is_between(7, 15)
    if mean(punctuated) > 0.4 and first.share(_POSTCODE) < 0.5 and first.share(r"^\d{3}-\d\d-\d{4}$") < 0.3:
        return "phone"
    if first.share(_POSTCODE) > 0.6 or (first.share(r"^\d{4}$") > 0.9 and first.uniqueness < 0.6):
        return "postcode"
    if column.share(_NUMBER) > 0.8 and column.share(r"[$€£¥%]|[.,]\d\d?$|^-?\d+\.\d+$") > 0.3:
        return "number"
    if mean(first.values.str.len_chars()) >= 5 and first.uniqueness > 0.1:
        return "id_number"
    return "category"


def _date_part(column: Profile) -> ColumnKind | None:
    """Return "year", "month" or "day" for whole numbers that fill that range. `columns` finds the other two."""
    numbers, distinct = column.numbers, column.numbers.n_unique()
    if mean(numbers == numbers.round()) < 0.9:
        return None
    if mean(numbers.is_between(1500, 2100)) > 0.9:
        return "year"
    if mean(numbers.is_between(1, 12)) > 0.95 and (
        "month" in column.hints or (distinct > 9 and "day" not in column.hints)
    ):
        return "month"
    is_day = bool(column.hints & {"day", "birth_date"}) or distinct > 20
    return "day" if is_day and mean(numbers.is_between(1, 31)) > 0.95 else None


def _name_kind(column: Profile) -> ColumnKind | None:
    """Return the kind of a column that holds people's names or parts of them, or else None."""
    hints, length = column.hints, mean(column.names.str.count_matches(" ", literal=True)) + 1
    parts = [kind for kind in _NAME_PARTS if kind in hints]
    if hints & {"place", "organisation", "title", "address"} and not (parts and length < 2.5 and "place" not in hints):
        return None
    if len(parts) == 1 and length < 2.5:
        return parts[0]
    if column.share(r"\d") > 0.3 or column.share(r",.*,|;|\||\*") > 0.2 or column.organisations > 0.15:
        return None
    is_named = bool(hints & {"name", "nickname"})
    if column.share(_EAST_ASIAN_NAME) > 0.7 and ("full_name" in hints or column.family_names > 0.5):
        return "full_name"
    if 1.6 < length < 4.4 and column.share(" and | & ") < 0.3:
        looks_named = column.given_names > (0.15 if is_named else 0.35) or column.family_first
        looks_named &= column.given_names > 0.6 or column.trade_words < 0.3
        if "full_name" in hints or parts or looks_named:
            return "full_name"
    return "given_name" if length <= 1.6 and column.given_names > max(0.35, column.family_names) else None


def _words_kind(column: Profile) -> ColumnKind:
    """Return the kind of a column of words that are not people's names."""
    hints, length, numbered = column.hints, column.length, column.share(r"\d")
    if "organisation" in hints and not hints & {"address", "place"}:
        return "organisation"
    if ("unit" in hints and length < 2.5) or column.share(r"^(apt|apartment|flat|suite|ste|unit|#)\W*\w{1,4}$") > 0.6:
        return "unit"
    is_varied = numbered > 0.3 or (column.organisations < 0.15 and column.uniqueness > 0.1 and length < 4)
    on_a_street = mean(has_street_word(column.values)) > 0.45 and is_varied
    if length < 25 and ((on_a_street and (length < 14 or numbered > 0.8)) or column.share(r"^\d+[a-z]?,? \D") > 0.6):
        return "address"
    if column.values.n_unique() <= 20 and column.uniqueness < 0.25 and not hints & {"name", "title"}:
        return "category"
    if "address" in hints and (numbered > 0.3 or (length > 2.5 and column.uniqueness > 0.5)):
        return "address"
    if column.share(_LIST) > 0.3:
        return "list"
    if column.organisations > (0.15 if length < 4.5 else 0.55) and length < 10 and not hints & {"place", "title"}:
        return "organisation"
    is_short = length < 1.8 or column.uniqueness < 0.08 or (length < 3 and column.uniqueness < 0.5)
    return "word" if is_short or ("place" in hints and length < 4) else "text"
