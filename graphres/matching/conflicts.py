"""Evidence against that wins: differences which no amount of shared address, firm or mailbox makes up for.

Only something personal does. An ID number always is, unless whole groups share it. A birth date is, except between
twins; and an email is, if it spells out its owner's name.
"""

from collections.abc import Callable, Iterator
from enum import IntFlag, auto
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from graphres.core.scalar import (
    EagerValues,
    LazyValues,
    edits,
    is_listed,
    jaro_winkler,
    least,
    parse_each,
    shared_words,
    where,
)
from graphres.matching.features import GENERATION, NAMES, SEX, part
from graphres.matching.kinds import NAME_KINDS, different
from graphres.matching.levels import Pair
from graphres.model.matching import MatchField
from graphres.normalise.languages import listed

GARBLED = 0.7  # a name that is not known, and is this like another by Jaro-Winkler, may be that one mistyped
_SHARED_KINDS = ("address", "location", "phone", "email", "url", "organisation", "text", "id_number")


class Conflict(IntFlag):
    """The ways in which two records can conflict. `explain` words each by its name."""

    ANOTHER_GIVEN_NAME = auto()
    PERHAPS_ANOTHER_GIVEN_NAME = auto()  # one is rare, so it may be the other mistyped
    ANOTHER_MIDDLE_NAME = auto()
    ANOTHER_SEX = auto()
    ANOTHER_GENERATION = auto()
    ANOTHER_FLAT = auto()
    ANOTHER_NUMBER_IN_THE_NAME = auto()
    A_PERSON_AND_AN_ORGANISATION = auto()


def possible_conflicts(fields: list[MatchField], levels: NDArray[np.int8]) -> dict[Conflict, NDArray[np.bool]]:
    """Return, for each conflict, the pairs whose levels leave it open: nothing personal would make up for it."""
    nowhere = np.zeros(levels.shape[1], bool)

    def agree(*kinds: str, up_to: int = 0, personal: bool = True) -> NDArray[np.bool]:
        chosen = (at for at, one in enumerate(fields) if one.kind in kinds and not (personal and one.of_a_group))
        return reduce(or_, ((levels[at] >= 0) & (levels[at] <= up_to) for at in chosen), nowhere)

    def differ(kind: str, within: int = 0) -> NDArray[np.bool]:
        chosen = ((at, different(one) - within) for at, one in enumerate(fields) if one.kind == kind)
        return reduce(or_, (levels[at] >= least for at, least in chosen), nowhere)

    born_alike, same_email, same_name = agree("birth_date"), agree("email"), agree("given_name")
    # With nothing shared, the fields' own weights are fair: no household or firm inflates them.
    is_shared = agree(*_SHARED_KINDS, up_to=1, personal=False)
    may_be_kin = is_shared & ~(born_alike & differ("family_name"))  # twins have one family name
    is_one_person = born_alike & same_name
    is_open = {
        Conflict.ANOTHER_GIVEN_NAME: may_be_kin & differ("given_name", within=1),
        Conflict.PERHAPS_ANOTHER_GIVEN_NAME: may_be_kin & differ("given_name", within=1),
        Conflict.ANOTHER_MIDDLE_NAME: is_shared & differ("middle_name") & ~is_one_person & ~same_email,
        Conflict.ANOTHER_SEX: may_be_kin & ~is_one_person & (not any(one.often_wrong for one in fields)),
        Conflict.ANOTHER_GENERATION: ~born_alike,
        Conflict.ANOTHER_FLAT: ~born_alike & ~(same_email & agree("given_name", up_to=1)),
    }
    has_no_id = ~agree("id_number", up_to=1)
    return {conflict: is_open.get(conflict, True) & has_no_id for conflict in Conflict}


def conflict_tests(
    fields: list[MatchField], both: Callable[[str], tuple[LazyValues, LazyValues]]
) -> Iterator[tuple[Conflict, *tuple[Callable[[], LazyValues], ...]]]:
    """Yield each conflict that these fields can show, with its tests, of which all must hold. The quickest is first.

    `both` gives two records' values of a feature.
    """
    has_names = any(field.kind in NAME_KINDS for field in fields)
    by_kind = {field.kind: Pair(field, fields, both) for field in reversed(fields)}

    def differ(name: str) -> LazyValues:
        mine, theirs = both(name)
        return mine != theirs

    if has_names:
        yield Conflict.ANOTHER_SEX, lambda: differ(SEX)
        yield Conflict.ANOTHER_GENERATION, lambda: differ(GENERATION)
    if given := by_kind.get("given_name"):
        yield Conflict.ANOTHER_GIVEN_NAME, lambda: _is_another_given_name(given)
        yield Conflict.PERHAPS_ANOTHER_GIVEN_NAME, lambda: _may_be_another_given_name(given)
    if middle := by_kind.get("middle_name"):
        yield Conflict.ANOTHER_MIDDLE_NAME, lambda: differ(middle.field.column)
    if home := by_kind.get("address"):
        yield Conflict.ANOTHER_FLAT, lambda: differ(part(home.field, "unit")) & ~differ(part(home.field, "number"))
    if title := next((Pair(field, fields, both) for field in fields if field.is_title), None):
        yield (
            Conflict.ANOTHER_NUMBER_IN_THE_NAME,
            lambda: _are_worded_alike(title),
            lambda: _has_another_number(title, has_names),
        )
        if has_names and title.field.kind == "organisation":
            yield Conflict.A_PERSON_AND_AN_ORGANISATION, lambda: _is_person_and_organisation(title)


