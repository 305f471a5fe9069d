"""A project whose store was written by graphres 0.1.0, in format 1, and the questions that are put to it.

`format_1.tar.xz` holds the project, and `format_1.json` what that version answered. Both must come from that version
(commit a5f5877), so name a checkout of it first on the path:

    PYTHONPATH=CHECKOUT:tests/support python tests/ledger/format_1_store.py           # ask the questions again
    PYTHONPATH=CHECKOUT:tests/support python tests/ledger/format_1_store.py --make    # first make a new store (Java)

All the data is generated. The store's last run is number 8, and it keeps runs 1 to 7:

| Run | Has |
| 1   | people, firms that they refer to, scored pairs and sightings |
| 2   | two merges, a split, a pin and a golden value |
| 3   | labels, and the classifier that was trained on them |
| 4   | a record from FastPath |
| 5   | the erasure of ERASED |
| 6   | the undoing of one merge |
| 7   | several files to a table, as Spark wrote it |
| 8   | a day's changes on top of those. A decision and four FastPath writes have come in since |

The journal's write-ahead log is still there, as it is when a server has been killed.
"""

import json
import os
import sys
import tarfile
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import polars as pl
from recorded_projects import EXPORTS, OUTPUTS, Player, digest

import graphres
from graphres.demo.messy import messy_records

ARCHIVE, ANSWERS = (Path(__file__).with_name(f"format_1.{extension}") for extension in ("tar.xz", "json"))
KEPT_RUNS = range(1, 8)
CONFIG = """\
secret = "${TEST_SECRET}"

[sources.crm]
kind = "records"
path = "crm.csv"
id = "id"
identifiers = { email = "email", user_id = "user_id" }
references = { employer = "firms" }
consent = "marketing"

[sources.firms]
kind = "records"
path = "firms.csv"
id = "id"
type = "firm"

[sources.scored]
kind = "matches"
path = "scored.csv"
records = "crm"
left = "left"
right = "right"
score = "score"

[sources.web]
kind = "links"
path = "events/*.csv"
time = "ts"
identifiers = { user_id = "user_id", email = "email", cookie = "cookie", ip = "ip" }
"""


def person(id, first_name, last_name):
    email = f"{first_name}.{last_name}@example.org".lower()
    return {"id": id, "first_name": first_name, "last_name": last_name, "email": email, "user_id": f"login-{id}"}


ERASED = person("gone-1", "Ottoline", "Vanishwick")
ERASED_LATER = person("stay-1", "Barnaby", "Quillfeather")  # has a decision, a label, a pair and a pending sighting
ABSORBED = person("fast-1", "Isolde", "Marchbanks")
PENDING = person("fast-2", "Leopold", "Thistlewood")
DELETED = person("left-1", "Winifred", "Yarborough")


def deliver(player, day):
    """Write the day's sources. The erased person never leaves them."""
    records = messy_records(70, seed=9).drop("phone", "postcode").with_columns(pl.col("id").cast(pl.String))
    number = pl.col("person")
    records = records.head(52 + 2 * day).with_columns(
        user_id=pl.when(number % 2 == 0, number.is_first_distinct()).then(pl.format("u{}", number)),
        employer=pl.when(number % 3 == 0).then(pl.format("f{}", number % 4)),
        marketing=(number % 7).replace_strict({0: "no", 1: "yes", 2: "yes"}, default=None),
        city=pl.when(pl.col("id") == str(20 + day)).then(pl.lit("Newhaven")).otherwise("city"),
    )
    named = [one | {"employer": "f1"} for one in (ERASED, ERASED_LATER, DELETED)]
    rows = [*records.drop("person").to_dicts(), *named]
    player.write("crm.csv", rows)
    firms = ["Harbour Tools Ltd", "Harbour Tools", "Meadow Bakery", "Northern Glass"]
    player.write("firms.csv", {"id": [f"f{n}" for n in range(4)], "company": firms})
    scored = [("11", "12", 0.95), ("13", "14", 0.1), (ERASED["id"], "15", 0.2), (ERASED_LATER["id"], "16", 0.2)]
    player.write("scored.csv", pl.DataFrame(scored, schema=["left", "right", "score"], orient="row"))
    users = [row["user_id"] for row in rows if row["user_id"]]
    seen = [(n, user) for n, user in enumerate(users) if (n + day) % 3 == 0 or user.startswith("login")]
    events = [{"user_id": user, "cookie": f"cookie-{user}", "ip": f"198.51.100.{n // 2 + 1}"} for n, user in seen]
    events.append({"user_id": users[day % 2], "cookie": "tablet"})
    player.write(f"events/{day}.csv", [{"ts": f"2026-03-{1 + day:02}T10:00:00Z", "email": None} | e for e in events])
    return records


