"""What only a server brings: other people's data, credentials, and failures on the way."""

import subprocess
import threading
import tomllib

import neo4j
import pytest
from neo4j_server import JavaServer, free_port, has_java
from pages import DOCS, blocks
from project import Project, sets

from graphres.demo.company import Company
from graphres.engines import neo4j as neo4j_engine
from graphres.steps.job import Job

THEIRS = "MATCH (n) WHERE NOT n:Graphres RETURN elementId(n) AS id, properties(n), COUNT { (n)--() } ORDER BY id"


@pytest.fixture
def served(tmp_path, neo4j_server, cypher):
    project = Project(tmp_path / "served", neo4j_server.url)
    project.records("a b c")
    project.pairs("a-b")
    return project


def test_generated_days_give_what_the_embedded_engine_gives(served, local):
    company = Company(served.folder.parent / "company", 1500)
    for project in (served, local):
        project.settings["sources"] = tomllib.loads(company.config_file.read_text())["sources"]
        for source in project.settings["sources"].values():
            source["path"] = str(company.folder / source["path"])
    for day in range(1, 5):
        as_of = company.deliver(day).isoformat()
        assert served.run(as_of, shards=3)["full"] == (day == 1)
        local.run(as_of)
        assert served.published() == local.published()
    page = DOCS / "neo4j.md"
    queries = [text for text in blocks(page, "cypher") if "DELETE" not in text]
    assert len(queries) >= 4
    for text in queries:
        assert served.json("query", text), text


def test_changing_the_engine_keeps_every_pid(served, neo4j_server):
    served.run(engine="embedded")
    first = served.pids()
    for engine in (neo4j_server.url.replace("bolt", "neo4j") + "/neo4j", "embedded", neo4j_server.url):
        served.run(engine=engine)
        assert served.pids() == first and served.output("changes").is_empty()
    assert {row["pid"] for row in served.json("query", "MATCH (e:Entity) RETURN e.pid AS pid")} == set(first.values())


def test_the_databases_own_nodes_and_their_links_to_ours_are_left_alone(served, cypher):
    cypher("CREATE (:Order {vid: 1, touched: 1, stale: true})-[:LINK]->(:Club {name: 'x'})")
    served.run()
    pids = served.pids()
    cypher("MATCH (o:Order), (c:Club), (e:Entity) CREATE (o)-[:PLACED_BY]->(e), (e)-[:MEMBER_OF]->(c)")
    cypher("MATCH (o:Order), (m:Member {id: 'a'})-->(:Entity)-->(h:Household) CREATE (o)-[:FOR]->(m), (o)-[:TO]->(h)")
    before = cypher(THEIRS)

    served.pairs("a-b b-c")
    served.run()
    found = cypher("MATCH (:Order)-[:PLACED_BY]->(e) RETURN e.pid, e:Entity, COUNT { (e)<-[:MEMBER_OF]-() }")
    assert sorted(found) == sorted([[pids["crm:a"], True, 3], [pids["crm:c"], False, 0]])

    served.pairs("a-b")
    for command in (["run"], ["run", "--full"], ["rebuild"], ["run"]):
        served.cli(*command)
        assert cypher(THEIRS) == before
        placed = cypher("MATCH (:Order)-[:PLACED_BY]->(e:Entity)<-[:MEMBER_OF]-(m:Member) RETURN 'crm:' + m.id, e.pid")
        assert dict(placed) == pids
        assert cypher("MATCH (o:Order)-[:FOR]->(:Member)-->(:Entity)-->(:Household)<-[:TO]-(o) RETURN count(*)") == [
            [1]
        ]
    assert cypher("MATCH (n:Graphres) RETURN count(*)") == [[3 + 2 + 2 + 2]]  # and no working nodes


@pytest.mark.parametrize("runs_before", [0, 1])
def test_a_database_whose_own_data_uses_our_labels_is_refused(served, cypher, runs_before):
    for _ in range(runs_before):
        served.run()
    cypher("CREATE (:Entity {name: 'theirs'})")
    before = cypher("MATCH (n) RETURN properties(n) ORDER BY elementId(n)")
    assert "nodes of its own with the label Entity" in served.error()
    assert cypher("MATCH (n) RETURN properties(n) ORDER BY elementId(n)") == before


def test_a_database_that_another_store_owns_is_refused_until_released(served, local, cypher):
    served.run()
    local.records("x")
    local.settings["engine"] = served.settings["engine"]
    assert "belongs to another graphres store" in local.error()
    assert served.run()["in_scope"] == 0
    cypher(next(text for text in blocks(DOCS / "neo4j.md", "cypher") if "DELETE" in text))
    assert local.run()["members"] == 1
    assert "holds no graph of this store" in served.error("query", "RETURN 1")


