"""The fixed sets of words that the configuration, the store and the matcher have in common."""

from typing import Literal

Level = Literal["entity", "household"]

Shared = Literal["most", "last", "first", "nobody"]


DateOrder = Literal["dmy", "mdy"]


ValueKind = Literal[
    "given_name",
    "middle_name",
    "family_name",
    "gender",
    "birth_date",
    "date",
    "email",
    "phone",
    "id_number",
    "address",
    "postcode",
    "location",
    "url",
    "word",
    "category",
    "number",
    "organisation",
    "text",
    "list",
    "code",
]
FieldKind = Literal[ValueKind, "row"]  # the last has all of a record's words

# A column of one of these kinds holds a part of a field.
PartKind = Literal[
    "full_name",
    "other_name",
    "suffix",
    "birth_year",
    "birth_month",
    "birth_day",
    "year",
    "month",
    "day",
    "house_number",
    "unit",
    "latitude",
    "longitude",
]

ColumnKind = Literal[ValueKind, PartKind, "ignore"]
