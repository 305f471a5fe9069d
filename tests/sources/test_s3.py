"""Sources and outputs in S3, against a SeaweedFS server on loopback."""

import io
import json
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
import s3fs
from in_process import InProcess
from neo4j_server import free_port
from project import Project, sets

from graphres.core import s3
from graphres.core.errors import GraphresError
from graphres.sources import deliveries

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "only-for-tests"}


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("the S3 tests need SeaweedFS: `weed` on the PATH")
    home = tmp_path_factory.mktemp("s3")
    keys = dict(zip(("accessKey", "secretKey"), KEYS.values(), strict=True))
    (home / "s3.json").write_text(
        json.dumps({"identities": [{"name": "tester", "credentials": [keys], "actions": ["Admin"]}]})
    )
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    options = {
        "dir": home,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "s3.config": home / "s3.json",
        "master.volumeSizeLimitMB": 16,
        **ports,
    }
    flags = [
        "-s3",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
        "-volume.max=0",
        *(f"-{key}={value}" for key, value in options.items()),
    ]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(["weed", "server", *flags], stdout=log, stderr=log) as server,
    ):
        url = f"http://127.0.0.1:{ports['s3.port']}"
        try:
            remote = s3fs.S3FileSystem(
                key=keys["accessKey"], secret=keys["secretKey"], endpoint_url=url, skip_instance_cache=True
            )
            for _ in range(60):
                assert server.poll() is None, (home / "log").read_text()
                try:
                    remote.makedirs("shop", exist_ok=True)
                    remote.pipe_file("shop/ready", b"1")
                    break
                except Exception:
                    time.sleep(1)
            yield url
        finally:
            server.kill()


