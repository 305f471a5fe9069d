"""The analyst's browser, in Chromium."""

import http.server
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from served import serving

from graphres.ledger.inbox import read_labels
from graphres.ledger.journal import Journal
from graphres.model.manifest import Manifest

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server"]
ANN = {"first": "Ann", "last": "Okafor", "dob": "1990-04-03", "street": "12 Elm St"}
FIELDS = {"first": "given_name", "last": "family_name", "dob": "birth_date", "street": "address"}
NASTY = '<script>window.hacked=1</script><img src=x onerror="window.hacked=1">\'"\u202eשלום'

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser):
    """It must raise no error, and ask for nothing from anywhere but loopback."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert faults == []


def test_search_open_ask_why_split_run_and_see_the_new_pid(project, page):
    project.records([{"id": "a", **ANN}, {"id": "b", **ANN, "first": "Anne"}], fields=FIELDS)
    project.run()
    first = project.pids()["crm:a"]
    with serving(project) as server:
        page.goto(server.link)
        expect(page.get_by_role("heading", name="Largest entities")).to_be_visible()
        assert "token" not in page.url
        page.get_by_role("searchbox").fill("ann okafr")
        page.keyboard.press("Enter")
        page.locator("a.result").click()
        expect(page.locator("#pid")).to_have_text(first)
        expect(page.locator("td.differs")).to_have_count(1)
        page.locator(".edge").press("Enter")
        expect(page.locator(".detail")).to_contain_text("nickname or typo")

        page.get_by_role("link", name="Why?").click()
        expect(page.get_by_text("The strongest path")).to_be_visible()
        page.get_by_label("Reason").fill("sisters")
        page.get_by_role("button", name="Split them").click()
        expect(page.get_by_role("status")).to_contain_text("next run")
        project.run()
        page.reload()
        expect(page.get_by_text("a steward's split")).to_contain_text("sisters")

        ref, new = next((ref, pid) for ref, pid in project.pids().items() if pid != first)
        page.get_by_role("link", name=ref).first.click()
        expect(page.locator("#pid")).to_have_text(new)
        expect(page.locator(".timeline")).to_contain_text(f"this one from {first}")
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_role("status")).to_contain_text("undone")
        project.run()
        page.goto(f"{server.base_url}entity/{new}")
        expect(page.get_by_text("was merged, and now leads here")).to_be_visible()
        assert page.url.endswith(first)

        page.get_by_role("link", name="Console").click()
        page.get_by_role("button", name="Largest households").click()
        expect(page.locator(".vertex")).to_have_count(2)
        expect(page.locator(".edge")).to_have_count(1)


def test_cuts_and_prunings_show_and_a_neighbour_expands_and_a_huge_entity_is_summarised(local, page):
    local.settings["max_records"] = 2
    local.records(
        [{"id": key, "phone": "2025550143", "user_id": key} for key in "abc"], identifiers=["phone", "user_id"]
    )
    rows = [{"user_id": user, "cookie": "tablet"} for user in "aab"]
    local.events([*rows, *({"user_id": "huge", "cookie": f"c{n}"} for n in range(200))])
    local.run()
    with serving(local) as server:
        page.goto(server.link.replace("/#", "/entity/crm:a#"))
        expect(page.locator(".vertex")).to_have_count(5)
        expect(page.locator(".edge.dashed")).to_have_count(3)
        page.get_by_label("cookie:tablet – user_id:b").or_(page.get_by_label("user_id:b – cookie:tablet")).press(
            "Enter"
        )
        expect(page.locator(".detail")).to_contain_text("Cut: limit of 1 user_id")
        page.locator(".vertex.pruned .shape").click()
        page.get_by_role("button", name="Expand").click()
        expect(page.locator(".vertex")).to_have_count(8)
        page.goto(f"{server.base_url}entity/user_id:huge")
        expect(page.get_by_text("Too large to draw")).to_be_visible()
        expect(page.locator(".vertex")).to_have_count(0)


def test_the_review_queue_is_worked_from_the_keyboard(local, page):
    local.records([{"id": key, "name": key} for key in "abcdef"])
    local.pairs([("a", "b", 0.49), ("c", "d", 0.6), ("e", "f", 0.7)])
    local.run()
    with serving(local) as server:
        page.goto(server.link.replace("/#", "/review#"))
        for remain, key in zip([3, 2, 1, 2, 1], "yyuns", strict=True):
            expect(page.locator("#remain")).to_have_text(f"{remain} left")
            page.keyboard.press(key)
        expect(page.get_by_text("That was the last")).to_be_visible()
    assert [(one["action"], one["state"]) for one in local.json("curate", "list")] == [
        ("merge", "waiting"),
        ("merge", "undone"),
        ("split", "waiting"),
    ]
    with Journal(local.store) as journal:
        assert read_labels(journal, Manifest(store=""))["same"].to_list() == [True, False]


def test_hostile_text_is_text_on_every_page(local, page):
    rows = [{"id": f"{NASTY}/{key}", "name": NASTY, NASTY: key, "card": NASTY, "hub": NASTY} for key in "ab"]
    local.settings["max_records"] = 2
    local.records([*rows, {"id": "c", "hub": NASTY}], identifiers=["card", "hub"])
    local.pairs([(rows[0]["id"], rows[1]["id"], 0.6)])
    local.run()
    local.cli("curate", "set", "crm:c", "name", NASTY, "--by", NASTY, "--reason", NASTY)
    with serving(local) as server:
        page.goto(server.link)

        def check(where):
            expect(page.locator("h1")).to_contain_text(where)
            expect(page.locator("main bdi", has_text=NASTY).first).to_be_visible()
            assert page.locator("main script, main img").count() == 0 and not page.evaluate("window.hacked")

        check("Overview")
        page.get_by_role("searchbox").fill(NASTY)
        page.keyboard.press("Enter")
        check("Search: ")
        page.locator("a.result").first.click()
        expect(page.locator("h1")).to_have_text(NASTY)
        page.locator(".edge").first.press("Enter")
        check(NASTY)
        page.get_by_role("link", name="Why?").click()
        check("Compare")
        for name in ("Review", "Decisions"):
            page.get_by_role("link", name=name, exact=True).click()
            check(name)
        page.get_by_role("link", name="Console").click()
        page.get_by_label("Query").fill("MATCH (e:Entity) RETURN e.name, '=1+1' AS formula ORDER BY e.size DESC")
        page.keyboard.press("Control+Enter")
        check("Console")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        assert ",'=1+1\n" in download.value.path().read_text()


def test_another_sites_page_can_neither_read_nor_post(local, page, tmp_path):
    local.records("a b")
    local.run()
    (tmp_path / "index.html").write_text("another site")
    site = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), lambda *given: http.server.SimpleHTTPRequestHandler(*given, directory=tmp_path)
    )
    threading.Thread(target=site.serve_forever, daemon=True).start()
    with site, serving(local) as server:
        page.goto(str(server.base_url))
        expect(page.get_by_text("This server needs its token")).to_be_visible()
        page.get_by_label("Token").fill(server.headers["Authorization"].split()[1])
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Overview")

        page.goto(f"http://127.0.0.1:{site.server_port}/")
        script = """async ([url, Authorization]) => {
            const body = JSON.stringify({action: "merge", ref: "crm:a", other: "crm:b"});
            const tries = [["lookup?ref=crm:a", {credentials: "include"}],
                ["lookup?ref=crm:a", {headers: {Authorization}}],
                ["decisions", {method: "POST", body, mode: "no-cors"}],
                ["decisions", {method: "POST", body, headers: {Authorization}}]];
            const read = ([path, how]) => fetch(url + path, how).then((reply) => reply.text(), () => "");
            return Promise.all(tries.map(read));
        }"""
        assert page.evaluate(script, [f"{server.base_url}v1/", server.headers["Authorization"]]) == [""] * 4
        site.shutdown()
    assert local.json("curate", "list") == []
