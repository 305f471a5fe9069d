"""Dates and times in the spellings that people and programs write, as UTC."""

from functools import cache
from zoneinfo import available_timezones

import polars as pl

from graphres.model.graph import TIME
from graphres.model.terms import DateOrder

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*"
_CLOCK = (
    r"^(?P<date>.*?)(?:(?:[t_]|,?\s+(?:at\s+)?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d+))?)?\s*(?:(?P<half>[ap])(?:\.?m)?\b\.?)?\s*(?P<zone>[a-z]{1,5}|[a-z]+/[a-z_/-]+)?\s*"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?(?:\s*(?:[a-z]{3,5}|\(.*\)|\[.*\]))?)?)?$"
)
# Hours ahead of UTC. CST, IST and AST are left out, as each is in wide use for several zones.
_ZONES = {
    **{"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "wat": 1, "cat": 2, "sast": 2, "eat": 3, "pkt": 5, "wib": 7, "sgt": 8, "hkt": 8},
    **{"jst": 9, "kst": 9, "awst": 8, "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
    **{"brt": -3, "nst": -3.5, "ndt": -2.5, "adt": -3, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6},
    **{"pst": -8, "pdt": -7, "akst": -9, "akdt": -8, "hst": -10},
}
_MINUTES_AHEAD = {zone: int(hours * 60) for zone, hours in _ZONES.items()}
_SERIAL_DAYS = (20_000, 73_000)  # a spreadsheet's count of days is believed from 1954 to 2099
_SERIAL_OF_1970 = 25_569
_EPOCH_SECONDS = (3.2e8, 4.1e9)  # and a count since 1970 from 1980 to 2099
_CENTURY_PIVOT = 50  # a two-digit year below this is in the 2000s


class UnclearOrder(ValueError):
    """A column's dates do not say whether the day or the month comes first. The message is one such date."""


def parse_times(values: pl.Series, order: DateOrder | None) -> pl.Series:
    """Return each value as a time in UTC, or null. A time with no zone is taken to be in UTC.

    Raises UnclearOrder if `order` is needed and the column does not settle it.
    """
    plain = values.str.replace(" ", "T", literal=True).str.strip_suffix("Z")
    times = plain.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", strict=False, time_unit="us", cache=False)
    rest = values.filter(times.is_null()).drop_nulls().unique()
    if rest.is_empty():
        return times
    return times.fill_null(values.replace_strict(rest, _parse_any(rest, order), default=None, return_dtype=TIME))


def unknown_zones(values: pl.Series) -> pl.Series:
    """Return the name of each value's time zone if it is one that cannot be read, or else null."""
    zones = _clock_parts(values)["zone"]
    return zones.set(zones.is_in([*_ZONES, *_regions()]).fill_null(False), None)


def parse_days(values: pl.Series, order: DateOrder | None) -> pl.Series:
    """Return the day that each value names, whatever its time and zone, or null. A bare number is not a day."""
    days = values.str.to_date("%Y-%m-%d", strict=False, cache=False).set(values.str.len_bytes() != 10, None)
    gaps = (days.is_null() & values.is_not_null()).arg_true()
    written = values.gather(gaps).str.to_lowercase().str.extract(_CLOCK)
    return days.scatter(gaps, _parse_dates(written, order)) if len(gaps) else days


def _parse_dates(values: pl.Series, order: DateOrder | None) -> pl.Series:
    """Return each value, a date with no time of day, as a date or null."""
    text = values.str.to_lowercase().str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*", "")
    text = text.str.replace_all(r"(\d)(st|nd|rd|th)\b|\bof\b", "$1").str.replace(r"(?:^|(\d)|\b)" + _MONTH, "$1 $2 ")
    text = text.str.replace_all(r"[\s,./-]+", " ").str.strip_chars().str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3")
    parts = text.str.extract_groups(r"^(?P<a>\w{1,4}) (?P<b>\w{1,3}) (?P<c>\d{1,4})$").struct.unnest()
    a, b, c = (
        pl.col(name).replace(_MONTHS, [str(n) for n in range(1, 13)]).cast(pl.Int32, strict=False) for name in "abc"
    )
    year_first = pl.col("a").str.len_chars() == 4
    named_a, named_b = pl.col("a").is_in(_MONTHS), pl.col("b").is_in(_MONTHS)
    numeric = parts.with_columns(raw=values).filter(~year_first, ~named_a, ~named_b).select("raw", a=a, b=b)
    month_first = named_a | (~named_b & pl.lit((order or _order_of(numeric)) == "mdy"))
    century = pl.when(c >= 100).then(0).when(c < _CENTURY_PIVOT).then(2000).otherwise(1900)
    iso = pl.format(
        "{}-{}-{}",
        pl.when(year_first).then(a).otherwise(c + century),
        pl.when(~year_first & month_first).then(a).otherwise(b),
        pl.when(year_first).then(c).when(month_first).then(b).otherwise(a),
    )
    return parts.select(iso.str.to_date("%Y-%m-%d", strict=False)).to_series()


def _order_of(dates: pl.DataFrame) -> DateOrder:
    """Return whether a column's numeric dates put the day or the month first, or raise UnclearOrder."""
    a, b = pl.col("a"), pl.col("b")
    day_first = dates.filter(a.is_between(13, 31), b <= 12).height
    month_first = dates.filter(b.is_between(13, 31), a <= 12).height
    either = dates.filter(a != b, a <= 12, b <= 12)
    if min(day_first, month_first) * 10 >= max(day_first, month_first):  # a few slips do not unsettle a column
        doubtful = either if not day_first else dates.filter(a != b)
        if not doubtful.is_empty():
            raise UnclearOrder(doubtful["raw"].min())
    return "dmy" if day_first > month_first else "mdy"


def _clock_parts(values: pl.Series) -> pl.DataFrame:
    """Split each value into the groups of _CLOCK, after rewriting the forms that it does not match."""
    day = r"(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
    text = values.str.to_lowercase().str.replace(rf"^(20\d\d{day})([01]\d|2[0-3])$", "$1 $2:00")
    compact, zone = rf"^((?:19|20)\d\d{day})[t _-]?(\d\d)(\d\d)", r"(\s*[a-z+-].*)?$"
    text = text.str.replace(rf"{compact}(\d\d)(?:[.,](\d+)|(\d{{3}}))?{zone}", "$1 $2:$3:$4.${5}${6}0$7")
    text = text.str.replace(compact + zone, "$1 $2:$3$4")
    text = text.str.replace(r"^(.*) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$", "$1 $3 $2")  # as Unix's `date` writes
    return text.str.extract_groups(_CLOCK).struct.unnest()


@cache
def _regions() -> dict[str, str]:
    """Return the names of zones such as Europe/Paris, by their lower case."""
    return {name.lower(): name for name in available_timezones() if "/" in name}


def _parse_any(values: pl.Series, order: DateOrder | None) -> pl.Series:
    """Parse times that are not in ISO 8601: a written date and time, or a number."""
    parts = _clock_parts(values)
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = pl.col("half")
    clock = pl.duration(
        hours=pl.when(half.is_null()).then(hour).otherwise(hour % 12 + pl.when(half == "p").then(12).otherwise(0)),
        minutes=minute,
        seconds=second,
        microseconds=pl.col("fraction").str.pad_end(6, "0").str.slice(0, 6).cast(pl.Int64, strict=False).fill_null(0),
    )
    local = pl.when(hour <= 24, minute < 60, second <= 60).then(pl.col("day").cast(TIME) + clock)
    offset = (zone_hour * 60 + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    named = pl.col("zone").fill_null("utc").replace_strict(_MINUTES_AHEAD, default=None, return_dtype=pl.Int64)
    ahead = pl.when(pl.col("sign").is_not_null()).then(offset).otherwise(named)
    readings = [local - pl.duration(minutes=ahead), _from_number(pl.col("date"))]
    for zone in parts["zone"].drop_nulls().unique().sort():
        if "/" in zone and (region := _regions().get(zone)):
            there = local.dt.replace_time_zone(region, ambiguous="earliest", non_existent="null")
            readings.append(pl.when(zone=zone).then(there.dt.convert_time_zone("UTC").dt.replace_time_zone(None)))
    parts = parts.with_columns(day=_parse_dates(parts["date"], order))
    return parts.select(pl.coalesce(readings)).to_series()


def _from_number(text: pl.Expr) -> pl.Expr:
    """Read a spreadsheet's days, or seconds to nanoseconds since 1970, as its size says. Any other number is null."""
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    low, high = _EPOCH_SECONDS
    microseconds = pl.coalesce(
        pl.when(number.is_between(*_SERIAL_DAYS)).then(((number - _SERIAL_OF_1970) * 86_400).round() * 1e6),
        *(
            pl.when(number.is_between(low * unit, high * unit)).then(number * (1e6 / unit))
            for unit in (1, 1e3, 1e6, 1e9)
        ),
    )
    return microseconds.round().cast(pl.Int64, strict=False).cast(TIME)
