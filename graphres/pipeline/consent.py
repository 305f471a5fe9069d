"""Keeps every opt-out for good, whatever becomes of the member that gave it.

While a member is in the graph, its row has its opt-out. When it leaves, the opt-out goes to the `opt_outs` table under
a keyed hash, for the day that it returns; and the rest of its entity inherits it.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.config.sources import Consent
from graphres.core.frames import among
from graphres.ledger import Draft, Inbox, Ledger
from graphres.ledger.opt_outs import OPT_OUTS, OptOuts
from graphres.model import schema
from graphres.model.graph import ANSWERS, IS_FIRM, LONG_AGO, UNDATED
from graphres.model.keys import MEMBER_KEY, digest_of
from graphres.pipeline.task import Task
from graphres.sources.answers import RecordAnswers, latest_answers, written_answers
from graphres.sources.consent import TICK, AnswerClock

_NO = pl.col("said_no")


@dataclass(frozen=True)
class ConsentState:
    """What a run needs, besides its sources' rows, to date their answers."""

    clock: AnswerClock
    former: dict[str, Consent]  # each source's settings in the last run
    opt_outs: OptOuts
    written: pl.DataFrame  # the answers in FastPath's records

    @classmethod
    def of(cls, config: Config, last: Ledger, inbox: Inbox, clock: AnswerClock) -> Self | None:
        """Return a run's state, or None if the project has never asked for consent."""
        if not config.consents and last.manifest.last_answer == LONG_AGO.isoformat():
            return None
        former = last.config().consents if last.manifest.run else {}
        written = written_answers(config, inbox.writes, clock)
        clock = clock.after([*written["said_yes"].drop_nulls(), *written["said_no"].drop_nulls()])
        return cls(clock, former, OptOuts.of(last), written)


def with_answers(
    task: Task, state: ConsentState, members: pl.DataFrame, sighted: pl.DataFrame, successors: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give a partition's members their ANSWERS. Also return OPT_OUTS for whoever has said no and is not among them.

    A record among the `successors` starts from the answers of the one that it replaces.
    """
    past = task.before.scan(schema.MEMBERS).select("digest", *ANSWERS).collect()
    past, successors = (_dated(rows, state.clock.earliest - TICK) for rows in (past, successors))
    keys = members.select("source", "id", "digest")
    arrivals = keys.join(past, on="digest", how="anti").select("digest")
    remembered = pl.concat(
        [state.opt_outs.find(arrivals["digest"]), successors.select("digest", "said_yes", "said_no")], how="diagonal"
    )
    remembered = remembered.join(arrivals, on="digest", how="semi").group_by("digest").agg(pl.all().max())
    known = keys.join(pl.concat([past, remembered], how="diagonal"), on="digest", how="left")

    said = latest_answers(
        pl.concat([_dated(sighted, state.clock.undated_no), state.written.filter(task.owns(MEMBER_KEY))])
    )
    known = known.join(said.rename({"said_yes": "wrote_yes", "said_no": "wrote_no"}), on=["source", "id"], how="left")
    asking = {name: one for name, one in task.config.of_kind(RecordsSource).items() if one.consent}
    standing_no = pl.when(pl.col("misread").ne_missing(True)).then(_NO)
    others = known.filter(~pl.col("source").is_in(list(asking)))
    answers = [others.with_columns(said_yes="wrote_yes", said_no=pl.max_horizontal(standing_no, "wrote_no"))]
    for name, source in asking.items():
        assert source.consent
        own, tables = known.filter(source=name).drop("misread"), (task.tables, task.before)
        records, previous = (one.scan(schema.records(name)) for one in tables)
        dating = RecordAnswers(source, source.consent, state.former.get(name), state.clock)
        answers.append(dating.dated(records, previous, task.tables.run, own).join(own.select("id", "digest"), on="id"))
    found = pl.concat(rows.select("digest", *ANSWERS) for rows in answers)
    members = members.drop(*ANSWERS).join(found, on="digest", how="left", maintain_order="left").select(members.columns)

    strays = said.drop_nulls("said_no").join(keys, on=["source", "id"], how="anti")
    strays = strays.select(_NO, digest=pl.Series(map(digest_of, strays.select("source", "id").rows()), dtype=pl.Binary))
    departed = past.drop_nulls("said_no").join(keys, on="digest", how="anti")
    absent = pl.concat([departed, strays], how="diagonal")
    return members, absent.select(*OPT_OUTS)


def _dated(rows: pl.DataFrame, date: datetime) -> pl.DataFrame:
    """Give the UNDATED opt-outs among these rows a date."""
    return rows.with_columns(said_no=pl.when(said_no=UNDATED).then(date).otherwise(_NO))


def with_inherited_opt_outs(
    members: pl.DataFrame, departed: pl.DataFrame, absent: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Pass on the opt-out of each member that has left its entity, by departing or by being pruned.

    `pid` is each member's entity as it was, and `leader` is null for one that is now in none. The heirs are
    the entity's records and strong identifiers or, if none remains, its weak ones.

    `absent` has the departed members' own OPT_OUTS. Also return those of the heirs that have departed too.
    """
    departed = departed.drop("said_no").join(absent.group_by("digest").agg(_NO.max()), on="digest", how="left")
    columns, is_placed = ["pid", "said_no"], pl.col("leader").is_not_null()
    left = pl.concat([departed.select(columns), members.select(*columns, "leader").filter(~is_placed).select(columns)])
    legacies = left.drop_nulls().group_by("pid").agg(inherited=_NO.max())
    if legacies.is_empty():
        return members, pl.DataFrame(schema=OPT_OUTS)

    def inheriting(rows: pl.DataFrame, is_heir: pl.Expr) -> pl.DataFrame:
        rows = rows.join(legacies, on="pid", how="left", maintain_order="left")
        return rows.with_columns(said_no=pl.max_horizontal(_NO, pl.when(is_heir).then("inherited"))).drop("inherited")

    has_firm_heir = among("pid", members.filter(is_placed, IS_FIRM, among("pid", legacies["pid"]))["pid"])
    departed_heirs = inheriting(departed, IS_FIRM).drop_nulls("said_no").select(*OPT_OUTS)
    return inheriting(members, is_placed & (IS_FIRM | ~has_firm_heir)), departed_heirs


def with_todays_opt_outs(last: Ledger, draft: Draft, members: pl.DataFrame) -> pl.DataFrame:
    """Give the members of an earlier run every opt-out since, and keep those of the members that it lacks."""
    last_answer, opt_outs = datetime.fromisoformat(last.manifest.last_answer), OptOuts.of(last)
    members, current = _dated(members, last_answer), _dated(last.table(schema.MEMBERS), last_answer)
    returning = members.join(current, on="digest", how="anti")["digest"]
    since = pl.concat([current.select(*OPT_OUTS, "pid"), opt_outs.find(returning)], how="diagonal")
    both = members.join(since, on="digest", how="left", suffix="_today", maintain_order="left").with_columns(
        said_no=pl.max_horizontal("said_no", "said_no_today"),
        delivered=pl.min_horizontal("delivered", "delivered_today"),
        pid="pid_today",
    )
    departed = current.join(members, on="digest", how="anti")
    absent = departed.drop_nulls("said_no").select(*OPT_OUTS)
    both, heirs = with_inherited_opt_outs(both, departed, absent)
    opt_outs.keep(draft, pl.concat([absent, heirs]))
    return members.with_columns(both.select(*ANSWERS))