@pytest.fixture
def remote(endpoint, monkeypatch):
    for name, value in (KEYS | {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    # A new server can stall for 15 s, and a write that timed out meanwhile would land again later.
    return s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False, config_kwargs={"read_timeout": 120})


def test_a_project_in_a_bucket(local, remote, monkeypatch):
    remote.pipe_file("shop/in/crm.csv", b"id,email\n1,a@example.org\n2,a@example.org\n")
    remote.pipe_file("shop/in/events/1.csv", b"cookie,email\nc1,a@example.org\n")
    local.source("crm", kind="records", path="s3://shop/in/crm.csv", id="id", identifiers={"email": "email"})
    local.source(
        "web", kind="links", path="s3://shop/in/events/*.csv", identifiers={"cookie": "cookie", "email": "email"}
    )
    local.settings["output"] = "s3://shop/out/"
    local.run()

    fetched, fetch = [], deliveries.Delivery.fetch
    monkeypatch.setattr(deliveries.Delivery, "fetch", lambda file: fetched.append(file.url) or fetch(file))
    remote.pipe_file("shop/in/events/2.csv", b"cookie,email\nc2,a@example.org\n")
    local.run()
    assert set(fetched) == {"s3://shop/in/events/2.csv"}
    assert sorted(remote.ls("shop/out")) == [
        f"shop/out/{name}" for name in ("changes.parquet", "entities.parquet", "members.parquet", "run.json")
    ]
    assert pl.read_parquet(io.BytesIO(remote.cat_file("shop/out/entities.parquet")))["size"].to_list() == [5]
    assert json.loads(remote.cat_file("shop/out/run.json"))["run"] == 2
    assert not (local.store / "scratch").exists()

    remote.pipe_file("shop/in/crm.csv", b"key,email\n1,a@example.org\n")
    assert 's3://shop/in/crm.csv has no column "id"' in local.error()


def test_b6_an_object_that_has_grown_replaces_its_shorter_self(local, remote):
    local.source("web", kind="links", path="s3://shop/log/*", identifiers={"cookie": "cookie", "user": "user_id"})
    remote.pipe_file("shop/log/.1.csv.crc", b"\0")
    for text in (b"cookie,user\nc1,12\nc2,12", b"cookie,user\nc1,12\nc2,1234\n(2 rows)\n"):
        remote.pipe_file("shop/log/1.csv", text)
        report = local.run()
    assert local.groups() == sets("c1 12", "c2 1234")
    assert report["notices"][0].startswith("s3://shop/log/1.csv ends in a footer")


@pytest.mark.parametrize("moment", ["once listed", "between blocks"])
def test_b7_an_object_that_is_replaced_is_read_in_one_version(local, remote, monkeypatch, moment):
    old, waiting = b"id\na1\na2\na3\n", [b"id\nb1\nb2\nb3\n"]
    remote.pipe_file("shop/replaced.csv", old)
    local.source("crm", kind="records", path="s3://shop/replaced.csv", id="id")
    owner, name = (deliveries.Delivery, "split") if moment == "once listed" else (s3fs.S3File, "_fetch_range")
    function = getattr(owner, name)

    def replacing(*arguments):
        result = function(*arguments)
        if waiting:
            remote.pipe_file("shop/replaced.csv", waiting.pop())
        return result

    monkeypatch.setattr(owner, name, replacing)
    monkeypatch.setattr(s3, "BLOCK_BYTES", 6)
    local.run()
    assert local.groups() == sets("b1", "b2", "b3")
    remote.pipe_file("shop/replaced.csv", old)
    local.run(allow_deletes=True)
    assert local.groups() == sets("a1", "a2", "a3")


def test_a_download_that_breaks_off_is_a_clear_error(monkeypatch):
    class HangsUp(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", "100")
            self.send_header("ETag", '"1"')
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"id\n1\n")

    with ThreadingHTTPServer(("127.0.0.1", 0), HangsUp) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, value in (KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        try:
            with pytest.raises(GraphresError, match=r"Cannot read s3://shop/a\.csv: the transfer broke off"):
                s3.download("s3://shop/a.csv", '"1"', io.BytesIO())
        finally:
            server.shutdown()


def test_a_wrong_key_or_object_stops_the_run_before_its_commit(local, remote, monkeypatch):
    local.source("crm", kind="records", path="s3://shop/absent.csv", id="id")
    assert "No file matches s3://shop/absent.csv" in local.error()
    local.records("a")
    local.settings["output"] = "s3://shop/other"
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    message = local.error()
    assert "Cannot write to s3://shop/other" in message and "hunter2" not in message


def test_outputs_go_from_one_object_to_parts_and_back(local, remote, monkeypatch, tmp_path):
    InProcess().install(monkeypatch)
    remote.pipe_file("shop/many.csv", "\n".join(["id", *map(str, range(30))]).encode())
    local.source("crm", kind="records", path="s3://shop/many.csv", id="id")
    local.settings["output"] = "s3://shop/moving"
    other = Project(tmp_path / "other")
    other.source("theirs", kind="records", path="s3://shop/moving/entities.parquet", id="pid", fields={})
    for options, parts in [({}, 1), ({"spark": "x"}, 3), ({"spark": "x", "shards": 2}, 2), ({}, 1)]:
        local.run(full=True, **options)
        assert len(remote.find("shop/moving/members.parquet")) == parts and other.run()["records"] == 30
    assert len(remote.find("shop/moving")) == 4


def test_outputs_in_a_bucket_name_their_store_and_an_erasure_reaches_them_after_they_have_moved(local, remote):
    local.records("zelda b")
    for place in ("s3://shop/first", "s3://shop/second"):
        local.settings["output"] = place
        local.run()
    local.cli("erase", "crm:zelda")
    for place in ("first", "second"):
        assert pl.read_parquet(remote.cat_file(f"shop/{place}/members.parquet"))["id"].to_list() == ["b"]
        assert pl.read_parquet(remote.cat_file(f"shop/{place}/entities.parquet")).height == 1
    shutil.rmtree(local.store)
    assert "s3://shop/second holds run 3 of a store that is not at" in local.error()
