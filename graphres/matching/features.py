"""Records as the normalised values on which they are compared.

A frame of features has `vid`, `source`, each field's `column`, and the parts that some kinds add (`part:field`).
A row depends on its own record alone.
"""

from collections.abc import Callable, Mapping

import polars as pl

from graphres.frames import in_parallel
from graphres.matching.kinds import FieldKind
from graphres.matching.model import Column, MatchField
from graphres.normalise import identifiers, placeholders
from graphres.normalise.addresses import parse_address
from graphres.normalise.names import fold, parse_name, words
from graphres.normalise.times import parse_days
from graphres.read.rows import stored

BATCH_ROWS = 125_000
MAX_TEXT_CHARS = 400  # of a value, only these are compared
LATEST_BIRTH_YEAR = 2030  # a later one comes from a two-digit year of the last century

NAMES, GENERATION = "names", "generation"  # all of a person's names, between spaces; Jr or Sr
_LEGAL_FORMS = "inc|incorporated|ltd|limited|llc|l l c|llp|corp|corporation|co|company|and co|plc|gmbh|ag|sa|s a|bv|pty"
_PARTS = {"address": ("number", "street", "unit"), "code": ("text",)}


def part(field: MatchField, name: str) -> str:
    return f"{name}{field.column}"


def feature_columns(fields: list[MatchField]) -> list[str]:
    names = [NAMES, GENERATION] if any(field.kind in ("given_name", "family_name") for field in fields) else []
    parts = [part(field, name) for field in fields for name in _PARTS.get(field.kind, ())]
    return [*(field.column for field in fields), *parts, *names]


