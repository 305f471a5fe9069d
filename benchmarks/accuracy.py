"""Pairwise F1 of `graphres resolve` on labelled sets, as it stands and under changes that should not matter.

    python benchmarks/accuracy.py DATA [SET...] [--variants] [--labels 200]

DATA has a folder for each set, with one CSV file for each source (whose first column is `id`) and a truth.csv of
source, id and cluster. No flag is given but --id.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import polars as pl
from harness import print_table

from graphres.config import load_config
from graphres.core.progress import Progress
from graphres.ledger.ledger import Ledger
from graphres.matching.pool import Pool
from graphres.model import schema
from graphres.model.graph import ENDS
from graphres.pipeline.options import Options
from graphres.pipeline.run import run
from graphres.services.evaluate.scores import pairwise
from graphres.services.labels import scorer_for_type, store_labels, stored_labels
from graphres.services.resolve_files import resolve
from graphres.services.train import train


def renamed(rows: pl.DataFrame, name: Callable[[int, str], str]) -> pl.DataFrame:
    return rows.rename({column: name(place, column) for place, column in enumerate(rows.columns[1:], 1)})


# Each takes a source's rows and its number.
VARIANTS: dict[str, Callable[[pl.DataFrame, int], pl.DataFrame]] = {
    "As it is": lambda rows, _: rows,
    "Columns named c1…cn": lambda rows, _: renamed(rows, lambda place, _: f"c{place}"),
    "Prefixed, reversed and doubled": lambda rows, number: (
        renamed(rows, lambda _, column: f"{'abcdefgh'[number % 8]}_{column}")
        .select(pl.all(), pl.exclude("id").name.suffix("_2"))
        .pipe(lambda doubled: doubled.select(reversed(doubled.columns)))
    ),
    "Half the rows": lambda rows, _: rows.head(rows.height // 2),
}


def sources(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.csv") if path.name != "truth.csv")


def truth(folder: Path) -> pl.DataFrame:
    return pl.read_csv(folder / "truth.csv", infer_schema=False)


def f1(found: pl.DataFrame, folder: Path) -> float:
    both = found.select("id", source=pl.first(), pid=pl.last()).join(truth(folder), on=["source", "id"])
    return pairwise(both["pid"], both["cluster"]).f1


def unlabelled(folder: Path, variant: str = "As it is") -> tuple[float, str]:
    """Return the F1, and the verdict of the self-check."""
    with tempfile.TemporaryDirectory() as scratch:
        copies = [Path(scratch) / path.name for path in sources(folder)]
        for number, (path, copy) in enumerate(zip(sources(folder), copies, strict=True)):
            VARIANTS[variant](pl.read_csv(path, infer_schema=False), number).write_csv(copy)
        found, report = resolve(copies, "id", False, "US", Progress())
        return f1(found, folder), report["quality"]["verdict"]


def labelled(folder: Path, count: int) -> tuple[float, str]:
    """After `count` of the questions that `label` would ask are answered from the truth. Also, the method chosen."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "graphres.toml"
        settings = 'kind = "records"\nid = "id"\ntype = "record"'
        file.write_text("".join(f"[sources.{p.stem}]\n{settings}\npath = '{p.resolve()}'\n" for p in sources(folder)))
        config = load_config(file)
        run(config, Options())
        ledger = Ledger.published(config.locate(config.store))
        clusters = dict(
            ledger.table(schema.MEMBERS).join(truth(folder), on=["source", "id"]).select("vid", "cluster").iter_rows()
        )
        pool = Pool(scorer_for_type(config, ledger, None)[1])
        for _ in range(count // 10):
            pairs = pool.pick(stored_labels(ledger, pool.scorer.features["vid"]), 10)
            answers = [clusters[src] == clusters[dst] for src, dst in pairs.select(ENDS).iter_rows()]
            store_labels(ledger, pairs.with_columns(same=pl.Series(answers, dtype=pl.Boolean)))
        method = train(config, None).method
        run(config, Options())
        return f1(
            pl.read_parquet(config.locate(config.output) / "members.parquet").select("source", "id", "pid"), folder
        ), method


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--variants", action="store_true")
    parser.add_argument("--labels", type=int, default=0)
    given = parser.parse_args()
    variants = list(VARIANTS)[: None if given.variants else 1]

    def row(folder: Path) -> list[object]:
        results = [unlabelled(folder, variant) for variant in variants]
        cells = [folder.name, truth(folder).height, results[0][1], *(f"{score:.3f}" for score, _ in results)]
        return [*cells, "{:.3f} ({})".format(*labelled(folder, given.labels))] if given.labels else cells

    folders = [given.data / name for name in given.sets] or sorted(
        path.parent for path in given.data.glob("*/truth.csv")
    )
    print_table(
        ["Set", "Records", "Verdict", *variants, *[f"With {given.labels} labels"] * bool(given.labels)],
        map(row, folders),
    )


if __name__ == "__main__":
    main()
