"""Small seeded projects of several days, whose results are recorded so that a change to the code cannot move them.

They use only the command line, so any version of graphres can play them. To record the results again, after a change
that is meant to move them:

    python tests/support/recorded_projects.py
"""

import hashlib
import json
import random
import tempfile
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from click.testing import CliRunner

from graphres.commands import cli
from graphres.demo.bibliography import bibliography
from graphres.demo.company import FIRST_DAY, Company
from graphres.demo.messy import messy_records, next_day

RECORDING = Path(__file__).parents[1] / "pipeline" / "recorded.json"
SECRET = "the secret of the recorded projects"
OUTPUTS = ("members", "entities", "changes")
EXPORTS = ("pruned", "refused", "rejected", "references", "provenance")


def digest(rows):
    """Return the number of rows and a hash of them, in their order. Floats count to nine decimal places."""
    rounded = [{key: round(v, 9) if isinstance(v, float) else v for key, v in row.items()} for row in rows]
    return f"{len(rows)} rows, {hashlib.sha256(json.dumps(rounded).encode()).hexdigest()[:16]}"


class Player:
    """Drives one project through the command line, and keeps the tables of each run that it publishes."""

    def __init__(self, folder, engine="embedded", run_options=()):
        self.folder, self.engine, self.run_options = folder, engine, run_options
        self.tables = {}  # the rows of each table, by the name of the day
        (folder / "events").mkdir(parents=True, exist_ok=True)

    def configure(self, text):
        (self.folder / "graphres.toml").write_text(f'secret = "{SECRET}"\nengine = "{self.engine}"\n{text}')

    def write(self, name, rows):
        pl.DataFrame(rows, infer_schema_length=None).write_csv(self.folder / name)

    def command(self, *arguments):
        """Run a command that must succeed, and return its answer as JSON."""
        words = [*map(str, arguments), "--json", "-c", str(self.folder / "graphres.toml")]
        result = CliRunner().invoke(cli, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def pid(self, ref):
        return self.command("lookup", ref)["pid"]

    def run(self, day, *options):
        as_of = FIRST_DAY.date() + timedelta(days=day - 1)
        self.command("run", "--as-of", as_of, *options, *self.run_options)
        self.keep(f"day {day}")

    def keep(self, name):
        """Keep the outputs in the order in which they were written, and the exports in an order of our own."""
        inputs = [
            {"file": file.name, "lines": file.read_text("utf-8").splitlines()}
            for file in sorted(self.folder.rglob("*.csv"))
        ]
        self.tables[name] = {
            "inputs": inputs,
            **{table: self.output(table).to_dicts() for table in OUTPUTS},
            **{table: sorted(self.command("export", table), key=json.dumps) for table in EXPORTS},
        }

    def output(self, table):
        path = self.folder / "out" / f"{table}.parquet"
        parts = sorted(path.glob("*.parquet")) if path.is_dir() else [path]
        return pl.concat(pl.read_parquet(part, glob=False) for part in parts)


COMPANY = """
[sources.crm]
kind = "records"
path = "crm.csv"
id = "customer_id"
identifiers = { email = "email", phone = "phone", user_id = "user_id", address = "address" }
consent = "marketing"

[sources.web]
kind = "links"
path = "events/*.csv"
time = "ts"
identifiers = { anonymous_id = "cookie", device_id = "device", user_id = "user_id", email = "email", ip = "ip" }
retention = "3d"
consent = "tracking"

[identifiers.cookie]
ttl = "2d"
"""


def company(player):
    """The demo company, with households and consent. By the last day, ttl and retention have both removed sightings."""
    firm, rng = Company(player.folder, 400, seed=3), random.Random(1)
    player.configure(COMPANY)

    def add_answers(file, column, choose):
        rows = pl.read_csv(player.folder / file, infer_schema=False)
        player.write(file, rows.with_columns(pl.Series(column, [choose(row) for row in rows.iter_rows()], pl.String)))

    for day in (1, 2, 4, 6):
        delivered = firm.deliver(day)
        add_answers("crm.csv", "marketing", lambda row: ["yes", "yes", None, "no", None][int(row[0][1:]) % 5])
        add_answers(
            f"events/{delivered:%Y-%m-%d}.csv",
            "tracking",
            lambda row: rng.choices([None, "granted", "false", "perhaps"], [90, 7, 2, 1])[0],
        )
        player.run(day)


PEOPLE = """
[sources.crm]
kind = "records"
path = "crm.csv"
id = "id"

[sources.billing]
kind = "records"
path = "billing.csv"
id = "id"
identifiers = { email = "email" }

[fields.family_name]
blend = "longest"

[fields.email]
blend = "union"

[fields.phone]
blend = "latest"

[fields.city]
blend = "priority"

[[rules]]
match = "force"
same = ["phone", "postcode"]

[[rules]]
match = "forbid"
same = ["family_name"]
different = ["birth_date"]
"""


def people(player):
    """Mistyped people in two sources, enough for blocking and a fitted model, with rules. The last day retrains."""
    player.configure(PEOPLE)
    records = messy_records(900, seed=5)
    for day in (1, 2, 3):
        rows = records.drop("person")
        player.write("crm.csv", rows.filter(pl.col("id") % 3 > 0))
        player.write("billing.csv", rows.filter(pl.col("id") % 3 == 0))
        player.run(day, *["--retrain"] * (day == 3))
        records = next_day(records, 0.12, seed=day)


PAIRS = """
[sources.shop]
kind = "records"
path = "shop.csv"
id = "id"
fields = {}
duplicate_free = true
identifiers = { card = "card", email = "email" }

[sources.bank]
kind = "records"
path = "bank.csv"
id = "id"
fields = {}
duplicate_free = true
identifiers = { user_id = "user_id", email = "email" }

[sources.leads]
kind = "records"
path = "leads.csv"
id = "id"
fields = {}
identifiers = { card = "card", phone = "phone" }

[sources.shop_bank]
kind = "matches"
path = "shop_bank.csv"
records = ["shop", "bank"]
left = "left"
right = "right"
score = "score"

[sources.lead_pairs]
kind = "matches"
path = "lead_pairs.csv"
records = "leads"
left = "left"
right = "right"
score = "score"

[sources.web]
kind = "links"
path = "events/*.csv"
time = "ts"
identifiers = { user_id = "user_id", email = "email", cookie = "cookie", device = "device", phone = "phone" }

[identifiers.card]
limit = 2

[identifiers.phone]
shared = "first"
"""


def pairs(player):
    """Scored pairs between duplicate-free sources, and identifiers that limits make contested under each `shared`."""
    rng, size = random.Random(7), 90

    def near(person, chance):
        return (person + rng.choice([-1, 1, 2])) % size if rng.random() < chance else person

    def sometimes(chance, value):
        return value if rng.random() < chance else None

    def phone(person):
        return f"(415) 555-{2000 + person // 2}"

    def scored(left, right, n):
        score = rng.choice([0.02, 0.3, 0.55, 0.8, 0.8, 0.97, 1])
        return {"left": f"{left}{n}", "right": f"{right}{near(n, 0.6 if left != right else 1)}", "score": score}

    def email(person):
        return sometimes(0.5, f"p{near(person, 0.15)}@example.org")

    makers = {
        "shop": lambda n: {"id": f"s{n}", "card": sometimes(0.7, f"k{near(n, 0.2)}"), "email": email(n)},
        "bank": lambda n: {"id": f"b{n}", "user_id": sometimes(0.8, f"u{n}"), "email": email(n)},
        "leads": lambda n: {
            "id": f"l{n}",
            "card": sometimes(0.7, f"k{near(n, 0.3)}"),
            "phone": sometimes(0.4, phone(n)),
        },
        "shop_bank": lambda n: scored("s", "b", n % size),
        "lead_pairs": lambda n: scored("l", "l", n % size),
    }
    counts = {"shop_bank": 2 * size, "lead_pairs": 2 * size}
    tables = {name: [make(n) for n in range(counts.get(name, size))] for name, make in makers.items()}

    def sighting(day):
        n = rng.randrange(size)
        return {
            "ts": f"{date(2026, 3, 1 + day)}T{rng.randrange(24):02}:{rng.randrange(60):02}:00Z",
            "user_id": sometimes(0.8, f"u{n}"),
            "email": sometimes(0.3, email(n)),
            "cookie": f"c{near(n, 0.3)}",
            "device": sometimes(0.3, f"tablet{n // 3}"),
            "phone": sometimes(0.2, phone(n)),
        }

    for day, shared in enumerate(("most", "most", "last", "first", "nobody"), 1):
        player.configure(f'shared = "{shared}"\n{PAIRS}')
        for name, rows in tables.items():
            for n in rng.sample(range(len(rows)), 5):
                rows[n] = makers[name](n)
            player.write(f"{name}.csv", [row for row in rows if rng.random() > 0.02])
        player.write(f"events/{day}.csv", [sighting(day) for _ in range(200 if day == 1 else 30)])
        player.run(day)


REFERENCES = """
[sources.labs]
kind = "records"
path = "labs.csv"
id = "id"
type = "lab"

[sources.venues]
kind = "records"
path = "venues.csv"
id = "id"
type = "venue"

[sources.papers]
kind = "records"
path = "papers.csv"
id = "id"
type = "paper"
references = { venue = "venues", authors = "mentions" }

[sources.mentions]
kind = "records"
path = "mentions.csv"
id = "id"
type = "author"
references = { lab = "labs" }

[rank]
factors = { venue = 0.5 }
"""


def references(player):
    """Authors who share names, told apart by references, and ranked. On the second day papers come and go."""
    player.configure(REFERENCES)
    tables = bibliography(80, seed=4)
    tables["mentions"] = tables["mentions"].select("id", "name", "lab")
    for day in (1, 2):
        for name, rows in tables.items():
            is_absent = pl.int_range(pl.len()) % 15 == day
            player.write(f"{name}.csv", rows.filter(~is_absent) if name in ("papers", "mentions") else rows)
        player.run(day)


STEWARDSHIP = """
[sources.crm]
kind = "records"
path = "crm.csv"
id = "id"
fields = {}
identifiers = { email = "email", user_id = "user_id" }

[sources.web]
kind = "links"
path = "events/*.csv"
time = "ts"
identifiers = { user_id = "user_id", email = "email", cookie = "cookie", ip = "ip" }
"""


def stewardship(player):
    """Every kind of decision, an undo, an erasure, a rollback and a retraction. Records n and n + 20 are one person."""
    player.configure(STEWARDSHIP)

    def deliver(day, emails, *sightings):
        records = [
            {
                "id": str(n),
                "name": f"Person {n % 20}" + " Junior" * (n >= 20),
                "email": f"p{emails.get(n, n % 20)}@example.org",
                "user_id": f"u{n}" if n < 10 else None,
            }
            for n in range(28 + day)
        ]
        player.write("crm.csv", records)
        events = [
            {"user_id": f"u{n}" if n < 10 else None, "email": f"p{n}@example.org", "cookie": f"c{n}-{day % 2}"}
            | {"ip": f"198.51.100.{n // 3 + 1}"}
            for n in range(0, 20, day)
        ]
        time = {"ts": f"{date(2026, 3, 1 + day)}T10:00:00Z"}
        player.write(f"events/{day}.csv", [time | event for event in (*events, *sightings)])

    def decide(*words):
        player.command("curate", *words, "--by", "sam")

    deliver(1, {}, {"user_id": "u6", "cookie": "c7-1"})
    player.run(1)

    decide("merge", "crm:0", "crm:1")
    decide("split", "crm:2", "crm:22")
    decide("pin", "crm:3", player.pid("crm:4"))
    decide("set", "crm:5", "name", "Somebody Else")
    decide("merge", "crm:10", "crm:11")
    deliver(2, {})
    player.run(2)

    decide("undo", 5)
    deliver(3, {26: 12}, {"email": "p13@example.org", "user_id": "u8"})
    player.run(3)

    player.command("erase", "crm:7", "--yes")
    player.keep("after erase")

    deliver(4, {26: 12, 14: 15, 25: 99})
    player.run(4)

    player.command("rollback", 3)
    player.keep("after rollback")

    player.command("retract", player.folder / "events" / "3.csv")
    deliver(5, {})
    player.run(5)


SCENARIOS = {scenario.__name__: scenario for scenario in (stewardship, pairs, people, company, references)}


def play(name, folder, engine="embedded", run_options=()):
    """Play a scenario in a new folder, and return the digest of each table on each day.

    `run_options` are added to every `graphres run`, as in ["--spark", "local[2]"].
    """
    player = Player(folder, engine, ["--allow-changes", *run_options])  # their days are far from ordinary
    SCENARIOS[name](player)
    return {day: {table: digest(rows) for table, rows in tables.items()} for day, tables in player.tables.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = {name: play(name, Path(scratch, name)) for name in SCENARIOS}
    RECORDING.write_text(json.dumps(results, indent=1) + "\n")
