"""What shards do to the time and memory of the graph steps, on the generated company's first day. Linux only.

    python benchmarks/shards.py [--people 185000] [--shards 1 3]

The steps' figures are the medians of three processes that each read the entity level's scope and take it from
`hashmin` to `check`. Their memory is such a process's peak, less what it held when they began.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import polars as pl
from harness import graphres, measure, print_table

from graphres.core.progress import Progress
from graphres.demo.company import Company
from graphres.engines.ladybug import Ladybug
from graphres.ledger.ledger import Ledger
from graphres.model import schema
from graphres.model.graph import Graph
from graphres.steps.evidence import evidence_among
from graphres.steps.job import Job
from graphres.steps.resolve import TRAITS, Grouping

FILES = ("vertices.arrow", "edges.arrow")


def megabytes(key: str) -> int:
    return int(re.findall(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) >> 10


def save_scope(folder: Path) -> None:
    ledger = Ledger.published(folder / ".graphres")
    graph = Graph(*map(ledger.table, (schema.MEMBERS, schema.LINKS, schema.MATCHES, schema.RULES)))
    hub = pl.when(pl.col("crowd") > 0).then("pruned")
    vertices = graph.members.filter(level="entity").select(*TRAITS, pruned=hub, live=hub.is_null())
    frames = vertices, evidence_among(graph, vertices, vertices.filter(~pl.col("live"))["vid"], cut=0)
    for name, frame in zip(FILES, frames, strict=True):
        frame.write_ipc(folder / name)


def take_steps(folder: Path, shards: int) -> None:
    vertices, edges = (pl.read_ipc((folder / name).read_bytes()) for name in FILES)
    with Ladybug(folder) as engine:
        before, start = megabytes("VmRSS"), time.perf_counter()
        Grouping(Job(engine, shards), "entity", Progress(), vertices).form_groups(edges)
    print(json.dumps({"seconds": time.perf_counter() - start, "megabytes": megabytes("VmHWM") - before}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=185_000)
    parser.add_argument("--shards", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--scope", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.scope:
        take_steps(given.scope, given.shards[0])
        return
    rows = []
    for shards in given.shards:
        with tempfile.TemporaryDirectory() as name:
            company = Company(Path(name), given.people)
            company.deliver(1)
            whole = graphres("run", "-c", company.config_file, "--shards", str(shards))
            save_scope(Path(name))
            steps = [measure(sys.executable, __file__, "--scope", name, "--shards", str(shards)) for _ in range(3)]
        seconds, peak = (median(one.report[key] for one in steps) for key in ("seconds", "megabytes"))
        rows.append([shards, f"{seconds:.1f}", peak, f"{whole.seconds:.1f}", whole.megabytes])
    print_table(["Shards", "Graph steps, s", "Graph steps, MB", "Whole run, s", "Whole run, MB"], rows)


if __name__ == "__main__":
    main()
