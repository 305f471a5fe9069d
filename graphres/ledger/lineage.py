"""Carries PIDs from one run to the next: what `persist` is told of the past, and what its matching means."""

from dataclasses import dataclass, field

import polars as pl

from graphres.config.identifiers import Level
from graphres.graph.keys import KEY
from graphres.ledger import schema
from graphres.ledger.draft import Draft
from graphres.ledger.pids import mint
from graphres.steps.persist import Matching

CHANGE_ORDER = ["restored", "split", "new", "merged", "retired", "changed"]


@dataclass
class Lineage:
    """One level's PIDs in one run.

    `holders` are the members whose PID is being decided: vid, digest, source, id; `anchor`; `vertex`, which stands
    for the member in the steps; `label`, its group, if any; and `pid` and `since` from the last run, if any.
    `departed` is (digest, pid, since) for the members that are gone.
    """

    draft: Draft
    level: Level
    holders: pl.DataFrame
    departed: pl.DataFrame
    _priors: pl.DataFrame = field(init=False)

    def priors(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The two frames that `persist` takes."""
        pids = self.draft.table(schema.PIDS)
        placed = self.holders.drop_nulls("label")
        spells = self.draft.table(schema.TENURE).filter(level=self.level)
        former = spells.join(pids.filter(pl.col("status") != "active"), on="pid", how="semi")
        former = former.group_by("digest", "pid").agg(since=pl.col("from_run").min())
        columns = ["vertex", "anchor", "pid", "since"]
        held = pl.concat(
            [
                placed.drop_nulls("pid").select(columns),
                placed.drop("pid", "since").join(former, on="digest").select(columns),
            ]
        )
        at_stake = pl.concat([held["pid"], self.holders["pid"], self.departed["pid"]]).to_frame()
        priors = pids.join(at_stake, on="pid", how="semi").sort("born", "leader", "pid")
        self._priors = priors.with_columns(prior=pl.int_range(pl.len()), active=pl.col("status") == "active")
        shares = held.join(self._priors.select("pid", "prior"), on="pid").group_by(src="vertex", dst="prior")
        totals = shares.agg(anchors=pl.col("anchor").any(), members=pl.len(), since=pl.col("since").min())
        return self._priors.select(pl.col("prior").alias("vid"), "active", "anchored"), totals.cast(pl.Int64)

    def settle(self, matching: Matching, secret: bytes) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Stage the new state of every PID at stake, and the spells of tenure that end.

        Returns each group's PID, as (label, pid), and the changes, as (pid, change, other_pid).
        """
        run, priors = self.draft.manifest.run, self._priors
        groups = self._name_groups(matching, secret)
        heirs = matching.heirs.join(groups.select("label", into="pid"), on="label").drop("label")
        ended = priors.filter("active").drop("into").join(matching.partners, on="prior", how="anti")
        ended = ended.join(heirs, on="prior", how="left").with_columns(
            status=pl.when(pl.col("into").is_null()).then(pl.lit("retired")).otherwise(pl.lit("merged"))
        )
        living = groups.with_columns(
            pl.col("born").fill_null(run), level=pl.lit(self.level), status=pl.lit("active"), into=None, leader="label"
        )
        updates = pl.concat(
            [ended.select(*schema.PIDS.columns), living.select(*schema.PIDS.columns)], how="vertical_relaxed"
        )
        others = self.draft.table(schema.PIDS).join(updates, on="pid", how="anti")
        self.draft.put(schema.PIDS, pl.concat([others, updates], how="vertical_relaxed"))

        now = self.holders.join(groups.select("label", new_pid="pid"), on="label", how="left")
        moved = now.filter(pl.col("pid").ne_missing(pl.col("new_pid")))
        spells = pl.concat([moved.select(self.departed.columns), self.departed]).drop_nulls("pid")
        self.draft.append(
            schema.TENURE, spells.with_columns(level=pl.lit(self.level), from_run="since", to_run=run - 1)
        )

        # A group that brings anchors of its own is a newcomer, even if it takes over someone's cookie.
        origins = matching.origins.join(priors.select("prior", origin="pid"), on="prior").drop("prior")
        begun = groups.filter(pl.col("active").ne_missing(True)).join(origins, on="label", how="left")
        split = (
            pl.col("active").is_null()
            & pl.col("origin").is_not_null()
            & (pl.col("shares_anchor") | ~pl.col("anchored"))
        )
        change = pl.when(pl.col("active").is_not_null()).then(pl.lit("restored")).when(split).then(pl.lit("split"))
        changes = [
            begun.select("pid", change=change.otherwise(pl.lit("new")), other_pid=pl.when(split).then("origin")),
            ended.select("pid", change="status", other_pid="into"),
        ]
        return groups.select("label", "pid"), pl.concat(changes)

    def _name_groups(self, matching: Matching, secret: bytes) -> pl.DataFrame:
        """(label, anchored, pid, born, active): the last two are the partner's, and null for a minted PID."""
        anchored = pl.col("anchor").any() if self.level == "entity" else pl.lit(True)  # a household's are its people
        groups = self.holders.drop_nulls("label").group_by("label").agg(anchored=anchored)
        partners = matching.partners.join(self._priors.select("prior", "pid", "born", "active"), on="prior").drop(
            "prior"
        )
        leaders = self.holders.select(label="vid", key=KEY)
        unmatched = groups.join(partners, on="label", how="anti").join(leaders, on="label")
        minted = unmatched.with_columns(
            mint(secret, self.level, self.draft.manifest.run, unmatched["key"]).alias("pid")
        )
        return pl.concat([groups.join(partners, on="label"), minted.drop("key")], how="diagonal")
