"""Users' own functions and queries, tenants, and nested feeds."""

import gzip
import json
import tomllib

import polars as pl
import pytest
from project import Project, sets
from test_docs import DOCS, blocks

import graphres
from graphres.engines.cypher import ROOT
from graphres.errors import GraphresError
from graphres.ledger.ledger import Ledger
from graphres.read.table import read_table

PAGE = DOCS / "plugins.md"
BOOKS = "id!title!isbn\na!Kafka on the Shore!0-09-945832-2\nb!!0099458322\nc!Peace War Russia!\nd!Russia War Peace!\n"


@pytest.fixture
def books(local):
    (local.folder / "books.dat").write_text(BOOKS)
    (local.folder / "mine.py").write_text(blocks(PAGE, "python")[0])
    local.settings |= tomllib.loads(blocks(PAGE, "toml")[0])
    return local


def test_the_example_of_each_kind(books):
    books.run()
    assert books.groups("books") == sets("a b", "c d") and books.json("lookup", "isbn:009-9458322")["size"] == 3
    assert ["title: its blocker"] in Ledger.open(books.store).model().types["book"].rules
    books.cli("export", "entities", "-o", books.folder / "titles.txt")
    assert (books.folder / "titles.txt").read_text() == "Kafka on the Shore\nPeace War Russia"
    api = graphres.Project(books.config_file)
    assert api.add("books", {"id": "e", "title": "War Russia Peace"})["pid"] == books.pids()["books:c"]
    assert api.match("books", {"isbn": "0 099 458322"})["pid"] == books.pids()["books:a"]


@pytest.mark.parametrize("function", ["read_bars", "digits", "last_word", "same_words", "shortest", "titles"])
def test_a_plugin_that_raises_is_named_and_nothing_is_published(books, function):
    books.run()
    before, file = books.published(), books.folder / "mine.py"
    file.write_text(f"{file.read_text()}\n\ndef {function}(*given):\n    return 1 / 0\n")
    message = books.error(*(["export", "entities", "-o", books.folder / "x.txt"] if function == "titles" else ["run"]))
    assert f'"mine:{function}" failed at' in message and "mine.py, line" in message and "ZeroDivisionError" in message
    assert not list(books.folder.glob("*x.txt*")) and books.output("entities").to_dicts() == before["entities"]


def test_a_plugin_that_is_missing_or_gives_too_little(books):
    (books.folder / "odd.py").write_text("def few(values, region):\n    return values[1:]\n")
    for name, words in {
        "odd:few": "gave 1 values for 2",
        "odd:gone": "AttributeError",
        "emial": 'Did you mean "email"',
    }.items():
        books.settings["identifiers"]["isbn"]["normaliser"] = name
        assert words in books.error()
    books.settings |= {"identifiers": {}, "fields": {"titel": {"blend": "longest"}}}
    assert 'Did you mean "title"' in books.error()


def test_an_entry_point_and_the_built_in_names(local, tmp_path, monkeypatch):
    (tmp_path / "shared_plugins.py").write_text("def upper(values, region):\n    return values.str.to_uppercase()\n")
    (about := tmp_path / "shared_plugins-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: shared_plugins\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[graphres.normalisers]\nupper = shared_plugins:upper\n")
    monkeypatch.syspath_prepend(tmp_path)
    local.settings["identifiers"] = {"card": {"normaliser": "upper"}, "work": {"normaliser": "email"}}
    local.settings["fields"] = {"name": {"comparison": "jaro_winkler", "blocker": "sound", "normaliser": "words"}}
    rows = [
        {"id": "a", "card": "x1"},
        {"id": "b", "card": "X1", "work": "A@x.org"},
        {"id": "c", "work": "a@X.org", "name": "Zed"},
    ]
    local.records(rows, identifiers=["card", "work"], fields={"name": "name"})
    local.run()
    assert local.groups("crm") == sets("a b c")


