"""Carries PIDs from one run to the next: what `persist` is told of the past, and what its matching means."""

from dataclasses import dataclass, field

import polars as pl

from graphres.config.identifiers import Level
from graphres.frames import among, differing
from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.ledger.pids import mint
from graphres.steps.persist import Matching

CHANGE_ORDER = ["restored", "split", "new", "merged", "retired", "changed"]


@dataclass
class Lineage:
    """One level's PIDs in one run.

    `holders` are the members whose PID is being decided: vid; digest; `anchor`; `vertex`, which stands for it in
    the steps; `label`, its group, if any; and `pid` and `since` from the last run, if any.
    `departed` is (digest, pid, since) for the members that are gone.
    """

    draft: Draft
    level: Level
    holders: pl.DataFrame
    departed: pl.DataFrame
    _priors: pl.DataFrame = field(init=False)

    def overlaps(self) -> pl.DataFrame:
        """What `persist` takes."""
        placed = self.holders.drop_nulls("label")
        spells = self.draft.base.scan(schema.TENURE).filter(level=self.level)
        spells = spells.join(placed.lazy().select("digest", "vertex", "label", "anchor"), on="digest")
        former = (
            spells.group_by("digest", "vertex", "label", "anchor", "pid").agg(since=pl.col("from_run").min()).collect()
        )
        current = pl.concat([self.holders["pid"], self.departed["pid"]]).drop_nulls()
        known = self.draft.base.scan(schema.PIDS).filter(among("pid", pl.concat([current, former["pid"]]))).collect()
        priors = known.filter(among("pid", current) | (pl.col("status") != "active")).sort("born", "leader", "pid")
        self._priors = priors.with_columns(prior=pl.int_range(pl.len()), active=pl.col("status") == "active")

        columns = ["vertex", "label", "anchor", "pid", "since"]
        former = former.join(self._priors.filter(~pl.col("active")), on="pid", how="semi")
        held = pl.concat([placed.drop_nulls("pid").select(columns), former.select(columns)])
        shares = held.join(self._priors.select("pid", "prior"), on="pid").group_by("vertex", "label", "prior")
        totals = shares.agg(anchors=pl.col("anchor").any(), members=pl.len(), since=pl.col("since").min())
        totals = totals.group_by("label", "prior").agg(pl.col("anchors", "members").sum(), pl.col("since").min())
        return totals.cast(pl.Int64).join(self._priors.select("prior", "active", "anchored"), on="prior")

    def settle(self, matching: Matching, secret: bytes) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Write the new state of every PID at stake. A group with no partner gets a new one.

        Returns each group's PID, as (label, pid), and the changes, as (pid, change, other_pid).
        """
        run, priors = self.draft.manifest.run, self._priors
        partners = matching.partners.join(priors.select("prior", "born", "active", held="pid"), on="prior").drop(
            "prior"
        )
        # A household's anchors are its people, so it always has one.
        anchored = (
            among("label", self.holders.filter("anchor")["label"].drop_nulls()) if self.level == "entity" else True
        )
        groups = self.holders.filter(pl.col("vid") == pl.col("label")).select("label", "digest")
        groups = groups.join(partners, on="label", how="left").with_columns(anchored=anchored)
        new = groups.filter(pl.col("held").is_null())
        new = new.with_columns(held=mint(secret, self.level, run, new["digest"]))
        groups = pl.concat([groups.drop_nulls("held"), new]).rename({"held": "pid"})

        heirs = matching.heirs.join(groups.select("label", into="pid"), on="label").drop("label")
        ended = priors.filter("active").drop("into").join(matching.partners, on="prior", how="anti")
        ended = ended.join(heirs, on="prior", how="left").with_columns(
            status=pl.when(pl.col("into").is_null()).then(pl.lit("retired")).otherwise(pl.lit("merged"))
        )
        living = groups.with_columns(
            pl.col("born").fill_null(run), level=pl.lit(self.level), status=pl.lit("active"), into=None, leader="label"
        )
        states = pl.concat((rows.select(*schema.PIDS.columns) for rows in (ended, living)), how="vertical_relaxed")
        altered, _ = differing(states, priors.select(*schema.PIDS.columns), ["pid"])
        self.draft.patch(schema.PIDS, altered, altered.clear())

        # A group that brings anchors of its own is a newcomer, even if it takes over someone's cookie.
        origins = matching.origins.join(priors.select("prior", origin="pid"), on="prior").drop("prior")
        begun = groups.filter(pl.col("active").ne_missing(True)).join(origins, on="label", how="left")
        restored = pl.col("active").is_not_null()
        split = ~restored & pl.col("origin").is_not_null() & (pl.col("shares_anchor") | ~pl.col("anchored"))
        change = pl.when(restored).then(pl.lit("restored")).when(split).then(pl.lit("split")).otherwise(pl.lit("new"))
        changes = [
            begun.select("pid", change=change, other_pid=pl.when(split).then("origin")),
            ended.select("pid", change="status", other_pid="into"),
        ]
        return groups.select("label", "pid"), pl.concat(changes)

    def end_spells(self, moved: pl.DataFrame) -> None:
        """Close the tenure of the departed, and of these holders, whose PID has changed."""
        spells = pl.concat([moved.select(self.departed.columns), self.departed]).drop_nulls("pid")
        ended = spells.with_columns(level=pl.lit(self.level), from_run="since", to_run=self.draft.manifest.run - 1)
        self.draft.append(schema.TENURE, ended.drop("since"))
