"""The kinds of field: how two values can agree, and how often they do before any data has been seen."""

from dataclasses import dataclass

from graphres.model.matching import MatchField
from graphres.model.terms import ColumnKind, FieldKind

TEXT_STEPS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)  # of cosine similarity


@dataclass(frozen=True)
class Kind:
    """For each level, from the closest: its chance between two records of one entity (m), and of two (u)."""

    levels: dict[str, tuple[float, float]]
    alike: int = 1  # the leading levels that mean "the same value", and so weigh more if it is a rare one


def _text(exact: float) -> Kind:
    chances = [
        (0.12, 2e-6),
        (0.12, 5e-6),
        (0.1, 2e-5),
        (0.08, 8e-5),
        (0.06, 3e-4),
        (0.04, 1e-3),
        (0.03, 4e-3),
        (0.02, 0.015),
        (0.015, 0.07),
    ]
    steps = {f"similarity {step}": chance for step, chance in zip(TEXT_STEPS, chances, strict=True)}
    return Kind({"exact": (0.4, exact), **steps, "different": (0.015, 0.9)})


KINDS: dict[FieldKind, Kind] = {
    "given_name": Kind(
        {
            "exact": (0.75, 0.006),
            "nickname or typo": (0.17, 0.003),
            "among the other names": (0.02, 0.002),
            "initial": (0.03, 0.002),
            "similar": (0.02, 0.01),
            "different": (0.01, 0.977),
        },
        alike=3,
    ),
    "middle_name": Kind({"exact": (0.6, 0.04), "initial or typo": (0.35, 0.05), "different": (0.05, 0.91)}),
    "family_name": Kind(
        {
            "exact": (0.82, 0.002),
            "typo": (0.1, 5e-4),
            "among the other names": (0.02, 5e-4),
            "similar": (0.02, 0.003),
            "different": (0.04, 0.994),
        },
        alike=3,
    ),
    "gender": Kind({"exact": (0.97, 0.5), "different": (0.03, 0.5)}),
    "birth_date": Kind(
        {"exact": (0.87, 1e-4), "one slip": (0.1, 1.5e-3), "within two years": (0.02, 0.06), "different": (0.01, 0.938)}
    ),
    "date": Kind(
        {"exact": (0.3, 0.005), "one slip": (0.05, 0.02), "within two years": (0.4, 0.5), "different": (0.25, 0.475)}
    ),
    "email": Kind({"exact": (0.68, 1e-6), "typo": (0.06, 2e-6), "similar": (0.06, 1e-4), "different": (0.2, 1.0)}),
    "phone": Kind({"exact": (0.7, 5e-6), "typo": (0.06, 2e-5), "different": (0.24, 1.0)}),
    "id_number": Kind({"exact": (0.88, 1e-6), "typo": (0.07, 1e-4), "different": (0.05, 1.0)}),
    "address": Kind(
        {
            "exact": (0.5, 2e-5),
            "same house": (0.25, 2e-5),
            "similar": (0.05, 1e-4),
            "same street": (0.04, 0.003),
            "different": (0.16, 0.997),
        }
    ),
    "postcode": Kind({"exact": (0.8, 0.005), "near": (0.07, 0.03), "different": (0.13, 0.965)}),
    "location": Kind(
        {
            "exact": (0.4, 1e-5),
            "within 30 m": (0.25, 2e-5),
            "within 200 m": (0.15, 2e-4),
            "within 1 km": (0.1, 0.002),
            "within 10 km": (0.07, 0.03),
            "different": (0.03, 0.968),
        }
    ),
    "url": Kind({"exact": (0.7, 1e-5), "same site": (0.15, 0.002), "different": (0.15, 1.0)}),
    "word": Kind(
        {"exact": (0.78, 0.02), "typo": (0.06, 0.001), "similar": (0.03, 0.005), "different": (0.13, 0.974)}, alike=2
    ),
    "category": Kind({"exact": (0.85, 0.25), "different": (0.15, 0.75)}),
    "number": Kind(
        {"exact": (0.5, 0.02), "within 5%": (0.15, 0.03), "within 25%": (0.15, 0.12), "different": (0.2, 0.83)}
    ),
    "code": Kind(
        {"exact": (0.55, 1e-5), "in the other's text": (0.2, 1e-4), "same stem": (0.1, 0.002), "different": (0.15, 1.0)}
    ),
    "organisation": _text(1e-5),
    "text": _text(1e-5),
    "list": _text(1e-3),
    "row": _text(1e-5),  # has no weight of its own: see `whole_row`
}
NAME_KINDS = ("given_name", "middle_name", "family_name")
NAME_COLUMN_KINDS = (*NAME_KINDS, "full_name", "other_name", "suffix")
PERSONAL_KINDS = ("email", "phone", "id_number")  # one value should be one entity's
SET_KINDS = (*PERSONAL_KINDS, "url")  # a cell may hold several values, and any one in common is an agreement
TITLE_KINDS = ("organisation", "text")  # may be what a thing is called
TEXT_KINDS = (*TITLE_KINDS, "list")  # compared by their words and trigrams
KEY_KINDS = (*SET_KINDS, "birth_date", "address", "location")  # few entities should share a value
IDENTIFYING_KINDS = (*KEY_KINDS, *TITLE_KINDS, "given_name", "family_name", "code")
INCIDENTAL_KINDS = ("category", "date", "number")
# The kinds of field whose value may be spread over several columns, and the kinds of those columns.
PARTS_OF: dict[str, tuple[ColumnKind, ...]] = {
    "birth_date": ("birth_year", "birth_month", "birth_day"),
    "date": ("year", "month", "day"),
    "location": ("latitude", "longitude"),
    "address": ("address", "house_number", "unit"),
}


def different(field: MatchField) -> int:
    """Return a field's last level, of no agreement."""
    return len(KINDS[field.kind].levels) - 1


def title_of(fields: list[MatchField]) -> MatchField | None:
    return next((field for field in fields if field.is_title), None)
