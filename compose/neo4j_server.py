"""A local Neo4j server, by Docker where there is an engine, else by Java and Maven.

    python compose/neo4j_server.py up|down

The tests and benchmarks start theirs with the same classes.
"""

import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import filelock
import neo4j

HERE = Path(__file__).resolve().parent
COMPOSE_FILE = HERE / "neo4j.yaml"
START_SECONDS = 180

SETTINGS = """\
server.default_listen_address=127.0.0.1
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
server.bolt.telemetry.enabled=false
server.http.enabled=false
server.memory.pagecache.size={heap}
dbms.security.auth_enabled=true
dbms.security.allow_csv_import_from_file_urls=false
dbms.usage_report.enabled=false
client.allow_telemetry=false
db.tx_log.preallocate=false
db.tx_log.rotation.retention_policy=keep_none
"""


def has_docker() -> bool:
    return bool(shutil.which("docker")) and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


def has_java() -> bool:
    return bool(shutil.which("java") and shutil.which("mvn"))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def jars() -> Path:
    """The server's libraries, fetched once for each version of the pom."""
    pom = HERE / "neo4j-pom.xml"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "graphres"
    folder = cache / f"neo4j-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / "lock"):
        if not (folder / "complete").exists():
            shutil.copy(pom, folder / "pom.xml")
            fetch = [
                "mvn",
                "-q",
                "-B",
                "dependency:copy-dependencies",
                "-DincludeScope=runtime",
                "-DoutputDirectory=lib",
            ]
            subprocess.run(fetch, cwd=folder, check=True)
            (folder / "complete").touch()
    return folder / "lib"


@dataclass
class Server:
    port: int
    password: str
    heap: str = "2g"

    @property
    def url(self) -> str:
        return f"bolt://127.0.0.1:{self.port}"

    def driver(self, password: str | None = None) -> neo4j.Driver:
        auth = "neo4j", password or self.password
        return neo4j.GraphDatabase.driver(
            self.url, auth=auth, telemetry_disabled=True, notifications_min_severity="OFF"
        )

    def wait(self, process: "subprocess.Popen[bytes] | None" = None) -> None:
        """Return once the server answers. A new one still has its first password, which is changed here."""
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline and not (process and process.poll() is not None):
            try:
                with self.driver() as driver, driver.session() as session:
                    session.run("RETURN 1").consume()
                return
            except neo4j.exceptions.AuthError:
                self._set_first_password()
            except (neo4j.exceptions.DriverError, neo4j.exceptions.TransientError):
                time.sleep(0.5)
        raise RuntimeError("Neo4j did not start. Its log says why: .neo4j/server.log, or `docker compose logs`.")

    def _set_first_password(self) -> None:
        try:
            with self.driver("neo4j") as driver, driver.session(database="system") as session:
                session.run("ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO $new", new=self.password).consume()
        except neo4j.exceptions.AuthError:
            raise RuntimeError(
                "Neo4j is up, but its data was made with another NEO4J_PASSWORD. Use that one."
            ) from None


@dataclass
class DockerServer(Server):
    project: str = "graphres"

    @property
    def environment(self) -> dict[str, str]:
        return {"NEO4J_PASSWORD": self.password, "NEO4J_BOLT_PORT": str(self.port), "NEO4J_HEAP": self.heap}

    def start(self) -> None:
        self._compose("up", "--detach")
        self.wait()

    def stop(self, *, kill: bool = False) -> None:
        self._compose("kill" if kill else "down")

    def _compose(self, *arguments: str) -> None:
        command = ["docker", "compose", "-f", str(COMPOSE_FILE), "-p", self.project, *arguments]
        subprocess.run(command, env=os.environ | self.environment, check=True)


@dataclass
class JavaServer(Server):
    home: Path = HERE.parent / ".neo4j"
    settings: str = ""
    short_lived: bool = False  # spend no time on optimising code, as for tests

    def start(self) -> None:
        if self._pid() is None:
            if is_listening(self.port):
                raise RuntimeError(f"Something else is listening on port {self.port}. Stop it first.")
            (self.home / "conf").mkdir(parents=True, exist_ok=True)
            (self.home / "conf" / "neo4j.conf").write_text(
                SETTINGS.format(port=self.port, heap=self.heap) + self.settings
            )
            opens = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.nio", "java.io", "sun.nio.ch")]
            java = [
                "java",
                f"-Xmx{self.heap}",
                "-XX:+UseParallelGC",
                "-Dfile.encoding=UTF-8",
                *opens,
                "-cp",
                f"{jars()}/*",
            ]
            java += ["-XX:TieredStopAtLevel=1"] * self.short_lived
            server = [f"--home-dir={self.home}", f"--config-dir={self.home / 'conf'}", "--console-mode"]
            with (self.home / "server.log").open("w") as log:
                command = [*java, "org.neo4j.server.CommunityEntryPoint", *server]
                process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )
            (self.home / "pid").write_text(str(process.pid))
            self.wait(process)
        else:
            self.wait()

    def stop(self, *, kill: bool = False) -> None:
        if (pid := self._pid()) is not None:
            os.kill(pid, signal.SIGKILL if kill else signal.SIGTERM)
            while self._pid() is not None or is_listening(self.port):
                time.sleep(0.2)
        (self.home / "pid").unlink(missing_ok=True)

    def _pid(self) -> int | None:
        """Our server's process, if it is running. A stale number may by now be some other program's."""
        if not (self.home / "pid").exists():
            return None
        pid = (self.home / "pid").read_text()
        command = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True).stdout
        return int(pid) if f"--home-dir={self.home}" in command else None


def main(action: str) -> None:
    password = os.environ.get("NEO4J_PASSWORD", "")
    if action == "down":
        JavaServer(7687, "").stop()
        if has_docker():
            DockerServer(7687, "not needed to stop").stop()
        return
    if len(password) < 8 or "/" in password:
        raise RuntimeError("Set NEO4J_PASSWORD to 8 characters or more, with no slash.")
    if not has_docker() and not has_java():
        raise RuntimeError("Starting Neo4j needs Docker, or Java 17 and Maven.")
    server = DockerServer(7687, password) if has_docker() else JavaServer(7687, password)
    server.start()
    print(f'Neo4j is up. In graphres.toml: engine = "{server.url}"')


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except (RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(f"Error: {error}")
