"""Runs two days of the made-up company and picks out what is worth showing."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from graphres.config import load_config
from graphres.core.errors import GraphresError
from graphres.demo.company import Company, churn
from graphres.ledger import Ledger
from graphres.pipeline.options import Options
from graphres.pipeline.run import run
from graphres.publish import views
from graphres.services.history import history
from graphres.services.lookup import lookup


def tour(folder: Path, people: int) -> dict[str, Any]:
    """Create the company in an empty folder and run two days of it.

    Return the runs' reports, an example of a correct merge and one of a split, the accuracy and the churn of PIDs.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GraphresError(
            f"{folder} is not an empty folder, and the demo overwrites nothing. Name a new one, or remove it."
        )
    company = Company(folder, people)
    config = load_config(company.config_file)
    reports, members = [], []
    for day in (1, 2):
        reports.append(run(config, Options(as_of=company.deliver(day))))
        ledger = Ledger.published(config.locate(config.store))
        members.append(views.members(ledger).collect())
    company.truth().sort("person", "source", "id").write_csv(folder / "truth.csv")

    on_both_days = members[0].join(members[1], on=["source", "id"], suffix="_now")
    moves = on_both_days.join(company.truth(), on=["source", "id"]).filter(pl.col("pid") != pl.col("pid_now"))
    changes = views.changes(ledger).collect()
    truth = members[1].join(company.truth(), on=["source", "id"])
    of_one_person = truth.filter(pl.col("person").n_unique().over("pid") == 1).select(pid_now="pid")
    merged = moves.join(changes.filter(change="merged"), on="pid", how="semi")
    merged = merged.join(of_one_person, on="pid_now", how="semi")
    merged = merged.join(members[1].filter(kind="record").select(pid_now="pid"), on="pid_now", how="semi").sort("id")
    split_off = changes.filter(change="split").select(pid_now="pid")
    split = moves.join(split_off, on="pid_now", how="semi").sort(
        pl.col("kind") != "record", pl.col("source") != "email", "id"
    )
    person_score, household_score = company.score(members[1])
    return {
        "runs": reports,
        "merge": lookup(ledger, merged["pid"][0]) if merged.height else None,
        "split": history(ledger, ":".join(split.select("source", "id").row(0))) if split.height else None,
        "people": asdict(person_score),
        "households": asdict(household_score),
        "churn": churn(members[0], members[1]),
    }
