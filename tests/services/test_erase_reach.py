"""Whom an erasure finds and spares, and how far it reaches."""

import polars as pl
import pytest
from in_process import InProcess
from project import sets

import graphres
from graphres.core.errors import Gone
from graphres.demo.messy import COLUMNS, messy_records
from graphres.ledger import Ledger
from graphres.model import schema

ZELDA = {"first_name": "Zelda", "last_name": "Quixote", "birth_date": "1971-11-23", "street": "99 Xanadu Lane"}
CONTACT = {"email": "zelda@hidden.example", "phone": "(202) 555-0143"}


def among_others(project, *rows, **settings):
    project.records([*messy_records(30).select(COLUMNS).to_dicts(), *rows], **{"fields": None} | settings)
    return project.run()


@pytest.mark.parametrize("options", [{}, {"spark": "x"}])
def test_it_reaches_every_folder_that_was_the_output(local, monkeypatch, tmp_path, options):
    InProcess().install(monkeypatch)
    local.events([{"email": "zelda@x.org", "ip": "10.9.9.9"}, {"email": "bob@x.org", "ip": "10.0.0.1"}])
    for place in ("out", str(tmp_path / "far"), "removed", "new"):
        local.settings["output"] = place
        rows = [{"id": "z", "email": "zelda@x.org", "name": "Zelda"}, {"id": "b", "email": "bob@x.org"}]
        rows += [{"id": "zelda-left", "email": "zelda@x.org"}] * (place == "out")
        local.records(rows, identifiers=["email"])
        local.run(allow_deletes=True, **options)
    (local.folder / "removed").rename(tmp_path / "elsewhere")
    (local.folder / "out" / ".members.parquet.draft").write_text("zelda")
    local.cli("erase", "crm:z")
    for folder in (local.folder / "out", tmp_path / "far", local.folder / "new"):
        members, entities = (pl.read_parquet(folder / f"{name}.parquet") for name in ("members", "entities"))
        assert set(members["id"]) == {"b", "bob@x.org", "10.0.0.1"} and entities["email"].to_list() == ["bob@x.org"]
    assert not local.traces("zelda") and not (local.folder / "removed").exists()


def test_an_erased_id_leaves_the_references_of_pending_and_later_rows(local):
    local.records([{"id": key, "boss": ""} for key in ("zelda-1", "b")], references={"boss": "crm"})
    local.run()
    api = graphres.Project(local.config_file)
    api.add("crm", {"id": "c", "boss": "zelda-1"})
    api.add("crm", {"id": "d", "boss": "b; zelda-1"})
    api.erase("crm:zelda-1")
    api.add("crm", {"id": "e", "boss": "zelda-1"})
    assert not local.traces("zelda")
    local.run()
    pids = local.pids()
    assert api.references().rows() == [(pids["crm:d"], "boss", pids["crm:b"])] and len(pids) == 4


@pytest.mark.parametrize("decision", ["split", "undo"])
@pytest.mark.parametrize("by_pid", [False, True])
def test_with_a_split_waiting_only_the_named_person_goes(local, decision, by_pid):
    rows = [{"id": key, "email": f"{key.rstrip('12')}@x.org", "note": ""} for key in ("zelda1", "zelda2", "twin")]
    local.records(rows, identifiers=["email"])
    local.events([{"email": f"{key}@x.org", "cookie": f"of-{key}"} for key in ("zelda", "twin")])
    local.run()
    if decision == "split":
        local.pairs([("zelda1", "twin", 0.9)])
    else:
        local.cli("curate", "merge", "crm:zelda1", "crm:twin")
    first = local.pids()
    local.run()
    local.cli("curate", *(["split", "crm:zelda2", "crm:twin"] if decision == "split" else ["undo", "1"]))
    api = graphres.Project(local.config_file)
    api.update("crm", "twin", {"email": "twin@x.org", "note": "rang"})
    for key in ("zelda", "twin"):
        api.sight("web", {"email": f"{key}@x.org", "cookie": f"new-{key}"})

    (entity,) = api.erase(local.pids()["crm:zelda1"] if by_pid else "crm:zelda1")["entities"]
    assert set(entity["spared"]) == {"crm:twin", "email:twin@x.org", "cookie:of-twin", "cookie:new-twin"}
    assert not local.traces("zelda") and api.lookup(entity["pid"])["status"] == "retired"
    local.run()
    assert local.groups() == sets("twin twin@x.org of-twin new-twin") and local.pids()["crm:twin"] == first["crm:twin"]
    assert local.output("entities")["note"].to_list() == ["rang"] and not local.traces("zelda")


