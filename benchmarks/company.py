"""Time, memory and accuracy of the daily run on the generated company.

    python benchmarks/company.py [--people 200000] [--days 2] [--shards N] [--engine URL]

The default size gives about a million members on the first day.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from harness import Measured, graphres, print_steps, print_table

from graphres.demo.company import Company, churn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=200_000)
    parser.add_argument("--days", type=int, default=2)
    given, run_options = parser.parse_known_args()
    runs: dict[str, Measured] = {}
    rows, before = [], None
    with tempfile.TemporaryDirectory() as folder:
        company = Company(Path(folder), given.people)
        for day in range(1, given.days + 1):
            as_of = company.deliver(day).isoformat()
            run = runs[f"Day {day}"] = graphres(
                "run", "-c", company.config_file, "--as-of", as_of, "--json", *run_options
            )
            members = pl.read_parquet(Path(folder) / "out" / "members.parquet")
            scores = [f"{score.f1:.3f}" for score in company.score(members)]
            moved = "" if before is None else f"{churn(before, members):.2%}"
            counts = [run.report[key] for key in ("members", "links", "in_scope")]
            rows.append([day, *counts, f"{run.seconds:.1f}", run.megabytes, *scores, moved])
            before = members
    print_table(
        ["Day", "Members", "Links", "In scope", "Seconds", "Peak MB", "Person F1", "Household F1", "Changed PID"], rows
    )
    print_steps(runs)


if __name__ == "__main__":
    main()
