"""How closely two values of a field agree. Each test takes two columns of values, or two `SingleValue`s."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic

import polars as pl

from graphres.core.scalar import LazyValues, edits, is_listed, jaro_winkler, least, most, where
from graphres.matching.features import NAMES, SCRIPT, part
from graphres.matching.kinds import NAME_KINDS
from graphres.model.matching import MatchField
from graphres.model.terms import FieldKind
from graphres.normalise.languages import listed
from graphres.normalise.names import known_given_names, nickname_initials, nickname_pairs
from graphres.normalise.phones import country_code_pattern, numbering_plan

_LETTERS = "abcdefghijklmnopqrstuvwxyz._-"
_METRES_IN_A_DEGREE = 111_195


@dataclass(frozen=True)
class Pair(Generic[LazyValues]):
    """The two values of a field. `both` gives the two records' values in a column of features."""

    field: MatchField
    fields: list[MatchField]  # all of them
    both: Callable[[str], tuple[LazyValues, LazyValues]]
    known_edits: LazyValues | None = None  # Polars would count them again wherever an expression uses them

    def part(self, name: str = "") -> tuple[LazyValues, LazyValues]:
        return self.both(part(self.field, name))

    @cached_property
    def edits(self) -> LazyValues:
        return edits(*self.part()) if self.known_edits is None else self.known_edits

    @cached_property
    def shortest(self) -> LazyValues:
        return least(*(value.str.len_bytes() for value in self.part()))

    @cached_property
    def longest(self) -> LazyValues:
        return most(*(value.str.len_bytes() for value in self.part()))

    @property
    def one_starts_the_other(self) -> LazyValues:
        a, b = self.part()
        return a.str.starts_with(b) | b.str.starts_with(a)

    @property
    def is_typo(self) -> LazyValues:
        return (self.edits <= 1 + (self.shortest >= 8).cast(pl.UInt32)) & (self.longest >= 4)

    @property
    def is_one_slip(self) -> LazyValues:
        """Test for one wrong digit, but not the last, which is where the next number issued differs."""
        a, b = self.part()
        return (self.edits == 1) & (a.str.head(-1) != b.str.head(-1))

    @property
    def sounds_alike(self) -> LazyValues:
        a, b = self.part("sound")
        return (a == b) & (a.str.len_bytes() >= 2) & (self.longest >= 5)

    @property
    def is_among_the_names(self) -> LazyValues:
        (a, b), (mine, theirs) = self.part(), self.both(NAMES)
        within = theirs.str.contains(" " + a + " ", literal=True) | mine.str.contains(" " + b + " ", literal=True)
        return within & (self.shortest > 1)

    @property
    def are_in_characters(self) -> LazyValues:
        """Both were written in Chinese, Japanese or Korean, where one syllable makes another name."""
        mine, theirs = self.both(SCRIPT)
        return (mine == theirs).fill_null(False)

    @cached_property
    def are_two_given_names(self) -> LazyValues:
        """Both are names in their own right, so neither is a slip for the other, as Mark is none for Mary."""
        a, b = self.part()
        is_known, other_is_known = is_listed(a, known_given_names()), is_listed(b, known_given_names())
        starts_alike = a.str.head(1) == b.str.head(1)
        # "Paul" becomes "Pal" by a slip. But few slips are in the first letter, and twins are called Jayden and Kayden.
        lost_a_letter = (
            (self.edits == 1) & (self.shortest < self.longest) & starts_alike & (a.str.tail(1) == b.str.tail(1))
        )
        rhymes = (is_known | other_is_known) & (a.str.slice(1) == b.str.slice(1)) & (self.shortest >= 4)
        return (is_known & other_is_known & ~lost_a_letter) | rhymes | self.are_male_and_female | self.are_in_characters

    @cached_property
    def are_male_and_female(self) -> LazyValues:
        """One given name is the other with a feminine ending, as Michalina is Michal and Louise is Louis."""
        a, b = self.part()
        short, long = where(a < b, a, b), where(a < b, b, a)
        ending, usual = long.str.strip_prefix(short), listed("given_names")
        is_feminine = ending.is_in(("a", "ina", "ette")) | (ending.is_in(("e", "le", "ine")) & is_listed(long, usual))
        return is_feminine & is_listed(short, usual) & (self.shortest >= 4)

    def is_swapped_with(self, other: MatchField) -> LazyValues:
        """Test whether this field and another agree crosswise and not straight."""
        (a1, b1), (a2, b2) = self.part(), self.both(other.column)
        return ((a1 == b2) | (a2 == b1)).fill_null(False) & ~((a1 == b1) | (a2 == b2)).fill_null(False)