def test_someone_who_was_only_ever_seen_with_the_erased_persons_email_survives_a_waiting_split(local):
    local.records([{"id": "z", "email": "zelda@x.org"}, {"id": "b"}], identifiers=["email"])
    local.events([{"user_id": "u", "email": "zelda@x.org"}])
    local.run()
    local.cli("curate", "split", "crm:z", "user_id:u")
    local.cli("erase", "crm:z")
    local.records([{"id": "again", "email": "zelda@x.org"}, {"id": "b"}], identifiers=["email"])
    local.run()
    assert local.groups() == sets("b", "u") and not local.traces("zelda")


@pytest.mark.parametrize("ref", ["email:ZELDA@hidden.example", "phone:+1 202 555 0143"])
def test_an_email_or_phone_that_is_only_compared_is_found_and_suppressed(local, ref):
    among_others(local, {"id": "z", **ZELDA, **CONTACT})
    assert local.json("erase", ref)["entities"][0]["members"] == ["crm:z"] and not local.traces("zelda", "555-0143")
    kind = ref.partition(":")[0]
    among_others(local, {"id": "z", **ZELDA, **CONTACT}, {"id": "again", "first_name": "Ida", kind: CONTACT[kind]})
    api = graphres.Project(local.config_file)
    if kind == "email":
        with pytest.raises(Gone):
            api.add("crm", {"id": "new", "email": CONTACT["email"]})
    else:
        api.add("crm", {"id": "new", "phone": CONTACT["phone"]})
    assert ("crm:again" in local.pids()) == (kind == "phone") and not local.traces("zelda", "555-0143")


def test_a_compared_email_is_found_in_a_pending_row_and_after_it_was_changed(local):
    for email in (CONTACT["email"], "changed@hidden.example"):
        among_others(local, {"id": "z", **ZELDA, "email": email})
    api = graphres.Project(local.config_file)
    api.add("crm", {"id": "y", "first_name": "Yorick", "email": "yorick@hidden.example"})
    assert len(api.erase([f"email:{CONTACT['email']}", "email:yorick@hidden.example"])["entities"]) == 2
    assert not local.traces("hidden.example")


def test_a_compared_phone_that_two_people_have_erases_neither(local):
    lodger = {"id": "y", "first_name": "Yorick", "last_name": "Dane", "birth_date": "1999-01-05"}
    among_others(local, {"id": "z", **ZELDA, **CONTACT}, lodger | {"phone": CONTACT["phone"]})
    assert local.pids()["crm:y"] in local.error("erase", "phone:2025550143")


def test_unknown_refs_are_named_and_suppressed_and_the_rest_are_erased(local):
    local.records("zelda b c", identifiers=["email"])
    local.run()
    listed = local.write("refs.csv", [{"ref": ref} for ref in ("crm:later", "crm:zelda", "email:Later@x.org")])
    assert "Not found, but erasing keeps it out: crm:later" in local.cli("erase", "--from", listed).stdout
    local.records(
        [*({"id": key} for key in ("b", "c", "later")), {"id": "d", "email": "later@x.org"}], "crm", ["email"]
    )
    assert local.run()["suppressed"] == 2 and local.groups() == sets("b", "c")

    assert "Did you mean" in local.error("erase", "emial:b@x.org")
    assert "emial:b@x.org" in local.cli("erase", "emial:b@x.org", "crm:b", status=1).stderr
    assert local.groups() == sets("c")
    assert local.json("erase", "crm:next")["unknown"] == [{"ref": "crm:next", "suppressed": True}]


