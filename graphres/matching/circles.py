"""The ways in which different entities resemble each other on several fields at once.

Fellegi-Sunter takes fields to be independent, so it counts a family's surname, street, town and phone as four
coincidences and calls them one person. Each circle is a further class of pair that explains such agreement.
"""

from dataclasses import dataclass

from graphres.matching.model import MatchField

_AREA = {"postcode": 0.9, "word": 0.6, "category": 0.6}
_HOME = {**_AREA, "address": 0.9, "phone": 0.4, "email": 0.1}
_FAMILY = {**_HOME, "family_name": 1.0}
_FIRM = {
    "word": 0.8,
    "category": 0.8,
    "postcode": 0.3,
    "id_number": 0.3,
    "organisation": 0.9,
    "text": 0.9,
    "phone": 0.4,
    "email": 0.4,
}


@dataclass(frozen=True)
class Outline:
    name: str
    shares: dict[str, float]  # by field; a share of 1 defines the circle, and is not learned
    usual: float  # pairs for each record, before any data has been seen
    most: float  # and at most: without this, a circle that is nearly a match would swallow true ones


def outlines(fields: list[MatchField]) -> list[Outline]:
    kinds = {field.kind for field in fields}

    def of(shares: dict[str, float]) -> dict[str, float]:
        return {field.name: shares[field.kind] for field in fields if field.kind in shares}

    found = []
    if len(of(_AREA)) + len(of({"address": 0})) > 1:
        found.append(Outline("same area", of({**_AREA, "address": 0.05}), 1.0, 1e9))
    if "given_name" in kinds:
        found.append(Outline("same home", of(_HOME), 0.1, 1e9))
        if "family_name" in kinds:
            found.append(Outline("relatives", of(_FAMILY), 0.2, 1e9))
        if "birth_date" in kinds and kinds & {"address", "phone", "postcode"}:
            found.append(Outline("twins", of({**_FAMILY, "birth_date": 1.0}), 0.01, 0.03))
            found.append(Outline("parent and child", of({**_FAMILY, "given_name": 1.0, "gender": 1.0}), 0.01, 0.03))
    if "address" in kinds and ("organisation" in kinds or ("text" in kinds and "given_name" not in kinds)):
        found.append(Outline("another branch", of(_FIRM), 0.1, 0.2))
        found.append(Outline("same building", of({**_HOME, "phone": 0.1}), 0.02, 0.03))
    return [outline for outline in found if outline.shares]
