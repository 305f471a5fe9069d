"""A project in a folder, as the tests build and question it."""

import csv
import gc
import hashlib
import json
from datetime import datetime

import polars as pl
from click.testing import CliRunner

from graphres.commands import cli
from graphres.config import load_config
from graphres.ledger.decisions import Decision, add_decision
from graphres.ledger.journal import Journal
from graphres.pipeline.options import Options
from graphres.pipeline.run import run


def toml(value):
    if isinstance(value, dict):
        return (
            "{ "
            + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items() if item is not None)
            + " }"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value)


def sets(*groups):
    """sets("a b", "c") is {{a, b}, {c}}."""
    return {frozenset(group.split()) for group in groups}


class Project:
    def __init__(self, folder, engine="embedded"):
        self.folder = folder
        folder.mkdir()
        self.store = folder / ".graphres"
        self.settings = {"engine": engine, "secret": "${TEST_SECRET}", "sources": {}, "identifiers": {}}

    @property
    def config_file(self):
        file = self.folder / "graphres.toml"
        file.write_text("".join(f"{key} = {toml(value)}\n" for key, value in self.settings.items()))
        return file

    def write(self, name, rows, columns=None):
        """Write dicts as CSV."""
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, columns or list(dict.fromkeys(key for row in rows for key in row)))
            writer.writeheader()
            writer.writerows(rows)
        return path

    def source(self, name, **settings):
        self.settings["sources"].setdefault(name, {}).update(settings)

    def records(self, rows, name="crm", identifiers=(), **settings):
        """Records from dicts, or from a string of IDs. Each identifier column is named after its type."""
        rows = [{"id": word} for word in rows.split()] if isinstance(rows, str) else rows
        columns = list(dict.fromkeys(["id", *identifiers, *(key for row in rows for key in row)]))
        self.write(f"{name}.csv", rows, columns)
        types = {column: column for column in identifiers}
        self.source(
            name,
            **{"kind": "records", "path": f"{name}.csv", "id": "id", "fields": {}, "identifiers": types, **settings},
        )

    def pairs(self, pairs, records="crm", name="pairs"):
        """Pairs from (left, right, probability) or (left, right), or from a string such as "a-b b-c"."""
        pairs = [word.split("-") for word in pairs.split()] if isinstance(pairs, str) else pairs
        self.write(f"{name}.csv", [dict(zip("lrp", [*pair, 1], strict=False)) for pair in pairs], list("lrp"))
        self.source(name, kind="matches", path=f"{name}.csv", records=records, left="l", right="r", score="p")

    def events(self, rows, file="day1.csv", **settings):
        """Sightings from dicts whose keys are identifier types, and `ts`."""
        self.source("web", kind="links", path="events/*", **settings)
        web = self.settings["sources"]["web"]
        web.setdefault("identifiers", {}).update({key: key for row in rows for key in row if key != "ts"})
        if any("ts" in row for row in rows):
            web["time"] = "ts"
        return self.write(f"events/{file}", rows, [*web["identifiers"], *(["ts"] if "time" in web else [])])

    def decide(self, a, b, same):
        """With no check that the members exist, or that it contradicts nothing."""
        keys = (tuple(ref.split(":", 1)) for ref in (a, b))
        with Journal(self.store) as journal, journal.transaction():
            add_decision(journal, Decision("merge" if same else "split", *keys, by="test"))

    def run(self, as_of="2026-06-01", **options):
        return run(load_config(self.config_file), Options(as_of=datetime.fromisoformat(as_of), **options))

    def cli(self, *arguments, status=0):
        result = CliRunner().invoke(cli, [*map(str, arguments), "-c", str(self.config_file)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def error(self, *arguments):
        """The message of a command that must fail and leave the store as it was."""
        before = self.fingerprint()
        message = self.cli(*(arguments or ["run"]), status=1).stderr
        assert self.fingerprint() == before
        assert sum(line.startswith("Error:") for line in message.splitlines()) == 1 and "unexpectedly" not in message
        return message

    def fingerprint(self):
        if (self.store / "journal.sqlite-wal").exists():
            gc.collect()  # a discarded graphres.Project closes its journal now, and not between two fingerprints
        files = [
            path
            for path in self.store.rglob("*")
            if path.is_file() and path.name not in ("lock", "graph.lbug", "journal.sqlite", "attempt.json")
        ]
        with Journal(self.store) as journal:
            position = journal.position()
        return self.store.exists(), position, {path: hashlib.sha256(path.read_bytes()).digest() for path in files}

    def traces(self, *values):
        """The files that graphres wrote which hold any of these values, in any letter case or inside Parquet."""
        found = []
        for path in (
            path for folder in (self.store, self.folder / "out") for path in folder.rglob("*") if path.is_file()
        ):
            content = path.read_bytes()
            if path.suffix == ".parquet":
                content += pl.read_parquet(path).select(pl.col(pl.String)).write_json().encode()
            found += [(path.name, value) for value in values if value.lower().encode() in content.lower()]
        return found

    def output(self, table):
        return pl.read_parquet(self.folder / "out" / f"{table}.parquet", glob=False)

    def pids(self, column="pid"):
        """Each member's PID, by REF."""
        return dict(self.output("members").select(pl.format("{}:{}", "source", "id"), column).iter_rows())

    def groups(self, source=None, column="pid"):
        """The groups as sets of IDs, of one source's members if given."""
        members = self.output("members").drop_nulls(column)
        members = members.filter(source=source) if source else members
        return {frozenset(ids) for ids in members.group_by(column).agg("id")["id"].to_list()}

    def changes(self, level="entity"):
        rows = self.output("changes").filter(level=level)
        return {pid: (change, other) for pid, change, other in rows.select("pid", "change", "other_pid").iter_rows()}

    def pruned(self):
        return {f"{row['source']}:{row['id']}": row["reason"] for row in self.json("export", "pruned")}

    def refusals(self):
        return {(frozenset((row["id"], row["other_id"])), row["reason"]) for row in self.json("export", "refused")}

    def published(self):
        """Everything that a run publishes, for comparing two."""
        tables = {name: self.output(name).to_dicts() for name in ("members", "entities", "changes")}
        return tables | {name: self.json("export", name) for name in ("pruned", "refused", "rejected")}
