"""Times every command, Python call and HTTP route, on a small project and a large one.

    python benchmarks/interfaces.py [--records 2000 1000000] [--only http python commands] [--keep DIR]

A project has generated people, and a few events. The records that are written through FastPath are held out of the same
people, so about half have a duplicate in the store. With --keep, each project's first run is made once, and reused.
"""

import argparse
import http.client
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import numpy as np
import polars as pl
from harness import graphres, print_table

from graphres import Project, resolve
from graphres.demo.messy import COLUMNS, messy_records

SEED, CALLS, WRITES = 7, 200, 1_000
QUERY = "MATCH (e:Entity) RETURN max(e.size)"
CONFIG = """
[sources.people]
kind = "records"
path = "people.csv"
id = "id"

[sources.web]
kind = "links"
path = "events/*.csv"
identifiers = { cookie = "cookie", user = "user_id" }
"""


@dataclass
class Bench:
    """One project, what to ask of it, and the times so far."""

    folder: Path
    size: int
    times: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        records = messy_records(self.size + WRITES, SEED)
        self.stored, self.new = records.head(self.size), records.tail(WRITES).select(COLUMNS).to_dicts()
        self.sample = self.stored.drop_nulls().sample(CALLS, seed=1).to_dicts()
        self.refs = [f"people:{row['id']}" for row in self.sample]
        self.pairs = [*pairwise(self.refs[:51]), *self._duplicates(50)]
        self.typed = [f"{row['first_name']} {row['last_name'][:3]}{row['last_name'][4:]}" for row in self.sample]
        self.sightings = [{"cookie": f"new-{n}", "user": f"u{n}"} for n in range(CALLS)]
        self.config = self.folder / "trial" / "graphres.toml"

    def start_afresh(self) -> None:
        """Put a copy of the project after its first run in place."""
        first = self.folder / "first"
        if not first.exists():
            (first / "events").mkdir(parents=True)
            (first / "graphres.toml").write_text(CONFIG)
            self.stored.select(COLUMNS).write_csv(first / "people.csv")
            numbers = pl.int_range(self.size // 100, eager=True).cast(pl.String)
            pl.DataFrame({"cookie": "c" + numbers, "user": "u" + numbers}).write_csv(first / "events" / "1.csv")
            self.times["`run`, the first"] = f"{graphres('run', '-c', first / 'graphres.toml').seconds:.1f} s"
        shutil.rmtree(self.config.parent, ignore_errors=True)
        shutil.copytree(first, self.config.parent)

    def time(self, title: str, call: Callable[..., Any], arguments: Iterable[Any] = ((),)) -> list[Any]:
        """Make a call for each of the arguments, and note the median and the 99th percentile. Return the answers."""
        answers, times = [], []
        for one in arguments:
            start = time.perf_counter()
            answers.append(call(*one) if isinstance(one, tuple) else call(one))
            times.append(1000 * (time.perf_counter() - start))
        median, worst = np.percentile(times, [50, 99])
        self.times[title] = f"{median:.1f}, {worst:.1f} ms" if len(times) > 1 else f"{median / 1000:.2f} s"
        return answers

    def _duplicates(self, count: int) -> list[tuple[str, ...]]:
        ids = self.stored.group_by("person").agg("id").filter(pl.col("id").list.len() > 1).sort("person").head(count)
        return [(f"people:{one[0]}", f"people:{one[1]}") for one in ids["id"]]


def time_commands(bench: Bench) -> None:
    """Time each command as a whole process."""
    folder, (ref, other) = bench.config.parent, bench.pairs[-1]
    bench.stored.select("id", source=pl.lit("people"), cluster="person").write_csv(folder / "truth.csv")
    labels = [{"left": a, "right": b, "label": "no" if at < 50 else "yes"} for at, (a, b) in enumerate(bench.pairs)]
    pl.DataFrame(labels).write_csv(folder / "labels.csv")
    commands: dict[str, list[Any]] = {
        "status": [],
        "lookup": [ref],
        "history": [ref],
        "explain": [ref, other],
        "search": [bench.typed[0]],
        "export members": ["-o", folder / "members.csv"],
        "export entities": ["-o", folder / "entities.csv"],
        "export provenance": ["-o", folder / "provenance.csv"],
        "export graph": [ref],
        "query, which loads the graph": [QUERY],
        "query": [QUERY],
        "evaluate": [folder / "truth.csv"],
        "run, with no change": [],
        "curate split": [ref, other],
        "curate list": [],
        "run --dry-run, with one decision": [],
        "run, with one decision": [],
        "rollback": [],
        "rebuild": [],
        "label --export": [folder / "pairs.csv"],
        "label --import": [folder / "labels.csv"],
        "train": [],
        "retract": [folder / "events" / "1.csv"],
        "erase, 100 people": [*bench.refs[100:200], "--yes"],
    }
    for title, arguments in commands.items():
        name, _, remark = title.partition(", ")
        words = (*name.split(), *arguments, "-c", bench.config)
        bench.time(f"`{name}`{remark and ', '}{remark}", graphres, [words])
    bench.time("`init`", graphres, [("init", folder / "people.csv", "-c", folder / "drafted.toml")])
    bench.time("`resolve`", graphres, [("resolve", folder / "people.csv", "--id", "id", "-o", folder / "all.csv")])
    bench.time("`demo`", graphres, [("demo", folder / "demo")])


def time_python(bench: Bench) -> None:
    """Time each method of `Project`. The first call of each may have to load something."""
    project, refs = Project(bench.config), bench.refs
    calls: dict[str, list[Any]] = {
        **{name: [()] for name in ("members", "entities", "changes", "references", "provenance", "decisions")},
        **dict.fromkeys(("lookup", "history", "networkx", "igraph", "graphml"), refs),
        "lookup_many": [refs] * 20,
        "explain": bench.pairs,
        "search": bench.typed,
        "query": [QUERY] * 5,
        "match": [("people", row) for row in bench.new[:CALLS]],
        "add": [("people", row) for row in bench.new[:CALLS]],
        "update": [("people", row["id"], row) for row in bench.new[:CALLS]],
        "delete": [("people", row["id"]) for row in bench.new[:CALLS]],
        "sight": [("web", row) for row in bench.sightings],
        "curate": [[{"action": "split", "ref": a, "other": b}] for a, b in bench.pairs[:20]],
    }
    for name, arguments in calls.items():
        first, *rest = arguments
        made = bench.time(f"`Project.{name}`, the first", getattr(project, name), [first])
        made += bench.time(f"`Project.{name}`", getattr(project, name), rest) if rest else []
    bench.time("`Project.undo`", project.undo, [one[0]["number"] for one in made])
    bench.time("`Project.run`, with those writes", project.run)
    bench.time("`Project.rollback`", project.rollback)
    bench.time("`Project.retract`", project.retract, [bench.config.parent / "events" / "1.csv"])
    bench.time("`Project.erase`, 100 people", project.erase, [refs[100:200]])
    bench.time("`resolve`, of a frame", lambda: resolve(bench.stored.select(COLUMNS), id="id"))


def time_http(bench: Bench) -> None:
    """Time each route of `graphres serve`, a call at a time. Then see how many of FastPath's PIDs a run keeps."""
    command = [sys.executable, "-m", "graphres", "serve", "--port", "0", "--json", "-c", str(bench.config)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            said = json.loads(*bench.time("`serve`, until it is ready", server.stdout.readline))
            pids = _call_routes(bench, said["url"], said["token"])
            memory = subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.pid)])
        finally:
            server.kill()
    graphres("run", "-c", bench.config)
    members = pl.read_parquet(bench.config.parent / "out" / "members.parquet").filter(source="people")
    kept = pl.DataFrame({"id": [str(row["id"]) for row in bench.new], "pid": pids}).join(members, on=["id", "pid"])
    bench.times["The server's memory"] = f"{int(memory) >> 10:,} MB"
    bench.times["FastPath's PIDs that the next run kept"] = f"{kept.height / len(pids):.1%}"


