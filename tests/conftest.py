import os

import pytest
from neo4j_server import COMPOSE_FILE, DockerServer, JavaServer, free_port, has_docker, has_java
from project import Project

PASSWORD = "only-for-tests"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TEST_SECRET", "one secret for all tests")
    monkeypatch.setenv("NEO4J_PASSWORD", PASSWORD)
    monkeypatch.delenv("NEO4J_USERNAME", raising=False)
    monkeypatch.delenv("GRAPHRES_DEBUG", raising=False)


@pytest.fixture(scope="session")
def docker_compose_file():
    return str(COMPOSE_FILE)


@pytest.fixture(scope="session")
def neo4j_server(request, tmp_path_factory):
    """A real server of this test process's own."""
    if has_docker():
        server = DockerServer(free_port(), PASSWORD, "1g", request.getfixturevalue("docker_compose_project_name"))
        os.environ.update(server.environment, NEO4J_HTTP_PORT=str(free_port()))
        request.getfixturevalue("docker_services")
        server.wait()
    elif has_java():
        server = JavaServer(free_port(), PASSWORD, "1g", tmp_path_factory.mktemp("neo4j"), short_lived=True)
        request.addfinalizer(lambda: server.stop(kill=True))
        server.start()
    else:
        pytest.skip("the Neo4j tests need Docker, or Java 17 and Maven")
    return server


@pytest.fixture
def cypher(neo4j_server):
    """Runs Cypher on the server, as its owner would. The database starts empty."""

    def run(text, **params):
        with neo4j_server.driver() as driver, driver.session() as session:
            return session.run(text, params).values()

    run("MATCH (n) DETACH DELETE n")
    return run


@pytest.fixture(params=["embedded", "neo4j"])
def engine(request):
    """The URL of each engine in turn. A test that takes it is part of the conformance suite."""
    if request.param == "embedded":
        return "embedded"
    request.getfixturevalue("cypher")
    return request.getfixturevalue("neo4j_server").url


@pytest.fixture
def fresh_database(request, engine):
    """Empties the engine's database, so that another store can use it."""
    return lambda: engine == "embedded" or request.getfixturevalue("cypher")("MATCH (n) DETACH DELETE n")


@pytest.fixture
def project(tmp_path, engine):
    """A project on each engine."""
    return Project(tmp_path / "project", engine)


@pytest.fixture
def local(tmp_path):
    """A project on the embedded engine, for tests that are not about the graph."""
    return Project(tmp_path / "project")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report