def write_labels(player, records):
    """Label the true duplicates, and as many neighbouring rows that are not."""
    rows = records.select("id", "person").rows()
    same = [(a, b, "yes") for (a, one), (b, other) in combinations(rows, 2) if one == other]
    different = [(a, b, "no") for (a, one), (b, other) in zip(rows[24::2], rows[25::2], strict=True) if one != other]
    labels = [*same, *different, (ERASED["id"], "17", "no"), (ERASED_LATER["id"], "18", "no")]
    player.write("labels.csv", [{"left": f"crm:{a}", "right": f"crm:{b}", "label": label} for a, b, label in labels])
    return player.folder / "labels.csv"


def make(folder):
    player = Player(folder)
    (folder / "graphres.toml").write_text(CONFIG)

    def day(number, *options):
        records = deliver(player, number)
        player.run(number, *options)
        return records

    def decide(*words):
        player.command("curate", *words, "--by", "sam", "--reason", "checked")

    records = day(1)
    duplicates = records.group_by("person", maintain_order=True).agg("id").filter(pl.col("id").list.len() > 1)["id"]
    decide("merge", "crm:1", "crm:2")
    decide("merge", "crm:3", "crm:4")
    decide("split", *(f"crm:{id}" for id in duplicates[-1][:2]))
    decide("pin", "crm:5", player.pid("crm:6"))
    decide("set", "crm:7", "city", "Oldcastle")
    decide("set", f"crm:{ERASED_LATER['id']}", "city", "Quillhaven")
    records = day(2)
    player.command("label", "--import", write_labels(player, records))
    player.command("train", "--type", "person")
    day(3)
    project_in(folder).add("crm", ABSORBED)
    day(4)
    player.command("erase", f"crm:{ERASED['id']}", "--yes")
    decide("undo", 2)
    day(6)
    day(7, "--spark", "local-cluster[2,1,2048]", "--shards", 2)
    day(8)

    decide("merge", "crm:8", "crm:9")
    project = project_in(folder)
    project.add("crm", PENDING)
    project.delete("crm", DELETED["id"])
    for user, cookie in ((ABSORBED, "cookie-pending"), (ERASED_LATER, "cookie-quillfeather")):
        project.sight("web", {"ts": "2026-03-09T12:00:00Z", "user_id": user["user_id"], "cookie": cookie})

    deliver(Player(folder / "next_day"), 9)
    (folder / "labels.csv").unlink()
    pack(folder)  # while `project` holds the journal open


def pack(folder):
    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=anonymous)


