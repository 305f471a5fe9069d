"""The ways in which different entities resemble each other on several fields at once.

Fellegi-Sunter takes fields to be independent, so it counts a family's surname, street, town and phone as four
coincidences and calls them one person. Each class of non-match here explains some such agreement.
"""

from dataclasses import dataclass, field

from graphres.matching.kinds import PERSONAL_KINDS, TEXT_KINDS, TITLE_KINDS, different, title_of
from graphres.model.matching import MatchField
from graphres.normalise.headers import header_words, hints_in

ANY = 1e9  # as many pairs as the data shows

# For some classes, each kind of field's chance of agreeing as it would in a match.
_AREA = {"postcode": 0.9, "word": 0.6, "category": 0.6}
_SORT = {"word": 0.8, "category": 0.8, "number": 0.8, "date": 0.5}
_HOME = {**_AREA, "address": 0.9, "location": 0.9, "phone": 0.4, "email": 0.1}
_FAMILY = {**_HOME, "family_name": 1.0}
_FIRM = {
    **_SORT,
    "postcode": 0.3,
    "id_number": 0.3,
    "organisation": 0.9,
    "text": 0.9,
    "phone": 0.4,
    "email": 0.4,
    "url": 0.9,
}


@dataclass(frozen=True)
class NonMatchPrior:
    """What is believed of a class of non-match before any data has been seen.

    Some pairs could be of a class or a match, and no amount of data says which: twins, or one person with a wrong
    first name. Such a class names the fields in which its pairs are `apart`, and is given the benefit of the doubt:
    its odds are never below a match's.
    """

    name: str
    shares: dict[str, float]  # by field; a share of 1 defines the class
    usual: float  # pairs for each record
    most: float = ANY  # and at most: without this, a class that is nearly a match would swallow true ones
    apart: dict[str, int] = field(default_factory=dict)
    crowded_out: bool = False  # in a duplicate-free source, by a record's true match

    @property
    def is_open(self) -> bool:
        """Whether the data decides its size and its shares."""
        return self.most == ANY and not self.apart


def non_match_priors(fields: list[MatchField]) -> list[NonMatchPrior]:
    """Return the classes that records with these fields can fall into."""
    kinds = {one.kind for one in fields}
    found = []
    if kinds & {"address", "postcode"} and len(_shares(fields, {**_AREA, "address": 0})) > 1:
        has_occupants = kinds & {"given_name", "family_name", *TITLE_KINDS}  # or else the address is the entity
        found.append(
            NonMatchPrior("same area", _shares(fields, _AREA | ({"address": 0.05} if has_occupants else {})), 1.0)
        )
    if len(_shares(fields, _SORT)) > 1:
        found.append(NonMatchPrior("same sort", _shares(fields, _SORT), 0.5))
    found += _of_people(fields) if "given_name" in kinds else []
    if kinds & {"address", "location"} and (
        "organisation" in kinds or ("text" in kinds and "family_name" not in kinds)
    ):
        found.append(NonMatchPrior("another branch", _shares(fields, _FIRM), 0.1, 0.2))
        found.append(NonMatchPrior("same building", _shares(fields, {**_HOME, "phone": 0.1}), 0.02, 0.03))
    if "family_name" not in kinds and (title := title_of(fields)):
        found += _of_things(fields, title.name)
    return [prior for prior in found if prior.shares]


def _shares(fields: list[MatchField], by_kind: dict[str, float]) -> dict[str, float]:
    return {one.name: by_kind[one.kind] for one in fields if one.kind in by_kind}


def _differing(fields: list[MatchField], *kinds: str) -> dict[str, int]:
    return {one.name: different(one) for one in fields if one.kind in kinds}


def _of_people(fields: list[MatchField]) -> list[NonMatchPrior]:
    kinds = {one.kind for one in fields}
    of_groups = {one.name: 0.9 for one in fields if one.of_a_group and one.kind in PERSONAL_KINDS}
    found = [NonMatchPrior("same home", _shares(fields, _HOME) | of_groups, 0.1)]
    if "family_name" in kinds:
        found.append(NonMatchPrior("relatives", _shares(fields, _FAMILY) | of_groups, 0.2))
        if apart := _differing(fields, *PERSONAL_KINDS, "birth_date", "address", "postcode"):
            named = _shares(fields, {"given_name": 1, "middle_name": 0.5, "family_name": 1, "gender": 1})
            found.append(NonMatchPrior("namesakes", named, 0.03, apart=apart))
        if "organisation" in kinds or of_groups:
            at_work = _shares(fields, {**_HOME, "phone": 0.7, "organisation": 1.0, "url": 0.9})
            found.append(NonMatchPrior("colleagues", at_work | of_groups, 0.5))
    if "birth_date" in kinds and kinds & {"address", "phone", "postcode"}:
        for name, same, other in (
            ("twins", "birth_date", "given_name"),
            ("parent and child", "given_name", "birth_date"),
        ):
            shares = _shares(fields, {**_FAMILY, "phone": 0.8, "word": 0.9, "category": 0.9, same: 1.0}) | of_groups
            if "address" in kinds:  # only that shows that two people live together
                found.append(NonMatchPrior(name, shares, 0.01, apart=_differing(fields, other)))
            else:
                found.append(NonMatchPrior(name, shares, 0.01, 0.03))
    return found


def _of_things(fields: list[MatchField], title: str) -> list[NonMatchPrior]:
    kinds = {one.kind for one in fields}
    by_kind = dict.fromkeys([*_SORT, *TEXT_KINDS, "code"], 1.0) | {"word": 0.9, "category": 0.9, "number": 0.9}
    alike, namesake = _shares(fields, by_kind), _shares(fields, by_kind) | {title: 1.0}
    apart = {title: 2} | {one.name: 2 for one in fields if one.kind == "code"}
    found = [NonMatchPrior("lookalikes", alike, 0.5, apart=apart, crowded_out=True)]
    dates = {one.name: 1 for one in fields if one.kind == "date" and _is_an_occasion(one.name)}
    if dates and not kinds & {"organisation", *PERSONAL_KINDS}:  # such as the evenings of a weekly show
        found.append(NonMatchPrior("another date", namesake, 0.5, apart=dates, crowded_out=True))
    if far := {one.name: different(one) - 2 for one in fields if one.kind == "location"}:
        chain = namesake | _shares(fields, {"url": 0.9, "phone": 0.4, "email": 0.4, "location": 1.0})
        found.append(NonMatchPrior("another place", chain, 0.5, apart=far, crowded_out=True))
    if sum(one.kind != "row" for one in fields) > 1:
        found.append(NonMatchPrior(f"same {title}", {title: 1.0}, 0.03, 0.03, crowded_out=True))
    return found


def _is_an_occasion(name: str) -> bool:
    return "occasion" in hints_in(name) or header_words(name) in ("date", "day", "time", "datetime", "date time")
