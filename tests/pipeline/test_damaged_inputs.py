"""Damage to one input of a week-long project is held or refused, or else does little harm."""

import os
import random
import shutil

import polars as pl
import pytest
from project import Project

from graphres import GraphresError
from graphres.demo import crm, web
from graphres.demo.company import FIRST_DAY
from graphres.demo.population import population

TRIALS = int(os.environ.get("GRAPHRES_DAMAGES", "16"))
PEOPLE, PARTS, LAST_DAY = population(1200, 5), 6, 7


def says(share):
    """Each person's answer on consent, which never changes. A tenth give none."""
    number = pl.col("person") * 37 % 100
    return pl.when(number < share).then(pl.lit("no")).when(number < 90).then(pl.lit("yes")).alias("ok")


def inputs(day):
    """One day's tables, each with the true `person`. The shop's IDs number its rows."""
    customers = crm.customers(PEOPLE, 5, day).with_columns(says(25))
    shop = PEOPLE.filter(pl.col("person") % 3 == 0).select("person", "email", name="given_name", surname="family_name")
    events = web.events(PEOPLE, 5, day, FIRST_DAY.replace(day=FIRST_DAY.day + day)).rename({"owner": "person"})
    events = events.with_columns(ok=pl.when(pl.col("user_id").is_not_null() & (pl.col("page") == "/")).then(says(25)))
    return {"crm": customers, "shop": shop, "web": events.sample(fraction=0.3, seed=day)}


def deliver(project, day, tables):
    """Write each table in parts, and return the true person of each record."""
    tables["shop"] = tables["shop"].with_row_index("row")
    for name, rows in tables.items():
        (project.folder / name).mkdir(exist_ok=True)
        for part, piece in enumerate(rows.drop("person").iter_slices(-(-rows.height // PARTS))):
            piece.write_csv(project.folder / name / f"{day if name == 'web' else 0}-{part}.csv")
    ids = {"crm": "customer_id", "shop": "row"}
    return pl.concat(
        tables[name].select("person", source=pl.lit(name), id=pl.col(ids[name]).cast(pl.String)) for name in ids
    )


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """The project after six days, and its records' people, PIDs and consent."""
    project = Project(tmp_path_factory.mktemp("week") / "project")
    del project.settings["secret"]
    types = {name: name for name in ("email", "phone", "user_id")}
    project.source("crm", kind="records", path="crm/*.csv", id="customer_id", identifiers=types, consent="ok")
    project.source("shop", kind="records", path="shop/*.csv", id="row", identifiers={"email": "email"})
    types = {"anonymous_id": "cookie", "device_id": "device", "user_id": "user_id", "email": "email"}
    project.source("web", kind="links", path="web/*.csv", time="ts", identifiers=types, consent="ok")
    for day in range(1, LAST_DAY):
        truth = deliver(project, day, inputs(day))
        project.run(f"2026-03-{day + 3:02}")
    return project, truth.join(project.output("members"), on=["source", "id"])


def damaged_table(rows, how, dice):
    a, b = dice.sample([name for name in rows.columns if name not in ("person", "customer_id")], 2)
    is_hit = pl.int_range(pl.len()) >= dice.choice([0, 0, rows.height // 2, rows.height * 4 // 5])
    if how == "reorder":
        return rows.sample(fraction=1, shuffle=True, seed=dice.randrange(99)) if dice.random() < 0.5 else rows.slice(1)
    text = {name: pl.col(name).cast(pl.String) for name in (a, b)}
    changes = {"shift": {a: text[a].shift(1)}, "blank": {a: None}, "swap": {a: text[b], b: text[a]}}[how]
    return rows.with_columns(
        pl.when(is_hit).then(new).otherwise(text[name]).alias(name) for name, new in changes.items()
    )


def damage_a_file(folder, how, dice):
    file = dice.choice(sorted(folder.glob(f"[0{LAST_DAY}]-*.csv")))
    if how == "cut":
        file.write_bytes(file.read_bytes()[: dice.randrange(file.stat().st_size)])
    elif how == "drop":
        file.unlink()
    else:
        shutil.copy(dice.choice(sorted(folder.glob("*.csv"))), folder / "again.csv")


@pytest.mark.parametrize("seed", range(TRIALS))
def test_damage_is_held_or_leaves_people_their_pids_and_opt_outs(week, tmp_path, seed):
    (start, before), dice, project = week, random.Random(seed), Project(tmp_path / "project")
    shutil.copytree(start.folder, project.folder, dirs_exist_ok=True)
    project.settings = start.settings
    how = ["shift", "blank", "swap", "reorder", "cut", "drop", "repeat", "shift"][seed % 8]
    name, tables = "shop" if how == "reorder" else dice.choice(["crm", "crm", "shop", "web"]), inputs(LAST_DAY)
    if how in ("shift", "blank", "swap", "reorder"):
        tables[name] = damaged_table(tables[name], how, dice)
    truth = deliver(project, LAST_DAY, tables)
    if how in ("cut", "drop", "repeat"):
        damage_a_file(project.folder / name, how, dice)
    try:
        project.run(f"2026-03-{LAST_DAY + 3}")
    except GraphresError:
        assert project.output("members").equals(start.output("members"))
        return
    after = truth.join(project.output("members"), on=["source", "id"])
    kept = before.join(after, on=["person", "pid"], how="semi")
    assert kept["person"].n_unique() > 0.98 * before["person"].n_unique()
    unconsented = before.filter(pl.col("consent").ne_missing("yes"), says(25).ne_missing("yes"))
    assert after.filter(consent="yes").join(unconsented, on=["person", "source"], how="semi").is_empty()