def test_a_record_that_joined_on_a_score_alone_is_marked_and_can_be_kept(local):
    emails = {"zelda": "zelda@x.org", "zelda-2": "zelda@x.org", "alike": "alike@x.org", "zelda-3": ""}
    local.records([{"id": key, "email": email} for key, email in emails.items()], identifiers=["email"])
    local.pairs([("zelda", "alike", 0.8), ("alike", "zelda-3", 0.9)])
    local.run()
    api = graphres.Project(local.config_file)
    for ref in ("crm:zelda", local.pids()["crm:zelda"]):
        preview = local.json("erase", ref, "--dry-run")
        assert preview["entities"][0]["by_score_alone"] == ["crm:alike", "crm:zelda-3"]
        assert api.erase(ref, dry_run=True) | {"erased": False} == preview
    assert "crm:alike  (joined on a fuzzy score alone" in local.cli("erase", "crm:zelda", "--dry-run").stdout
    assert "curate split" in local.error("erase", "crm:zelda", "--keep", "crm:zelda-2")
    assert "none of the entities" in local.error("erase", "crm:zelda", "--keep", "crm:alkie")

    assert api.erase("crm:zelda", keep="crm:alike", dry_run=True)["entities"][0]["spared"]
    local.cli("erase", "crm:zelda", "--keep", "crm:alike")
    local.run()
    assert local.groups() == sets("alike alike@x.org") and not local.traces("zelda")


def test_a_record_that_fastpath_joined_on_a_score_alone_is_marked_too(local):
    among_others(local, {"id": "z", **ZELDA})
    api = graphres.Project(local.config_file)
    assert api.add("crm", {"id": "alike", **ZELDA})["status"] == "joined"
    assert api.erase("crm:z", dry_run=True)["entities"][0]["by_score_alone"] == ["crm:alike"]
    api.erase("crm:z", keep=["crm:alike"])
    local.run()
    assert "crm:alike" in local.pids() and "crm:z" not in local.pids()


def rename(project, old, new):
    project.settings["sources"][new] = project.settings["sources"].pop(old)
    if "pairs" in project.settings["sources"]:
        project.source("pairs", records=new)
    return project.run()


def test_an_erased_record_stays_out_whatever_its_source_is_renamed_to(local):
    local.records("zelda b")
    local.run()
    local.cli("erase", "crm:zelda")
    for old, new in [("crm", "customers"), ("customers", "clients"), ("clients", "crm"), ("crm", "people")]:
        rename(local, old, new)
        local.write("crm.csv", [{"id": key} for key in ("zelda", "b", new)])
        assert local.run(allow_deletes=True)["suppressed"] == 1 and not local.traces("zelda")
        with pytest.raises(Gone):
            graphres.Project(local.config_file).add(new, {"id": "zelda"})
    local.records("zelda", name="clients")
    assert 'source "people" was once named "clients"' in local.error()


def test_after_a_rename_an_erasure_reaches_the_runs_before_it_and_nobody_else(local):
    local.records("zelda zelda-left twin")
    local.pairs("zelda-twin")
    local.run()
    local.cli("curate", "merge", "crm:zelda", "crm:zelda-left")
    graphres.Project(local.config_file).add("crm", {"id": "zelda-new"})
    local.cli("curate", "merge", "crm:zelda", "crm:zelda-new")
    local.run()
    rename(local, "crm", "people")
    assert local.json("erase", "people:zelda", "--dry-run")["entities"][0]["by_score_alone"] == []
    local.write("crm.csv", [{"id": "zelda"}, {"id": "twin"}])
    local.pairs("", records="people")
    local.run(allow_changes=True)
    assert local.json("erase", "people:zelda")["former_members"] == 1
    assert not local.traces("zelda") and local.groups() == sets("twin")
    local.cli("rollback", "2")
    assert local.groups() == sets("twin")