def _is_another_given_name(pair: Pair[LazyValues]) -> LazyValues:
    """Test whether two given names that do not agree are surely two names: both are usual, or are real and unlike."""
    (a, b), usual = pair.part(), listed("given_names")
    are_usual = is_listed(a, usual) & is_listed(b, usual) & pair.are_two_given_names
    are_real = pair.are_two_given_names | (least(*pair.part("count")) > pair.field.rare)
    return (are_usual | pair.are_in_characters | (are_real & _are_unlike(pair))) & ~_email_shows_a_slip(pair)


def _may_be_another_given_name(pair: Pair[LazyValues]) -> LazyValues:
    """Test for given names that differ by more than one slip, where no birth date can speak for or against."""
    has_two_slips = pair.edits > 1
    for born, other in (pair.both(one.column) for one in pair.fields if one.kind == "birth_date"):
        has_two_slips &= born.is_null() | other.is_null()
    return (_are_unlike(pair) | pair.are_two_given_names | has_two_slips) & ~_email_shows_a_slip(pair)


def _are_unlike(pair: Pair[LazyValues]) -> LazyValues:
    return (jaro_winkler(*pair.part()) < GARBLED) & ((pair.edits > 1) | (pair.longest == 1))


def _email_shows_a_slip(pair: Pair[LazyValues]) -> LazyValues:
    """Test for a mailbox that both records have, and that spells out one of the two given names.

    A couple may share such a one. So the names must be a letter apart, or the birth dates nearly the same.
    """
    a, b = pair.part()
    is_close, found = (pair.edits == 1) & (pair.longest > 2), a.is_null()
    for born, other in (pair.both(one.column) for one in pair.fields if one.kind == "birth_date"):
        is_close |= ((edits(born, other) <= 2) & (pair.shortest > 2)).fill_null(False)
    for mailbox, other in (pair.both(part(one, "mailbox")) for one in pair.fields if one.kind == "email"):
        is_named = mailbox.str.contains(a, literal=True) | mailbox.str.contains(b, literal=True)
        found |= ((edits(mailbox, other) * 10 <= mailbox.str.len_bytes()) & is_named).fill_null(False)
    return found & is_close


def _are_nameless(pair: Pair[LazyValues]) -> list[LazyValues]:
    return [names.str.strip_chars().fill_null("") == "" for names in pair.both(NAMES)]


def _is_person_and_organisation(title: Pair[LazyValues]) -> LazyValues:
    (is_nameless, other_is_nameless), (mine, theirs) = _are_nameless(title), title.part()
    return (is_nameless != other_is_nameless) & (
        (is_nameless & ~mine.is_null()) | (other_is_nameless & ~theirs.is_null())
    )


def _has_another_number(title: Pair[LazyValues], has_names: bool) -> LazyValues:
    """Test for titles that each have a number which the other lacks.

    A firm is also another than its numbered sister, as "Harbor Fund" is than "Harbor Fund II".
    """
    mine, theirs = title.part("numbers")
    shared = shared_words(mine, theirs)
    differ = (shared != shared_words(mine, mine)) & (shared != shared_words(theirs, theirs))
    if title.field.kind == "organisation":
        x, y = (text.str.replace(r" (?:\d{1,2}|[iv]{2,4})$", "") for text in title.part())
        differ |= (mine.is_null() != theirs.is_null()) & (x == y)
    for is_nameless in _are_nameless(title) if has_names else []:  # a person's employer is no part of their name
        differ &= is_nameless
    return differ


def _are_worded_alike(title: Pair[LazyValues]) -> LazyValues:
    a, b = title.part("wording")
    return edits(a, b) * 4 <= least(a.str.len_bytes(), b.str.len_bytes())


def wording_of(titles: EagerValues) -> EagerValues:
    """Return a title's distinct words without its numbers, in alphabetical order and with no spaces."""
    plain = titles.fill_null("").str.replace_all(r"\d+| [ivx]+\b", "")
    return where(~titles.is_null(), parse_each(lambda text: "".join(sorted(set(text.split(" ")))), plain))
