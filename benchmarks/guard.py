"""How close ordinary days come to the guard's limits, on the generated company and the generated people.

    python benchmarks/guard.py [--people 3000] [--records 20000] [--days 30]

Each day is a dry run, which measures every test, and then a run, which must not be held.
"""

import argparse
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from harness import print_table
from people import CONFIG

import graphres
from graphres.demo.company import Company
from graphres.demo.messy import COLUMNS, messy_records, next_day

REGROUPINGS = ("merged", "split", "retired")


def company_days(folder: Path, people: int, days: int) -> Iterator[datetime | None]:
    company = Company(folder, people)
    return (company.deliver(day) for day in range(1, days + 2))


def people_days(folder: Path, size: int, days: int) -> Iterator[datetime | None]:
    (folder / "graphres.toml").write_text(CONFIG.format("people.csv"))
    records = messy_records(size)
    for day in range(days + 1):
        records = next_day(records, 0.01, day) if day else records
        records.select(COLUMNS).write_csv(folder / "people.csv")
        yield None


def worst_shares(folder: Path, days: Iterator[datetime | None]) -> dict[str, float]:
    """Run each day, and return the largest share that each test found."""
    worst: dict[str, float] = {}
    for as_of in days:
        project = graphres.Project(folder / "graphres.toml")
        shares: dict[str, float] = {}
        for one in project.run(as_of=as_of, dry_run=True)["guard"]["findings"]:
            share = one["count"] / max(one["total"], 1)
            if one["test"] in REGROUPINGS:
                shares["changed"] = shares.get("changed", 0) + share
            else:
                shares[one["test"]] = max(shares.get(one["test"], 0), share)
        worst = {test: max(worst.get(test, 0), shares.get(test, 0)) for test in worst | shares}
        project.run(as_of=as_of)
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=3000)
    parser.add_argument("--records", type=int, default=20_000)
    parser.add_argument("--days", type=int, default=30)
    given = parser.parse_args()
    tests, rows = ["changed", "replaced", "deleted", "altered", "blanked"], []
    for name, days, size in (("Company", company_days, given.people), ("People", people_days, given.records)):
        with tempfile.TemporaryDirectory() as folder:
            worst = worst_shares(Path(folder), days(Path(folder), size, given.days))
        rows.append([name, *(f"{worst.get(test, 0):.2%}" for test in tests)])
    print_table(["Worst day", *tests], rows)


if __name__ == "__main__":
    main()