def unpack(folder):
    """Put a copy of the project in this folder, and return a player for it."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return Player(folder)


def project_in(folder):
    return graphres.Project(folder / "graphres.toml")


def digest_as_in_format_1(rows, ignored=()):
    """Return the digest of rows without `confidence`, which the version that wrote the store did not give."""
    rows = [{key: value for key, value in row.items() if key not in ("confidence", *ignored)} for row in rows]
    return digest(sorted(rows, key=json.dumps))


def exports(player, ignored=()):
    tables = {table: player.command("export", table) for table in (*OUTPUTS, *EXPORTS)}
    tables["all changes"] = player.command("export", "changes", "--since", 0)
    if "consent" not in ignored:
        tables["consented"] = player.command("export", "members", "--consented")
    return {table: digest_as_in_format_1(rows, ignored) for table, rows in tables.items()}


def lookups(player):
    """Whole answers for a few members, and the PID and status of every PID that was ever issued."""
    refs = ["crm:1", "crm:5", "crm:7", "firms:f0", "cookie:tablet", f"crm:{ABSORBED['id']}"]
    project = project_in(player.folder)
    issued = project.changes(since=0)["pid"].unique().sort()
    return {ref: player.command("lookup", ref) for ref in refs} | {
        "all": digest(project.lookup_many(issued).to_dicts())
    }


def histories(player):
    return {ref: player.command("history", ref) for ref in ("crm:3", "crm:4", "crm:6", "crm:27")}


def explanations(player):
    """Without the sentences, which a later version may word differently."""
    split = next(one for one in decisions(player) if one["action"] == "split")
    pairs = [("crm:1", "crm:2"), ("crm:11", "crm:12"), ("crm:13", "crm:14"), ("firms:f0", "firms:f1")]
    answers = {}
    for pair in (*pairs, (split["ref"], split["other"])):
        answer = player.command("explain", *pair)
        for part in (*answer["path"], *answer["reasons"]):
            del part["text"]
        for comparison in filter(None, (part.get("comparison") for part in (answer, *answer["path"]))):
            comparison["fields"] = [row for row in comparison["fields"] if row["field"] != "overruled"]
        answers[" ".join(pair)] = answer
    return answers


def decisions(player):
    return player.command("curate", "list")


def labels(player):
    """`train` counts the stored labels, and its losses depend on each of them."""
    return player.command("train", "--type", "person")


def pending_writes(player):
    refs = [f"crm:{PENDING['id']}", f"email:{PENDING['email']}", "cookie:cookie-pending", f"crm:{DELETED['id']}"]
    return project_in(player.folder).lookup_many(refs).to_dicts()


def graph(player):
    queries = {
        "members": "MATCH (m:Member)-[:MEMBER_OF]->(e:Entity) RETURN m.source, m.id, e.pid, e.name, e.size, e.rank",
        "links": "MATCH (:Member)-[l:LINK]->(:Member) RETURN l.count, l.first_seen, l.last_seen",
        "matches": "MATCH (:Member)-[m:MATCH]->(:Member) RETURN m.score",
        "rules": "MATCH (:Member)-[r:RULE]->(:Member) RETURN r.same, r.decision",
        "households": "MATCH (e:Entity)-[:LIVES_IN]->(h:Household) RETURN e.pid, h.pid",
        "references": "MATCH (a:Entity)-[r:REFERS_TO]->(b:Entity) RETURN a.pid, r.relation, b.pid",
    }
    return {name: digest(sorted(player.command("query", text), key=json.dumps)) for name, text in queries.items()}


def fastpath(player):
    """Writes that join an entity, since a new entity's PID is random."""
    project = project_in(player.folder)
    known = pl.read_csv(player.folder / "crm.csv", infer_schema=False).row(9, named=True)
    answers = {
        "alike": project.match("crm", known | {"id": "new-1", "email": None, "user_id": None}),
        "joins a pending record": project.add("crm", PENDING | {"id": "new-2"}),
        "update": project.update("crm", "7", {"first_name": "Renamed"}),
        "sighting": project.sight("web", {"user_id": ABSORBED["user_id"], "cookie": "cookie-new"}),
    }
    return {name: {"pid": answer["pid"], "status": answer.get("status")} for name, answer in answers.items()}


def next_day(player, *options, ignored=()):
    for file in (player.folder / "next_day").rglob("*.csv"):
        file.replace(player.folder / file.relative_to(player.folder / "next_day"))
    player.run(9, *options)
    return exports(player, ignored) | {
        f"{table}.parquet": digest_as_in_format_1(player.output(table).to_dicts(), ignored) for table in OUTPUTS
    }


def rollback(player, run):
    """Without consent: that version let a shared cookie carry one person's no to another."""
    player.command("rollback", run)
    return exports(player, ignored=["consent"])


def rollback_and_next_day(player):
    player.command("rollback", 2)
    return next_day(player, ignored=["consent"])


def erasure(player):
    player.command("erase", f"crm:{ERASED_LATER['id']}", "--yes")
    return exports(player)


QUESTIONS = {
    **{ask.__name__: ask for ask in (exports, lookups, histories, explanations, decisions, labels, pending_writes)},
    **{ask.__name__: ask for ask in (graph, fastpath, erasure, next_day, rollback_and_next_day)},
    **{f"rollback_to_{run}": partial(rollback, run=run) for run in KEPT_RUNS},
}


def answer(question, folder):
    """Put a question to a fresh copy of the project. Floats count to six decimal places."""
    text = json.dumps(QUESTIONS[question](unpack(folder)))
    return json.loads(text, parse_float=lambda number: round(float(number), 6))


if __name__ == "__main__":
    os.environ["TEST_SECRET"] = "one secret for all tests"  # as in conftest.py
    with tempfile.TemporaryDirectory() as scratch:
        if "--make" in sys.argv:
            make(Path(scratch, "made"))
        answers = {question: answer(question, Path(scratch, question)) for question in QUESTIONS}
    lines = (f"{json.dumps(question)}: {json.dumps(value)}" for question, value in answers.items())
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