def test_a_step_is_replaced_by_the_users_query(project):
    project.settings["max_records"] = 2
    project.records([{"id": key, "email": "shop@x.org"} for key in "abc"], identifiers=["email"])
    project.run()
    ours = (ROOT / "queries" / "cypher" / "prune_degree" / "hubs.cypher").read_text()
    (project.folder / "hubs.cypher").write_text(ours.replace("seen > cap", "seen > 2 * cap"))
    project.settings["queries"] = {"prune_degree/hubs": "hubs.cypher"}
    project.run()
    assert project.groups("crm") == sets("a b c")
    (project.folder / "hubs.cypher").write_text("MATCH nonsense")
    assert "prune_degree/hubs" in project.error()
    project.settings["queries"] = {"prune_degree/hub": "hubs.cypher"}
    assert 'Did you mean "prune_degree/hubs"' in project.error()


def test_one_tenant_reads_anothers_output(local, tmp_path):
    local.records([{"id": "a", "name": "Ann"}])
    local.run()
    other, pid = Project(tmp_path / "other"), local.pids()["crm:a"]
    other.source("people", kind="records", path="../project/out/entities.parquet", id="pid", fields={})
    other.records([{"id": "o1", "buyer": pid}], "orders", type="order", references={"buyer": "people"})
    other.run()
    assert other.json("lookup", "orders:o1")["references"][0]["name"] == "Ann"


ROWS = [{"id": 7, "at": {"city": "Zürich"}, "tags": [{"name": "a"}, {"name": "b"}]}, {"id": 8, "tags": [{"name": "c"}]}]
XML = """<?xml version="1.0" encoding="ISO-8859-1"?><f:feed xmlns:f="urn:x"><about><by>us</by></about><f:items>
<item id="7"><at><city>Z<b>ü</b>rich</city></at><tags><name>a</name></tags><tags><name>b</name></tags></item>
<item id="8"><at/><tags><name>c</name></tags></item></f:items></f:feed>"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(ROWS, indent=2).encode("utf-16")),
        ("a.json", json.dumps({"about": {"id": 1}, "data": {"items": ROWS}}).encode()),
        ("a.json", "\n".join(map(json.dumps, ROWS)).encode()),
        ("a.jsonl.gz", gzip.compress("\n".join(map(json.dumps, ROWS)).encode())),
        ("a.xml", XML.encode("latin-1")),
        ("a.parquet", None),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("wanted", [["id"], []])
def test_nested_feeds(tmp_path, name, content, wanted):
    (tmp_path / name).write_bytes(content) if content else pl.DataFrame(ROWS).write_parquet(tmp_path / name)
    table = read_table(tmp_path / name, wanted)
    found = table.frame.select(table.find(column) for column in ("id", "at/city", "tags.name")).rows()
    assert found == [("7", "Zürich", '["a", "b"]'), ("8", None, "c")]


def test_feeds_that_are_unclear_or_hostile(tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("hidden")
    swelling = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for name, text, words in [
        ("a.json", json.dumps({"old": ROWS, "new": ROWS}), "`rows`"),
        ("a.json", '[{"id": 1}', "not valid JSON"),
        ("a.json", '[{"id": 1, "x":' + "[" * 50 + "]" * 50 + "}]", "nests more than"),
        ("a.xml", "<a>" * 5000 + "</a>" * 5000, "nests more than"),
        ("a.xml", f'<!DOCTYPE a [<!ENTITY x SYSTEM "{secret.as_uri()}">]><a><id>&x;</id></a>', "not valid XML"),
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "lol">{swelling}]><a><id>&e9;</id></a>', "not valid XML"),
    ]:
        (tmp_path / name).write_text(text)
        with pytest.raises(GraphresError, match=words):
            read_table(tmp_path / name, ["id"])
    (tmp_path / "a.json").write_text(json.dumps({"old": ROWS, "new": ROWS[:1]}))
    assert read_table(tmp_path / "a.json", ["id"], rows="new").frame.height == 1
