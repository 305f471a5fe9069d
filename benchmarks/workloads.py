"""Runs on data of other shapes than the people benchmark's, each beside the run that it should be a fraction of.

    python benchmarks/workloads.py [WORKLOAD...] [--scale 1] [--keep DIR]

The workloads are events, products, references, chain and wide; by default, all of them.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import products
from harness import Measured, graphres, print_steps, print_table

from graphres.demo import web
from graphres.demo.bibliography import bibliography
from graphres.demo.company import Company
from graphres.demo.messy import COLUMNS, messy_records
from graphres.services.evaluate.scores import pairwise

SEED = 11
Runs = Iterator[tuple[str, Measured, str]]  # the title of each, and its F1 if that is known


def source(name: str, *settings: str) -> str:
    return "\n".join([f"[sources.{name}]", 'kind = "records"', f'path = "{name}.csv"', 'id = "id"', *settings, ""])


def run(folder: Path, *options: str) -> Measured:
    return graphres("run", "-c", folder / "graphres.toml", "--json", *options)


def f1(folder: Path, name: str, rows: pl.DataFrame, truth: str) -> str:
    members = pl.read_parquet(folder / "out" / "members.parquet").filter(source=name)
    both = members.join(rows.cast({"id": pl.String}), on="id")
    return f"{pairwise(both['pid'], both[truth]).f1:.3f}"


def events(folder: Path, scale: float) -> Runs:
    """The generated company, whose first day has about a million members. On its fourth, only a tenth come online."""
    company = Company(folder, round(185_000 * scale), SEED)
    for day, title in enumerate(["Events: the first day", "day 2, nearly all active", "day 3", "day 4, a tenth"], 1):
        date = company.deliver(day)
        if day == 4:
            active = web.events(company.people.filter(pl.col("person") % 10 == 0), SEED, day, date)
            active.select(web.COLUMNS).write_csv(folder / "events" / f"{date:%Y-%m-%d}.csv")
        measured = run(folder, "--as-of", (date + timedelta(days=1)).isoformat())
        yield title, measured, f"{company.score(pl.read_parquet(folder / 'out' / 'members.parquet'))[0].f1:.3f}"


def catalogues(folder: Path, scale: float) -> Runs:
    for size in (round(50_000 * scale), round(500_000 * scale)):
        (project := folder / str(size)).mkdir()
        (project / "graphres.toml").write_text(source("shop", 'type = "product"'))
        rows = products.catalogue(size, SEED)
        for title in (f"{size:,} products", "one row edited"):
            rows.select(products.COLUMNS).write_csv(project / "shop.csv")
            yield title, run(project), f1(project, "shop", rows, "product")
            rows = rows.with_columns(title=pl.when(id=7).then(pl.col("title") + " deluxe").otherwise("title"))


def references(folder: Path, scale: float) -> Runs:
    """A bibliography. On its second day, the last 1% of the papers arrive with their mentions."""
    tables = bibliography(round(10_000 * scale), SEED)
    shapes = {"labs": ["lab"], "venues": ["venue"], "papers": ["title", "venue"], "mentions": ["name", "lab", "paper"]}
    pointers = {"papers": '{ venue = "venues" }', "mentions": '{ lab = "labs", paper = "papers" }'}
    settings = (source(name, f'type = "{name[:-1]}"', f"references = {pointers.get(name, '{}')}") for name in shapes)
    (folder / "graphres.toml").write_text("".join(settings))
    for title, share in ((f"References: {tables['mentions'].height:,} mentions", 0.99), ("1% more", 1)):
        papers = tables["papers"].head(round(tables["papers"].height * share))
        today = tables | {"papers": papers, "mentions": tables["mentions"].join(papers.select(paper="id"), on="paper")}
        for name, columns in shapes.items():
            today[name].select("id", *columns).write_csv(folder / f"{name}.csv")
        yield title, run(folder), f1(folder, "mentions", today["mentions"], "author")


def chain(folder: Path, scale: float) -> Runs:
    """Each record is scored with the next, ever more firmly, and the first against the last."""
    size = round(5_000 * scale)
    pl.DataFrame({"id": range(size + 1)}).write_csv(folder / "rows.csv")
    scores = [*np.linspace(0.9, 0.999, size).round(6), 0.01]
    pairs = {"a": [*range(size), 0], "b": [*range(1, size + 1), size], "p": scores}
    pl.DataFrame(pairs).write_csv(folder / "pairs.csv")
    scored = '[sources.pairs]\nkind = "matches"\npath = "pairs.csv"\nrecords = "rows"\nleft = "a"\nright = "b"\n'
    (folder / "graphres.toml").write_text(source("rows", "fields = {}") + scored + 'score = "p"\n')
    yield f"A chain of {size:,} pairs, with one against", run(folder), ""


def wide(folder: Path, scale: float) -> Runs:
    """People, with flags, categories, amounts, dates and words to make up 200 columns."""
    rows, rng = messy_records(round(5_000 * scale), SEED), np.random.default_rng(SEED)
    makers: list[Callable[[pl.Series], pl.Series]] = [
        lambda numbers: numbers % 2 == 0,
        lambda numbers: "group " + (numbers % 12).cast(pl.String),
        lambda numbers: numbers / 100,
        lambda numbers: (numbers % 3000 + 17_000).cast(pl.Date),
        lambda numbers: pl.Series(products.SYLLABLES).gather(numbers % 480) + "ing",
    ]
    extra = {
        f"attribute_{at}": makers[at % len(makers)](pl.Series(rng.integers(0, 100_000, rows.height)))
        for at in range(200 - len(COLUMNS))
    }
    rows.select(COLUMNS).with_columns(**extra).write_csv(folder / "people.csv")
    (folder / "graphres.toml").write_text(source("people"))
    yield f"{rows.height:,} rows of 200 columns", run(folder), f1(folder, "people", rows, "person")


WORKLOADS = {"events": events, "products": catalogues, "references": references, "chain": chain, "wide": wide}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*WORKLOADS], metavar="WORKLOAD")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each size")
    parser.add_argument("--keep", type=Path, help="an empty folder to leave the projects in")
    given = parser.parse_args()
    for name in given.workloads:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := (given.keep or Path(scratch)) / name).mkdir(parents=True)
            runs = list(WORKLOADS[name](folder, given.scale))
        first = runs[0][1].seconds
        rows = [
            [title, f"{one.seconds:.1f}", f"{one.seconds / first:.2f}", f"{one.cpu_seconds:.1f}", one.megabytes, score]
            for title, one, score in runs
        ]
        print_table(["Run", "Seconds", "× the first", "CPU seconds", "Peak MB", "F1"], rows)
        print_steps({f"{at}. {title}": one for at, (title, one, _) in enumerate(runs, 1)})


if __name__ == "__main__":
    main()
