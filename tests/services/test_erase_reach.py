"""Whom an erasure finds and spares, and how far it reaches."""

from dataclasses import replace

import polars as pl
import pytest
from in_process import InProcess
from project import sets

import graphres
from graphres.core.errors import Gone
from graphres.demo.messy import COLUMNS, messy_records
from graphres.ledger.writer import commit, writing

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
    assert "Not found, but kept out from now on: crm:later" in local.cli("erase", "--from", listed).stdout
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


def test_a_record_that_was_erased_under_its_sources_former_name_stays_out(local):
    local.records("zelda b")
    local.run()
    local.cli("erase", "crm:zelda")
    local.settings["sources"].clear()
    local.records("b", name="customers")
    local.run(allow_deletes=True)
    with writing(local.store) as ledger:
        sources = {"customers": replace(ledger.manifest.sources["customers"], former_names=["crm"])}
        commit(ledger, replace(ledger.manifest, sources=sources))
    with pytest.raises(Gone):
        graphres.Project(local.config_file).add("customers", {"id": "zelda"})
    local.records("zelda b", name="customers")
    assert local.run()["suppressed"] == 1 and not local.traces("zelda")
