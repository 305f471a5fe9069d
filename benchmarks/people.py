"""graphres and Splink, as whole processes, on the same generated people: the first run, then a day with 1% changed.

    pip install -e '.[benchmarks]'
    python benchmarks/people.py [--records 1000000] [--days 1] [--alone] [--parquet] [options of `graphres run`]

Splink reruns with its saved model. --alone leaves it out. --parquet delivers Parquet, not CSV, and implies --alone.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

import polars as pl
from harness import Measured, graphres, measure, print_steps, print_table

from graphres.demo.messy import COLUMNS, messy_records, next_day
from graphres.services.evaluate.scores import pairwise

QUERY = "MATCH (e:Entity) RETURN max(e.size)"
CONFIG = '[sources.people]\nkind = "records"\npath = "{}"\nid = "id"\n'


def f1(found: Path, records: pl.DataFrame) -> str:
    both = pl.read_parquet(found).with_columns(pl.col("id").cast(pl.Int64)).join(records, on="id")
    return f"{pairwise(both['pid'], both['person']).f1:.4f}"


def megabytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) >> 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=1)
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--parquet", action="store_true")
    given, run_options = parser.parse_known_args()
    records = messy_records(given.records)
    runs: dict[str, Measured] = {}
    rows: list[list[object]] = []
    times, sizes = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config, people = folder / "graphres.toml", folder / ("people.parquet" if given.parquet else "people.csv")
        config.write_text(CONFIG.format(people.name))
        for day in range(given.days + 1):
            records = next_day(records, 0.01, day) if day else records
            (pl.DataFrame.write_parquet if given.parquet else pl.DataFrame.write_csv)(records.select(COLUMNS), people)
            ours = graphres("run", "-c", config, "--json", *run_options)
            times.append(ours.seconds)
            sizes.append(megabytes(folder / ".graphres"))
            if day not in (0, 1, given.days):
                continue
            title = f"Day {day}, 1% changed" if day else "First run"
            runs[title] = ours
            score = f1(folder / "out" / "members.parquet", records)
            rows.append(
                [title, "graphres", f"{ours.seconds:.1f}", ours.megabytes, score, megabytes(folder / ".graphres")]
            )
            if not (given.alone or given.parquet):
                script = Path(__file__).with_name("splink_people.py")
                peer = measure(sys.executable, script, people, folder / "model.json", folder / "splink.parquet")
                rows.append(
                    ["", "Splink", f"{peer.seconds:.1f}", peer.megabytes, f1(folder / "splink.parquet", records), ""]
                )
        if given.days > 1:  # the same day's rows, with a model of their own
            fresh = config.with_name("fresh.toml")
            fresh.write_text('store = "fresh"\noutput = "fresh_out"\n' + config.read_text())
            ours, score = graphres("run", "-c", fresh), f1(folder / "fresh_out" / "members.parquet", records)
            rows.append(["That day, as a first run", "graphres", f"{ours.seconds:.1f}", ours.megabytes, score, ""])
        for title, command in {
            "No change": ["run", "-c", str(config)],
            "The first query, which loads the graph": ["query", "-c", str(config), QUERY],
            "The next query": ["query", "-c", str(config), QUERY],
            "lookup": ["lookup", "-c", str(config), f"people:{records['id'][0]}"],
            "--help": ["--help"],
        }.items():
            ours = graphres(*command)
            rows.append([title, "graphres", f"{ours.seconds:.2f}", ours.megabytes, "", megabytes(folder / ".graphres")])
    print_table(["Run", "Program", "Seconds", "Peak MB", "Pairwise F1", "Store MB"], rows)
    print_steps(runs)
    if given.days > 1:
        print(
            f"\nDays: median {median(times[1:]):.1f} s, slowest {max(times[1:]):.1f} s; store at most {max(sizes)} MB."
        )
    report = runs["First run"].report
    each = report["comparing_seconds"] / report["compared"] * 1e6
    print(f"\nScoring: {report['compared']:,} pairs at {each:.1f} µs each.")


if __name__ == "__main__":
    main()
