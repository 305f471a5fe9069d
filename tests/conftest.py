import os

import pytest
from project import Project


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("TEST_SECRET", "one secret for all tests")
    monkeypatch.delenv("GRAPHRES_DEBUG", raising=False)


@pytest.fixture(params=["embedded"])
def engine(request):
    """The URL of each engine in turn. A test that takes it is part of the conformance suite."""
    return request.param


@pytest.fixture
def project(tmp_path, engine):
    """A project on each engine."""
    return Project(tmp_path / "project", engine)


@pytest.fixture
def local(tmp_path):
    """A project on the embedded engine, for tests that are not about the graph."""
    return Project(tmp_path / "project")


@pytest.fixture
def fresh_database(engine):
    """Empties the engine's database, so that another store can use it."""
    return lambda: None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report
