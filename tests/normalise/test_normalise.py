"""Identifiers and times in their many spellings."""

import random
from datetime import datetime

import phonenumbers
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphres.config import IdentifierType
from graphres.matching.compare import compare_rows
from graphres.matching.features import features_of_row
from graphres.model.keys import with_vids
from graphres.model.matching import Column, MatchField
from graphres.normalise import identifiers
from graphres.normalise.times import UnclearOrder, parse_times

UUID = "6d92078a-8246-4ba4-ae5b-76104861e7dc"


def normalised(type_name, raw, region="US", **options):
    *_, value, reason = identifiers.normalise(pl.Series([raw]), type_name, IdentifierType(**options), region).row(0)
    return value or reason


@pytest.mark.parametrize(
    ("type_name", "raw", "expected"),
    [
        ("email", "Ann Lee <Ann@Example.ORG>", "ann@example.org"),
        ("email", "mailto:ann @example.org", "ann@example.org"),
        ("email", "no-reply@shop.example", "placeholder"),
        ("email", "ann@example", "not a valid email"),
        ("phone", "1.202.555.0143", "+12025550143"),
        ("phone", "2025550143.0", "+12025550143"),
        ("phone", "202-555-0143 ext. 7", "+12025550143x7"),
        ("phone", "+44 (0)20 7946 0958", "+442079460958"),
        ("phone", "555-0143", "not a valid phone"),
        ("phone", "999-999-9999", "placeholder"),
        ("phone", "123-456-7890", "placeholder"),
        ("ip", "192.168.001.010:8080", "192.168.1.10"),
        ("ip", "[2001:DB8:0::1]:443", "2001:db8::1"),
        ("ip", "::ffff:203.0.113.9", "203.0.113.9"),
        ("ip", "127.0.0.1", "placeholder"),
        ("ip", "300.1.1.1", "not a valid ip"),
        ("device", "{" + UUID.upper() + "}", UUID),
        ("device", UUID.replace("-", ""), UUID),
        ("device", "Ann's iPad", "Ann's iPad"),
        ("address", "12  Elm Street, Springfield", "12 elm st springfield"),
        ("user_id", "AbC", "AbC"),
        ("user_id", "1001.0", "1001"),
        ("user_id", "{{user_id}}", "placeholder"),
        ("user_id", "(not set)", "placeholder"),
        ("user_id", "张伟", "张伟"),
        ("cookie", "x" * 999 + "yz", "over 1,000 characters"),
    ],
)
def test_identifiers(type_name, raw, expected):
    assert normalised(type_name, raw) == expected


def test_region_and_blocked_values():
    assert normalised("phone", "020 7946 0958", "GB") == "+442079460958"
    assert normalised("phone", "+12025550143", blocked=["(202) 555-0143"]) == "blocked"
    assert normalised("cookie", "TEST", blocked=["test"]) == "blocked"


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.from_regex(r"(\+?1 ?)?\(?[2-9][0-9]{2}\)?[ .-]?[0-9]{3}[ .-]?[0-9]{4}", fullmatch=True),
    st.sampled_from(["US", "CA"]),
)
def test_the_quick_path_for_phones_agrees_with_the_library(text, region):
    expected = phonenumbers.format_number(phonenumbers.parse(text, region), phonenumbers.PhoneNumberFormat.E164)
    assert identifiers.phone(pl.Series([text]), region)[0] == expected


@pytest.mark.parametrize("region", ["US", "GB", "DE", "IT", "RU", "BR", "AR", "JP", "AU", "JE", "JM", "SG"])
def test_phones_of_any_region_are_as_the_library_has_them(region):
    def by_library(text):
        try:
            number = phonenumbers.parse(text, region)
        except phonenumbers.NumberParseException:
            return None
        is_possible = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
        return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164) if is_possible else None

    rng, code = random.Random(1), phonenumbers.country_code_for_region(region)
    starts = ["", "0", "(0", "1", "8", "00", "011", "+", "+00", f"{code}", f"+{code} ", f"+{code} (0)"]
    texts = [rng.choice(starts) + str(rng.randrange(10 ** rng.randint(2, 13))) for _ in range(2000)]
    assert identifiers.phone(pl.Series(texts), region).to_list() == [*map(by_library, texts)]


@pytest.mark.parametrize(
    ("region", "a", "b", "level"),
    [
        ("GB", "020 7946 0958", "+44 20 7946 0958", "exact"),
        ("GB", "020 7946 0958", "+1 (207) 946-0958", "different"),
        ("GB", "020 7946 0958", "020 7946 00958", "near"),
        ("US", "(207) 946-0958", "+1 207 946 0958 x12", "near"),
        ("US", "(207) 946-0958", "+44 20 7946 0958", "different"),
        ("US", "(207) 946-0958", "020 7946 0958", "near"),  # not a possible number here, and one slip away
        ("US", "(207) 946-0958", "207-96-0958", "near"),
        ("US", "(207) 946-0958", "946-0958", "near"),
        ("US", "+39 0352 6553537", "0352 6553537", "near"),
    ],
)
def test_phones_in_matching(region, a, b, level):
    fields = [MatchField(name="p", kind="phone", columns=[Column(source="s", name="p", kind="phone", region=region)])]
    left, right = (features_of_row(fields, "s", {":p": text}) for text in (a, b))
    assert ["exact", "near", "different"][compare_rows(fields, 100, left, [right]).levels[0, 0]] == level


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T15:09:00Z",
        "2026-03-14 15:09",
        "2026-03-14T17:09:00.000+02:00",
        "2026-03-14 10:09:00 -0500",
        "2026/3/14 15:09:00 UTC",
        "14.03.2026 15:09",
        "3/14/26 3:09 PM",
        "14-Mar-2026 15:09",
        "March 14th, 2026 at 3:09 p.m.",
        "Sat, 14 Mar 2026 15:09:00 GMT",
        "20260314150900",
        "20260314T160900+0100",
        "1773500940",
        "1773500940000",
    ],
)
def test_times(text):
    assert parse_times(pl.Series([text, "soon", None]), None).to_list() == [datetime(2026, 3, 14, 15, 9), None, None]


def test_the_order_of_day_and_month_is_settled_for_the_whole_column():
    assert parse_times(pl.Series(["03/04/2026", "25/04/2026"]), None)[0] == datetime(2026, 4, 3)
    assert parse_times(pl.Series(["03/04/2026", "04/25/2026"]), None)[0] == datetime(2026, 3, 4)
    for unclear in (["03/04/2026"], ["25/04/2026", "04/25/2026"]):
        with pytest.raises(UnclearOrder):
            parse_times(pl.Series(unclear), None)


def test_members_whose_hashes_collide_get_distinct_vids():
    digests = [bytes(7) + bytes([head]) + bytes(7) + bytes([tail]) for head, tail in ((2, 1), (2, 0), (4, 0), (20, 0))]
    for order in (digests, digests[::-1]):
        found = with_vids(pl.DataFrame({"digest": order}))
        assert found.rows() == list(zip(sorted(digests), [1, 2, 3, 10], strict=True))
