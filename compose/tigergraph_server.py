"""A local TigerGraph server, by Docker.

    python compose/tigergraph_server.py up|down

The tests start the services of theirs with the same function.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

from neo4j_server import has_docker

COMPOSE_FILE = Path(__file__).resolve().parent / "tigergraph.yaml"
GADMIN = "/home/tigergraph/tigergraph/app/cmd/gadmin"
START_SECONDS = 600


def compose(project: str, *arguments: str) -> None:
    subprocess.run(["docker", "compose", "-f", str(COMPOSE_FILE), "-p", project, *arguments], check=True)


def start_services(project: str, port: int) -> str:
    """A running container is not yet a database. Returns the engine's URL, once it answers."""
    compose(project, "exec", "-T", "--user", "tigergraph", "tigergraph", GADMIN, "start", "all")
    deadline = time.monotonic() + START_SECONDS
    while not (_answers(port, "restpp/echo") and _answers(port, "gsql/v1/version")):
        if time.monotonic() > deadline:
            raise RuntimeError("TigerGraph did not start. `gadmin status` in its container says which service is down.")
        time.sleep(2)
    return f"tigergraph://127.0.0.1:{port}"


def _answers(port: int, path: str) -> bool:
    try:
        with urlopen(f"http://127.0.0.1:{port}/{path}", timeout=5):
            return True
    except OSError as error:
        return getattr(error, "code", None) in (401, 403)  # it is up, and wants a login


def main(action: str) -> None:
    if not has_docker():
        raise RuntimeError("A local TigerGraph needs Docker.")
    if action == "down":
        return compose("graphres-tigergraph", "down")
    compose("graphres-tigergraph", "up", "--detach")
    url = start_services("graphres-tigergraph", int(os.environ.get("TIGERGRAPH_PORT") or 14240))
    print(f'TigerGraph is up. In graphres.toml: engine = "{url}"')


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(f"Error: {error}")
