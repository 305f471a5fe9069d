"""Time, memory and accuracy of the daily run on the generated company.

    python benchmarks/company.py [--people 185000] [--days 2] [--neo4j] [options of `graphres run`]

The default size gives about a million members on the first day. With --neo4j, the same days also run on a
server with a 2 GB heap, which the script starts, and the two results are compared.
"""

import argparse
import os
import secrets
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import polars as pl
from harness import Measured, graphres, print_steps, print_table

from graphres.demo.company import CONFIG, Company, churn

COLUMNS = ["Run", "Members", "Links", "In scope", "Seconds", "Peak MB", "Person F1", "Household F1", "Changed PID"]


def start_neo4j(stack: ExitStack, home: Path) -> str:
    sys.path.append(str(Path(__file__).parent.parent / "compose"))
    from neo4j_server import JavaServer, free_port

    server = JavaServer(free_port(), os.environ.setdefault("NEO4J_PASSWORD", secrets.token_hex()), "2g", home)
    stack.callback(server.stop, kill=True)
    server.start()
    return server.url


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=185_000)
    parser.add_argument("--days", type=int, default=2)
    parser.add_argument("--neo4j", action="store_true")
    given, run_options = parser.parse_known_args()
    os.environ["BENCHMARK_SECRET"] = secrets.token_hex()
    runs: dict[str, Measured] = {}
    rows, before = [], None
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        engines = {"Embedded": "embedded"} | ({"Neo4j": start_neo4j(stack, folder / "server")} if given.neo4j else {})
        company = Company(folder, given.people)
        for day in range(1, given.days + 1):
            as_of, results = company.deliver(day).isoformat(), []
            for name, url in engines.items():
                settings = f'engine = "{url}"\nstore = "{name}"\nsecret = "${{BENCHMARK_SECRET}}"\n'
                company.config_file.write_text(settings + CONFIG)
                run = graphres("run", "-c", company.config_file, "--as-of", as_of, "--json", *run_options)
                runs[f"{name}, day {day}"] = run
                results.append(members := pl.read_parquet(folder / "out" / "members.parquet"))
                scores = [f"{score.f1:.3f}" for score in company.score(members)]
                moved = "" if before is None else f"{churn(before, members):.2%}"
                counts = [run.report[key] for key in ("members", "links", "in_scope")]
                rows.append([f"{name}, day {day}", *counts, f"{run.seconds:.0f}", run.megabytes, *scores, moved])
            if not results[0].equals(results[-1]):
                sys.exit(f"The engines disagree on day {day}.")
            before = results[0]
    print_table(COLUMNS, rows)
    print_steps(runs)


if __name__ == "__main__":
    main()