def test_an_erased_email_keeps_a_record_out_of_a_new_source_that_only_compares_it(local):
    among_others(local, {"id": "z", **ZELDA, **CONTACT})
    local.cli("erase", f"email:{CONTACT['email']}")
    local.records([{"id": "1", "mail": CONTACT["email"]}, {"id": "2", "mail": "ida@x.org"}], "shop", fields=None)
    local.run()
    assert local.groups("shop") == sets("2") and not local.traces("zelda")


@pytest.mark.parametrize("is_uncovered", [False, True])
def test_it_reaches_the_rows_that_fastpath_has_covered(local, is_uncovered):
    rows = [{"id": key, "note": "old"} for key in ("zelda", *"bcdefghi")]
    local.records(rows)
    local.run()
    api = graphres.Project(local.config_file)
    for row in rows:
        api.update("crm", row["id"], {"note": "new"})
    local.run()
    if is_uncovered:
        local.records([{"id": "zelda", "note": "newer"}, *rows[1:]])
        local.run()
    assert any(file.startswith("covered") for file, _ in local.traces("zelda"))
    api.erase("crm:zelda")
    assert not local.traces("zelda")
    local.records([*rows, {"id": "j", "note": "new"}])
    local.run()
    assert set(local.output("entities")["note"]) == {"new"} and not local.traces("zelda")


def test_someone_elses_write_stands_while_the_snapshot_repeats_an_erased_value(local):
    rows = [{"id": "zelda", "boss": "", "note": "old"}, {"id": "b", "boss": "zelda", "note": "old"}]
    local.records(rows, references={"boss": "crm"})
    local.run()
    api = graphres.Project(local.config_file)
    api.erase("crm:zelda")
    api.update("crm", "b", {"note": "new"})
    local.run()
    local.records([*rows, {"id": "c", "note": "new"}])
    local.run()
    assert local.output("entities")["note"].to_list() == ["new", "new"]


def test_the_record_of_a_held_run_and_a_dry_run_leave_nothing_to_erase(local, tmp_path):
    rows = [{"id": f"zelda{n}", "email": f"zelda{n}@x.org"} for n in range(60)]
    local.records(rows, identifiers=["email"])
    local.run()
    local.events([{"email": one["email"], "user_id": "zelda-user"} for one in rows[:2]])
    local.records(rows[:10], identifiers=["email"])
    before = local.fingerprint()
    local.cli("run", "--dry-run", "-o", tmp_path / "trial", status=1)
    assert local.fingerprint() == before and not (local.store / "attempt.json").exists()
    local.error()
    graphres.Project(local.config_file).erase([f"crm:{one['id']}" for one in rows])
    assert "held" in (local.store / "attempt.json").read_text() and not local.traces("zelda")


def test_an_erasure_loses_no_opt_out(local):
    def sightings(file, *rows):
        local.write(f"events/{file}", [dict(zip(("user_id", "email", "ok", "ts"), row, strict=True)) for row in rows])

    types = {"user_id": "user_id", "email": "email"}
    local.source("web", kind="links", path="events/*", identifiers=types, consent="ok", time="ts")
    own = [("zelda", "zelda@x.org", "yes", f"2026-01-0{day}") for day in (1, 2, 3)]
    sightings("1.csv", *own, ("bob", "zelda@x.org", "no", "2026-03-01"))
    local.run()
    local.cli("erase", "user_id:zelda")
    assert not local.traces("zelda") and "user_id:bob" not in local.pids()
    assert Ledger.open(local.store).count(schema.OPT_OUTS)
    sightings("2.csv", ("bob", "bob@x.org", "yes", "2026-02-01"))
    local.run()
    assert local.output("entities")["consent"].to_list() == ["no"]
