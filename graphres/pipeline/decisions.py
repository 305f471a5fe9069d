"""What stewards and FastPath ask of a run: must-links and cannot-links, golden values, and claims to PIDs."""

import polars as pl

from graphres.core.frames import among, differing
from graphres.ledger import Draft, Ledger
from graphres.ledger.decisions import Decision, Merges
from graphres.ledger.inbox import Inbox, pairs_frame
from graphres.model import schema
from graphres.model.graph import ENDS, RULES
from graphres.model.keys import digest_of
from graphres.sources.graph import located
from graphres.steps.lineage import PINS, PROMISES, PidClaims

_AFTER_ALL_PINS = 2**40  # added to the rank of a claim that must give way to any pin


def with_decisions(rules: pl.DataFrame, decisions: list[Decision], members: pl.DataFrame) -> pl.DataFrame:
    """Lay stewards' merges and splits over the configuration's (src, dst, same) rules.

    A decision counts only while both its members are among these `members`.
    """
    rules = rules.with_columns(decision=pl.lit(None, pl.Int64))
    if not decisions:
        return rules
    members = members.filter(level="entity")
    pairs = pairs_frame((one.number, one.action == "merge", one.members[0], one.members[1]) for one in decisions)
    decided = located(pairs, members).rename({"position": "decision"})
    # A chain of stewards' merges overrides a rule that forbids.
    merges = Merges(decisions)
    keys = {vid: (source, member_id) for vid, source, member_id in members.select("vid", "source", "id").rows()}
    rivals = rules.filter(among("src", members["vid"]), among("dst", members["vid"]), same=False)
    overruled = rivals.filter(
        pl.Series([keys[a] in merges.around(keys[b]) for a, b in rivals.select(ENDS).rows()], dtype=pl.Boolean)
    )
    return pl.concat([rules.join(overruled, on=ENDS, how="anti"), decided.select(*RULES)]).unique(ENDS, keep="last")


def put_edits(draft: Draft, inbox: Inbox, members: pl.DataFrame) -> pl.Series:
    """Write the golden values that stewards have set. Return the vids of the members whose values changed."""
    rows = [(digest_of(one.member), one.field, one.value, one.number) for one in inbox.in_force("set")]
    columns = {"digest": pl.Binary, "field": pl.String, "value": pl.String, "decision": pl.Int64}
    edits = pl.DataFrame(rows, schema=columns, orient="row").join(members.select("digest", "vid"), on="digest")
    changed, gone = differing(edits.drop("digest"), draft.scan(schema.EDITS).collect(), schema.EDITS.key)
    draft.patch(schema.EDITS, changed, gone)
    return pl.concat([changed["vid"], gone["vid"]])


def pid_claims(last: Ledger, inbox: Inbox, successors: pl.DataFrame) -> PidClaims:
    """Return the PIDs that stewards have pinned, that FastPath has promised, and that successors inherit."""
    pins = [(digest_of(one.member), one.pid, one.number) for one in inbox.in_force("pin")]
    frames = [pl.DataFrame(pins, schema=PINS, orient="row")]
    for one in inbox.decisions:
        # Once, when a pin is undone, both PIDs go back to whoever held them before it.
        if one.action == "pin" and one.undone and one.undone["number"] > last.manifest.journal:
            spells = last.scan(schema.TENURE).filter(pl.col("pid").is_in([one.pid, one.former]))
            spells = spells.filter(pl.lit(one.run).is_between("from_run", "to_run"), one.pid != one.former)
            rank = pl.lit(one.undone["number"] + _AFTER_ALL_PINS, pl.Int64)
            frames.append(spells.select("digest", "pid", rank=rank).collect())
    promises = [
        (digest_of(key), entry.body["pid"], entry.body["founded"])
        for entry in inbox.writes
        for key in entry.body["claims"]
    ]
    promised = pl.DataFrame(promises, schema=PROMISES, orient="row")
    return PidClaims(pl.concat(frames), pl.concat([promised, _inherited(successors, "pid")]))


def household_claims(successors: pl.DataFrame) -> PidClaims:
    """Return the households' PIDs that successors inherit."""
    return PidClaims(promises=_inherited(successors, "household_pid"))


def _inherited(successors: pl.DataFrame, column: str) -> pl.DataFrame:
    return successors.select("digest", pid=column, founded=False).drop_nulls()


def members_with_unmet_claims(claims: PidClaims, past: pl.LazyFrame) -> pl.Series:
    """Return the vids of the members whose pinned or promised PID is not the one they hold, and of its holders."""
    wanted = pl.concat([claims.pins.select("digest", "pid"), claims.promises.select("digest", "pid")])
    is_involved = among("digest", wanted["digest"]) | among("pid", wanted["pid"]) if wanted.height else pl.lit(False)
    involved = past.select("vid", "digest", "pid").filter(is_involved).collect()
    unmet = wanted.join(involved, on=["digest", "pid"], how="anti")
    return involved.filter(among("digest", unmet["digest"]) | among("pid", unmet["pid"]))["vid"]
