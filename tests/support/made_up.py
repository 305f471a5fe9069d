"""Made-up rows for tests of matching, and a way to resolve them."""

import json
import random
import re

import polars as pl
from click.testing import CliRunner

from graphres.commands import cli
from graphres.demo.population import population

SYLLABLES = re.findall(r"\w+", "ka lo mi ner vex tor bri dan sol quo zen pal ri mo gar tul fen os ab ix")
TRADES = re.findall(r"\w+", "Foods Motors Printing Roofing Freight Timber Dental Textiles Legal Plumbing Bakery Optics")


def strangers(count, seed=5):
    """Return different people, in families."""
    people = population(count, seed).select(
        first_name="given_name",
        last_name="family_name",
        dob=pl.col("birth_date").cast(str),
        address="street",
        city="city",
    )
    return [{"id": f"s{n}", **row} for n, row in enumerate(people.to_dicts())]


def loners(count, *columns, seed=5):
    """Return people of whom no two have a home or a name in common, with these of `population`'s columns."""
    people = population(4 * count + 20, seed).unique("household", maintain_order=True)
    people = people.unique(["given_name", "family_name"], maintain_order=True).head(count)
    rows = people.select(*columns, first_name="given_name", last_name="family_name").cast(str).to_dicts()
    return [{"id": f"s{n}", **row} for n, row in enumerate(rows)]


def coined(count, seed=1):
    """Return words of three or four syllables, no two of which start alike."""
    rng, words = random.Random(seed), {}
    while len(words) < count:
        parts = rng.choices(SYLLABLES, k=4)
        words[tuple(parts[:3])] = "".join(parts if count > 100 else parts[:3]).title()
    return list(words.values())


def firms(count, seed=1):
    rng = random.Random(seed)
    return [f"{word} {rng.choice(TRADES)}" for word in coined(count, seed)]


def resolve_files(*arguments, status=0):
    result = CliRunner().invoke(cli, ["resolve", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def groups_in(path, pid="pid"):
    rows = pl.read_csv(path, infer_schema=False).rename(str.lower)
    return {frozenset(ids) for ids in rows.group_by(pid).agg("id")["id"].to_list()}


def duplicates(groups):
    return {group for group in groups if len(group) > 1}


def resolve_rows(project, *files, options=()):
    """Resolve lists of rows as files. Return the groups of more than one ID, and the report."""
    paths = [project.write(f"file{number}.csv", rows) for number, rows in enumerate(files)]
    result = resolve_files(*paths, "--id", "id", "-o", project.folder / "out.csv", "--json", *options)
    return duplicates(groups_in(project.folder / "out.csv")), json.loads(result.stdout)


def table(columns, *lines):
    """Return rows from lines of cells with " | " between them. The first column is `id`."""
    names = ["id", *columns.split(",")]
    return [dict(zip(names, (cell.strip() for cell in line.split("|")), strict=True)) for line in lines]