def build_features(fields: list[MatchField], records: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """From each source's rows, with their `vid`. Also returns the values that are not valid for their kind,
    as (vid, source, column, value, reason)."""
    batches = [{source: batch} for source, rows in records.items() for batch in rows.iter_slices(BATCH_ROWS)]
    features, faults = zip(*in_parallel(lambda batch: _build(fields, batch), batches or [{}]), strict=True)
    return pl.concat(features), pl.concat(faults)


def _build(fields: list[MatchField], records: Mapping[str, pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
    frames = [
        pl.DataFrame(schema={"vid": pl.Int64, "source": pl.String, **dict.fromkeys(feature_columns(fields), pl.String)})
    ]
    faults = [
        pl.DataFrame(schema={"vid": pl.Int64, **dict.fromkeys(("source", "column", "value", "reason"), pl.String)})
    ]
    for source, rows in records.items():
        values: dict[str, pl.Series] = _person(fields, source, rows)
        for field in fields:
            for column in _present(field, source, rows) if field.kind not in ("given_name", "family_name") else []:
                raw = rows[stored(column.name)]
                found = _per_value(raw, lambda text, kind=field.kind, column=column: _normalise(kind, text, column))  # type: ignore[misc]
                bad = rows.select("vid").with_columns(value=raw.str.slice(0, 200)).filter(found["invalid"])
                reason = f"not a valid {field.kind.replace('_', ' ')}"
                faults.append(
                    bad.select(
                        "vid", source=pl.lit(source), column=pl.lit(column.name), value="value", reason=pl.lit(reason)
                    )
                )
                taken = values[field.column].is_not_null() if field.column in values else None
                for name in ("value", *_PARTS.get(field.kind, ())):
                    target = field.column if name == "value" else part(field, name)
                    values[target] = found[name] if taken is None else values[target].zip_with(taken, found[name])
        frames.append(rows.select("vid").with_columns(source=pl.lit(source), **values))
    return pl.concat(frames, how="diagonal").select(frames[0].columns), pl.concat(faults)


def _present(field: MatchField, source: str, rows: pl.DataFrame) -> list[Column]:
    return [column for column in field.columns if column.source == source and stored(column.name) in rows.columns]


def _per_value(raw: pl.Series, parse: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """Parse each distinct value once, and fillers not at all. Returns a row for each of `raw`."""
    distinct = raw.drop_nulls().unique().alias("raw").to_frame().filter(~placeholders.is_filler(pl.col("raw")))
    parsed = parse(distinct["raw"].str.slice(0, MAX_TEXT_CHARS)).with_columns(distinct["raw"])
    return raw.alias("raw").to_frame().join(parsed, on="raw", how="left", maintain_order="left")


def _person(fields: list[MatchField], source: str, rows: pl.DataFrame) -> dict[str, pl.Series]:
    """The given and family name, from their own columns or else from a whole name."""
    named = [field for field in fields if field.kind in ("given_name", "family_name")]
    columns = {column.name: column.kind for field in named for column in _present(field, source, rows)}
    if not columns:
        return {}
    parsed = {name: _per_value(rows[stored(name)], parse_name) for name in columns}

    def first(*kinds: str, of: str = "name") -> pl.Expr:
        return pl.coalesce(
            *(pl.lit(parsed[name][of]) for name, kind in columns.items() if kind in kinds), pl.lit(None, pl.String)
        )

    whole, given, family = first("full_name"), first("given_name"), first("family_name")
    values = {
        "given_name": pl.coalesce(given.str.extract(r"^(\w+)"), whole.str.extract(r"^(\w+) ")),
        "family_name": pl.coalesce(family.str.replace_all(" ", "", literal=True), whole.str.extract(r" (\w+)$")),
    }
    if not {"given_name", "family_name"} & set(columns.values()):
        values["given_name"] = whole.str.extract(r"^(\w+)")
    everything = pl.concat_str(
        pl.lit(""), given, first("middle_name"), family, whole, pl.lit(""), separator=" ", ignore_nulls=True
    )
    selected = {field.column: values[field.kind] for field in named} | {
        NAMES: everything,
        GENERATION: first(*columns.values(), of="generation"),
    }
    return rows.select("vid").with_columns(**selected).drop("vid").to_dict()


def _normalise(kind: FieldKind, text: pl.Series, column: Column) -> pl.DataFrame:
    """`value`, the kind's parts, and `invalid`. A placeholder has no value, but is not invalid."""
    if kind in _PARTS:
        found = parse_address(text) if kind == "address" else parse_code(text)
    else:
        found = _VALUES.get(kind, _squeezed)(text, column).alias("value").to_frame()
    value = pl.col("value")
    dummies = {
        "email": placeholders.is_placeholder_email(value),
        "phone": placeholders.is_placeholder_phone(value),
        "id_number": value.str.contains(r"^(0+|9{5,}|1{5,}|x+|123456789)$"),
        "postcode": value.str.contains(r"^(0+|9{5,})$"),
        "birth_date": value.is_in(["19000101", "00010101", "99991231"]),
    }
    usable = (value != "") & ~dummies.get(kind, pl.lit(False))
    is_checked = kind in ("email", "phone", "date", "birth_date", "number")
    return found.select(pl.when(usable).then(pl.all()), invalid=value.is_null() & is_checked)


def parse_code(text: pl.Series) -> pl.DataFrame:
    """`value`: the longest word that looks like a model or part number; `text`: all the words, with no spaces."""
    spelt = _spelt(text)
    word = pl.element()
    is_measure = word.str.contains(r"^\d+(x\d+)*[a-z]{1,5}$") & word.str.contains(r"^\d{1,4}[a-z]|\dx\d")
    codes = word.filter(word.str.contains(r"\d") & (word.str.len_bytes() >= 5) & ~is_measure)
    longest = spelt.str.split(" ").list.eval(codes.sort_by(codes.str.len_bytes(), codes)).list.last()
    return pl.DataFrame({"value": longest, "text": spelt.str.replace_all(" ", "", literal=True)})


def _squeezed(text: pl.Series, column: Column) -> pl.Series:
    return words(text.str.replace(r"^(\d+)\.0$", "$1")).str.replace_all(" ", "", literal=True)


def _code(text: pl.Series, column: Column) -> pl.Series:
    """Spreadsheets drop leading zeros, so they do not count."""
    return _squeezed(text, column).str.replace(r"^0+(.)", "$1")


def _postcode(text: pl.Series, column: Column) -> pl.Series:
    return _code(text.str.replace(r"^(\d{5})-?\d{4}$", "$1"), column)


def _email(text: pl.Series, column: Column) -> pl.Series:
    """One with a slip in it still says much, so anything with an @ is kept."""
    folded = fold(text)
    return identifiers.email(folded, "").fill_null(folded.str.extract(r"^(\S+@\S+)$"))


def _phone(text: pl.Series, column: Column) -> pl.Series:
    """The last ten digits, which leaves out a country code or trunk prefix."""
    digits = text.str.replace(r"(?i)\s*(x|ext)\D*\d+$|\.0$", "").str.replace_all(r"\D", "").str.strip_chars_start("0")
    return digits.str.extract(r"(\d{6,10})$")


def _date(text: pl.Series, column: Column) -> pl.Series:
    """As yyyymmdd. One that is no date in the column's order of day and month may be one in the other."""
    days = parse_days(text, column.date_order)
    gaps = days.is_null().arg_true()
    days = days.scatter(gaps, parse_days(text.gather(gaps), "dmy" if column.date_order == "mdy" else "mdy"))
    number = days.dt.year().cast(pl.Int64) * 10_000 + days.dt.month().cast(pl.Int64) * 100 + days.dt.day()
    if column.kind == "birth_date":
        number -= (days.dt.year() > LATEST_BIRTH_YEAR).cast(pl.Int64) * 1_000_000
    return number.cast(pl.String).str.zfill(8)


def _number(text: pl.Series, column: Column) -> pl.Series:
    """The last point or comma is the decimal mark, unless it is a comma before exactly three digits."""
    bare = (
        text.str.replace_all(r"[^\d.,-]", "")
        .str.replace(r",(\d{1,2}|\d{4,})$", ".$1")
        .str.replace_all(",", "", literal=True)
    )
    return bare.str.replace_all(r"\.(\d{3})(\.)", "$1$2").cast(pl.Float64, strict=False).cast(pl.String)


def _gender(text: pl.Series, column: Column) -> pl.Series:
    return words(text).str.replace(r"^w(oman)?$", "f").str.extract(r"^([mf])").fill_null("")


def _wording(text: pl.Series, column: Column) -> pl.Series:
    """Without what one writer adds and another leaves out: "The Acme Company, Inc." is "acme"."""
    return (
        _spelt(text)
        .str.replace(rf"^(?:the )?(.+?)(?: (?:{_LEGAL_FORMS}))*$", "$1")
        .str.replace_all(" and ", " ", literal=True)
    )


def _spelt(text: pl.Series) -> pl.Series:
    """A code keeps together whatever its punctuation: "KX-TS108/W" is "kxts108w"."""
    return words(
        text.str.replace_all(r"(\d)[-/.](\w)|(\w)[-/.](\w*\d)", "${1}${2}${3}${4}").str.replace_all(
            r"(\d\w*)[-/.](\w)", "$1$2"
        )
    )


_VALUES: dict[FieldKind, Callable[[pl.Series, Column], pl.Series]] = {
    "gender": _gender,
    "birth_date": _date,
    "date": _date,
    "email": _email,
    "phone": _phone,
    "id_number": _code,
    "postcode": _postcode,
    "number": _number,
    "organisation": _wording,
    "text": _wording,
}