def test_each_failure_to_connect_has_its_own_message(served, monkeypatch):
    url = served.settings["engine"]
    for engine, words in {
        f"bolt://127.0.0.1:{free_port()}": "Cannot reach",
        f"neo4j://127.0.0.1:{free_port()}": "Cannot reach",
        f"{url}/absent": 'no database "absent"',
        url.replace("://", "://neo4j:hunter2@"): "NEO4J_PASSWORD instead",
        "bolt://127.0.0.1:port": "is not like",
    }.items():
        message = served.error("run", "--engine", engine)
        assert words in message and "hunter2" not in message
    with monkeypatch.context() as patch:
        patch.setenv("NEO4J_PASSWORD", "hunter2")
        assert 'refused the password of "neo4j"' in served.error()
        patch.delenv("NEO4J_PASSWORD")
        assert "needs a password" in served.error()
    assert served.run()["run"] == 1


@pytest.mark.parametrize("runs_before", [0, 1])
def test_a_server_killed_in_mid_step_loses_nothing(served, local, neo4j_server, monkeypatch, runs_before):
    for project in (served, local):
        project.records([{"id": n} for n in range(2000)])
        project.pairs("0-1")
        for _ in range(runs_before):
            project.run()
        project.pairs([(n, n + 1) for n in range(1999) if n % 50])
    run = Job.run

    def dying(job, query, **params):
        if query == "hashmin/hook":
            killer.start()
        return run(job, query, **params)

    killer = threading.Timer(0.1, neo4j_server.stop, kwargs={"kill": True})
    try:
        with monkeypatch.context() as patch:
            patch.setattr(neo4j_engine, "BATCH_ROWS", 1)  # so that the step is slow, and part of it commits
            patch.setattr(Job, "run", dying)
            message = served.cli("run", status=1).stderr
        killer.join()
        assert "Lost the connection" in message and "hashmin" in message
        assert served.json("status")["run"] == runs_before
        assert not runs_before or served.json("lookup", "crm:1")["size"] == 2
    finally:
        neo4j_server.start()
    assert not runs_before or served.json("query", "MATCH (e:Entity) RETURN count(*) AS n") == [{"n": 1999}]
    served.run(allow_changes=True)
    local.run(allow_changes=True)
    assert served.published() == local.published()


@pytest.mark.parametrize(
    ("code", "marker", "failures", "tries", "status"),
    [
        ("Transaction.DeadlockDetected", "CREATE (:Member", 2, 3, 0),
        ("Transaction.DeadlockDetected", "SET h.label", 2, 4, 0),
        ("Transaction.DeadlockDetected", "SET h.label", 99, 3, 1),
        ("General.MemoryPoolOutOfMemoryError", "SET h.label", 99, 1, 1),
    ],
)
def test_only_transient_failures_are_retried_and_not_for_ever(
    served, monkeypatch, code, marker, failures, tries, status
):
    seen, run = [], neo4j.Session.run

    def failing(session, query, *args, **kwargs):
        if marker in query.text:
            seen.append(query)
            if len(seen) <= failures:
                raise neo4j.exceptions.Neo4jError._hydrate_neo4j(code=f"Neo.TransientError.{code}", message="")
        return run(session, query, *args, **kwargs)

    monkeypatch.setattr(neo4j.Session, "run", failing)
    served.cli("run", status=status)
    assert len(seen) == tries
    assert status or served.groups() == sets("a b", "c")


def test_tls_verifies_the_certificate(local, tmp_path, monkeypatch):
    if not has_java():
        pytest.skip("a server with a certificate of our making needs Java 17 and Maven")
    keys = tmp_path / "server" / "certificates" / "bolt"
    keys.mkdir(parents=True)
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-keyout", "private.key", "-out", "public.crt"],
        cwd=keys,
        check=True,
        capture_output=True,
    )
    tls = "dbms.ssl.policy.bolt.enabled=true\nserver.bolt.tls_level=OPTIONAL\n"
    server = JavaServer(free_port(), "only-for-tests", "512m", tmp_path / "server", tls, short_lived=True)
    local.records("a")
    try:
        server.start()
        assert "is not trusted" in local.error("run", "--engine", server.url.replace("bolt", "bolt+s"))
        local.cli("run", "--until", "load", "--engine", server.url.replace("bolt", "neo4j+ssc"))
        monkeypatch.setenv("SSL_CERT_FILE", str(keys / "public.crt"))
        assert local.json("query", "RETURN 1 AS n", "--engine", server.url.replace("bolt", "bolt+s")) == [{"n": 1}]
    finally:
        server.stop(kill=True)