def level(pair: Pair[LazyValues]) -> LazyValues | int:
    """Return the level of two values that differ: 1 if the kind's first test holds, and so on."""
    tests = _TESTS[pair.field.kind](pair) if pair.field.kind in _TESTS else []
    found: LazyValues | int = len(tests) + 1
    for number, test in reversed(list(enumerate(tests, 1))):
        found = where(test, number, found)
    return found


def may_be_alike_emails(pair: Pair[LazyValues]) -> LazyValues:
    """Test quickly whether two emails could pass any of their kind's tests, which are slow."""
    a, b = pair.part("mailbox")
    return edits(a, b) * 5 <= most(least(a.str.len_bytes(), b.str.len_bytes()), 15)


def is_slip_in_text(pair: Pair[LazyValues]) -> LazyValues:
    """Test for texts that differ in spacing, or by a letter or two of a long word. A digit or short word is no slip."""
    a, b = (text.str.replace_all(" ", "", literal=True) for text in pair.part())
    marks_a, marks_b = (text.str.replace_all(r"[a-z]{3,}| ", "") for text in pair.part())
    return (a == b) | ((marks_a == marks_b) & (edits(a, b) <= least(pair.shortest // 7, 2)))


def compare_words(a: pl.Expr, b: pl.Expr) -> dict[str, pl.Expr]:
    """Return whether one of two titles `has_another_word`, and whether it `has_same_words`: see `RowLikeness`."""
    mine, theirs = a.str.split(" "), b.str.split(" ")
    only = mine.list.set_difference(theirs), theirs.list.set_difference(mine)
    x, y = (words.list.join("") for words in only)
    lengths, distance = (x.str.len_bytes(), y.str.len_bytes()), edits(x, y)
    are_names = is_listed(x, listed("family_names")) & is_listed(y, listed("family_names"))
    is_short_for = x.str.starts_with(y) | y.str.starts_with(x)
    is_short_for |= (x.str.head(1) == y.str.head(1)) & (x.str.tail(1) == y.str.tail(1)) & (least(*lengths) <= 4)  # "St"
    is_swap = pl.all_horizontal(words.list.len().is_between(1, 2) for words in only) & (
        only[0].list.len() < mine.list.len()
    )
    return {
        "has_another_word": is_swap & (are_names | ~(is_short_for | (distance * 3 <= most(*lengths)))),
        "has_same_words": (distance == 0)
        | (mine.list.join("") == theirs.list.join(""))
        | ((distance == 1) & (least(*lengths) >= 8) & ~are_names),
    }


def are_equally_long(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Test for titles with as many characters, spaces aside."""
    mine, theirs = (title.str.len_bytes() - title.str.count_matches(" ", literal=True) for title in (a, b))
    return (mine == theirs).fill_null(False)


def words_in_shorter(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """Count the words of the shorter of two titles."""
    return (least(*(title.str.count_matches(" ", literal=True) for title in (a, b))) + 1).fill_null(0)


def _given_name(pair: Pair[LazyValues]) -> list[LazyValues]:
    a, b = pair.part()
    two_names = pair.are_two_given_names
    short_form = pair.one_starts_the_other & (pair.shortest >= 3)
    # As Stefan and Stephan are. Mario and Maria end differently, and Molly and Millie have too few sounds to tell.
    ends_alike = (a.str.tail(1) == b.str.tail(1)) | (a.str.tail(1) + b.str.tail(1)).is_in(("ae", "ea", "ey", "ye"))
    has_enough = (pair.edits == 1) | ((pair.shortest >= 5) & (pair.part("sound")[0].str.len_bytes() >= 3))
    is_respelt = pair.sounds_alike & ends_alike & has_enough
    is_garbled = pair.edits * 5 <= pair.longest * 2
    is_nickname = is_listed(a + " " + b, nickname_pairs(tuple(pair.field.nicknames)))
    return [
        (is_nickname & ~pair.are_male_and_female)
        | (is_respelt & ~pair.are_in_characters)
        | ((pair.is_typo | short_form | pair.sounds_alike) & ~two_names),
        pair.is_among_the_names,
        (pair.one_starts_the_other & (pair.shortest <= 2)) | is_listed(a + " " + b, nickname_initials()),
        (pair.edits * 3 <= pair.longest) | (jaro_winkler(a, b) >= 0.88) | (is_garbled & ~two_names),
    ]


def _middle_name(pair: Pair[LazyValues]) -> list[LazyValues]:
    return [pair.one_starts_the_other | pair.is_typo | pair.is_among_the_names]


def _family_name(pair: Pair[LazyValues]) -> list[LazyValues]:
    return [
        pair.is_typo,
        pair.is_among_the_names,
        pair.sounds_alike | (pair.edits * 3 <= pair.longest) | (jaro_winkler(*pair.part()) >= 0.88),
    ]


def _date(pair: Pair[LazyValues]) -> list[LazyValues]:
    a, b = (value.cast(pl.Int32) for value in pair.part())
    day_for_month = (a // 10_000 == b // 10_000) & (a % 100 == b // 100 % 100) & (b % 100 == a // 100 % 100)
    return [
        day_for_month | (pair.edits == 1),
        ((a - b).abs() <= 20_000) | (a % 10_000 == b % 10_000) & (a % 10_000 != 101),
    ]


def _near_mailboxes(pair: Pair[LazyValues]) -> LazyValues:
    a, b = pair.part("mailbox")
    return edits(a, b) * 5 <= least(a.str.len_bytes(), b.str.len_bytes())


def _email(pair: Pair[LazyValues]) -> list[LazyValues]:
    a, b = pair.part("mailbox")
    # ann2@ and ann3@ are how two Anns are told apart.
    numbered_alike = a.str.strip_chars_start(_LETTERS) == b.str.strip_chars_start(_LETTERS)
    same_stem = a.str.strip_chars_end("0123456789") == b.str.strip_chars_end("0123456789")
    # An email that is made of its owner's name is like another just as far as the names are: that is no more evidence.
    is_echo = a.is_null()
    for mine, theirs in (pair.both(name.column) for name in pair.fields if name.kind == "family_name"):
        is_echo |= (a.str.contains(mine, literal=True) & b.str.contains(theirs, literal=True)).fill_null(False)
    plausible = (numbered_alike | ~same_stem) & (~is_echo | (a == b))
    return [
        plausible & (pair.edits <= 1 + (pair.shortest >= 22).cast(pl.UInt32)),
        plausible & ((_near_mailboxes(pair) & ~is_echo) | ((pair.edits <= 2) & (a.str.head(2) == b.str.head(2)))),
    ]


def _phone(pair: Pair[LazyValues]) -> list[LazyValues]:
    """Test for a slip, or a missing area code or extension. Another extension or country makes another phone."""
    a, b = pair.part()
    is_cut_short = a.str.ends_with(b) | b.str.ends_with(a)
    # A whole number of the region is not the end of one from abroad.
    is_abroad = a.str.starts_with("+") | b.str.starts_with("+")
    is_cut_short &= ~(is_abroad & pair.shortest.is_in(numbering_plan(pair.field.columns[0].region).lengths))
    lacks_extension = a.str.starts_with(b + "x") | b.str.starts_with(a + "x")
    extension_differs, country_differs = (
        (a.str.extract(pattern) != b.str.extract(pattern)).fill_null(False)
        for pattern in (r"x(\d+)$", country_code_pattern())
    )
    return [(is_cut_short | lacks_extension | pair.is_one_slip) & ~extension_differs & ~country_differs]


def _id_number(pair: Pair[LazyValues]) -> list[LazyValues]:
    """Test for a slip in a person's ID. Things' IDs are issued in sequence, so a near one is another thing's."""
    is_slip = pair.is_one_slip | ((pair.edits == 1) & pair.part()[0].str.contains(r"^\d{7,}$"))
    return [is_slip & any(field.kind in NAME_KINDS for field in pair.fields)]


def _address(pair: Pair[LazyValues]) -> list[LazyValues]:
    (street, other_street), (number, other_number), (unit, other_unit) = map(pair.part, ("street", "number", "unit"))
    shortest = least(street.str.len_bytes(), other_street.str.len_bytes())
    cut_short = (street.str.starts_with(other_street) | other_street.str.starts_with(street)) & (shortest >= 3)
    same_street = cut_short | (edits(street, other_street) * 4 <= shortest)
    same_door = number.eq_missing(other_number) & (unit == other_unit).fill_null(True)
    return [same_street & same_door, (pair.edits * 4 <= pair.longest) & (same_door | (pair.edits == 1)), same_street]


def _location(pair: Pair[LazyValues]) -> list[LazyValues]:
    """Test the distance, taking the Earth to be flat: the limits are short enough for that."""
    (lat, other_lat), (lon, other_lon) = ([v.cast(pl.Float64) for v in pair.part(n)] for n in ("latitude", "longitude"))
    north, east = (
        lat - other_lat,
        (((lon - other_lon).abs() + 180) % 360 - 180) * ((lat + other_lat) * (math.pi / 360)).cos(),
    )
    return [north * north + east * east <= (metres / _METRES_IN_A_DEGREE) ** 2 for metres in (30, 200, 1_000, 10_000)]


def _url(pair: Pair[LazyValues]) -> list[LazyValues]:
    """Test for a site and a page or subdomain of it. Two pages of one site, such as profiles, are different."""
    a, b = pair.part()
    return [
        a.str.starts_with(b + "/") | b.str.starts_with(a + "/") | a.str.ends_with("." + b) | b.str.ends_with("." + a)
    ]


def _code(pair: Pair[LazyValues]) -> list[LazyValues]:
    (a, b), (text, other_text) = pair.part(), pair.part("text")
    stem_a, stem_b = (code.str.head(most(code.str.len_bytes().cast(pl.Int32) - 2, 5)) for code in (a, b))
    has_more_digits = pair.one_starts_the_other & a.str.contains(r"\d$") & b.str.contains(r"\d$")  # XK806 and XK8061
    return [
        (other_text.str.contains(a, literal=True) | text.str.contains(b, literal=True)) & ~has_more_digits,
        other_text.str.contains(stem_a, literal=True) | text.str.contains(stem_b, literal=True),
    ]


def _number(pair: Pair[LazyValues]) -> list[LazyValues]:
    a, b = (value.cast(pl.Float64) for value in pair.part())
    gap = (a - b).abs() / most(a.abs(), b.abs())
    return [gap <= 0.05, gap <= 0.25]


# A test for each level between "exact" and "different".
_TESTS: dict[FieldKind, Callable[[Pair[Any]], list[Any]]] = {
    "given_name": _given_name,
    "middle_name": _middle_name,
    "family_name": _family_name,
    "location": _location,
    "url": _url,
    "birth_date": _date,
    "date": _date,
    "email": _email,
    "phone": _phone,
    "id_number": _id_number,
    "address": _address,
    "postcode": lambda pair: [(pair.edits == 1) | pair.one_starts_the_other],
    "code": _code,
    "word": lambda pair: [
        pair.is_typo,
        (pair.edits * 3 <= pair.longest) | (pair.one_starts_the_other & (pair.shortest >= 4)),
    ],
    "number": _number,
}