def _call_routes(bench: Bench, url: str, token: str) -> list[str]:
    """Call each route, FastPath first. Return the PIDs that it gave to the new records."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def call(method: str, path: str, body: object = None) -> Any:
        connection.request(method, f"/v1/{path}", None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        answer = reply.read()
        if reply.status != 200:
            sys.exit(f"{method} {path}: {answer!r}")
        return json.loads(answer) if "json" in reply.headers["Content-Type"] else answer

    def timed(route: str, calls: Iterable[tuple[str, object]], remark: str = "") -> list[Any]:
        method = route.split()[0]
        return bench.time(f"`{route}`{remark}", call, [(method, path, body) for path, body in calls])

    records, refs = "sources/people/records", bench.refs
    added = timed("POST /sources/{source}/records", ((records, row) for row in bench.new), ", from the start")
    timed("GET /search", [("search?q=ann", None)], ", the first")
    for route in ("lookup", "history", "explain", "entity", "graph", "graphml"):
        timed(f"GET /{route}", ((f"{route}?ref={ref}", None) for ref in refs))
    timed("GET /explain", ((f"explain?ref={a}&other={b}", None) for a, b in bench.pairs), ", of two")
    timed("POST /lookup", [("lookup", {"refs": refs})] * 20, f", {len(refs)} REFs")
    timed("GET /search", ((f"search?q={quote(text)}", None) for text in bench.typed), ", a name with a typo")
    timed("GET /search", ((f"search?q={quote(row['email'])}", None) for row in bench.sample), ", an email")
    for route in ("overview", "review", "decisions"):
        timed(f"GET /{route}", [(route, None)], ", the first")
        timed(f"GET /{route}", [(route, None)] * 5)
    timed("POST /query", [("query", {"query": QUERY})], ", which loads the graph")
    timed("POST /query", [("query", {"query": QUERY})] * 5)
    splits = (("decisions", {"action": "split", "ref": a, "other": b}) for a, b in bench.pairs[:20])
    made = timed("POST /decisions", splits)
    timed("DELETE /decisions/{number}", ((f"decisions/{one['number']}", None) for one in made))
    edited = [{column: row[column] for column in COLUMNS} | {"city": "Newhaven"} for row in bench.sample]
    timed("POST /sources/{source}/match", (("sources/people/match", row) for row in edited))
    timed("PUT /sources/{source}/records/{id}", ((f"{records}/{row['id']}", row) for row in edited))
    timed("DELETE /sources/{source}/records/{id}", ((f"{records}/{row['id']}", None) for row in edited[:10]))
    timed("POST /sources/{source}/sightings", (("sources/web/sightings", row) for row in bench.sightings))
    return [answer["pid"] for answer in added]


INTERFACES = {"commands": time_commands, "python": time_python, "http": time_http}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[2_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=[*INTERFACES], default=[*INTERFACES])
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benches = [Bench((given.keep or Path(scratch)) / str(size), size) for size in given.records]
        for name in given.only:
            for bench in benches:
                bench.times = {}
                bench.start_afresh()
                INTERFACES[name](bench)
            rows = ([title, *(bench.times.get(title, "") for bench in benches)] for title in benches[-1].times)
            print_table([f"{name}: one call; or median, p99", *(f"{bench.size:,} records" for bench in benches)], rows)


if __name__ == "__main__":
    main()
