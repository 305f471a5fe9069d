"""link: turns the sources' rows into members, and into the links, given scores and references between them."""

from typing import NamedTuple

import polars as pl

from graphres.config import MatchesSource, RecordsSource
from graphres.core.frames import among
from graphres.executors import Dataset
from graphres.ledger import Inbox
from graphres.ledger.inbox import named_digests
from graphres.ledger.opt_outs import OPT_OUTS
from graphres.model import schema
from graphres.model.graph import MATCHES
from graphres.model.keys import MEMBER_KEY, NATURAL_VID, displaced
from graphres.model.schema import stored_column
from graphres.pipeline.consent import ConsentState, with_answers
from graphres.pipeline.rejected import send_rejected
from graphres.pipeline.task import Run, Task
from graphres.sources.graph import build_links, build_members, mentioned_members, strongest, summed_links
from graphres.sources.pairs import pairs_of_members
from graphres.sources.references import build_references, possible_ids
from graphres.sources.rows import MemberRows, Remarks


class Mentions(NamedTuple):
    """The members that the sources' rows name."""

    members: dict[str, Dataset]  # (id, digest) for each source and identifier type, in those members' partitions
    answers: Dataset  # on consent, likewise
    requests: Dataset  # for the records in other partitions that pairs and references name
    # These stay where they were read:
    rows: dict[int, Dataset]  # the rows that link members, for each source of such rows
    sources: dict[int, dict[str, str]] | None  # whose members each column of those rows holds
    linked: Dataset  # (source, id, digest) for the members in them
    gone_pairs: dict[str, Dataset]  # that each changed snapshot of pairs lacks
    rejected: Dataset


class Members(NamedTuple):
    """This run's members, and the edges that the sources give them."""

    rows: Dataset  # by vid
    links: Dataset  # by src, with the source of each end
    given: Dataset  # by src: the pairs that were scored elsewhere
    counts: dict[str, int]  # of the members of each source and identifier type
    named: pl.DataFrame  # the members that stewards' decisions and labels name
    vids_moved: bool  # whether a collision has given any member another vid than it had
    lost_pairs: dict[str, int]  # that each changed snapshot of pairs lacks, although both records exist
    opt_outs: pl.DataFrame  # OPT_OUTS, of those who are not among the members
    rejected: Dataset


def link_members(
    run: Run, mentions: Mentions, inbox: Inbox, consent: ConsentState | None, successors: pl.DataFrame
) -> Members:
    """Give each member its vid and its answer on consent, and join them up."""
    wanted = named_digests(inbox.decisions, inbox.labels)
    rows, remote_records, counts, named, (moved, were_moved), opt_outs = run.each(
        _settle_members, mentions, wanted, consent, successors if consent else successors.clear()
    )
    links, given, losses, rejected = run.each(_send_edges, mentions, rows, remote_records, moved)
    links, given = run.each(_combine_edges, links, given)
    return Members(
        rows, links, given, counts, named, moved != were_moved, losses, opt_outs, mentions.rejected + rejected
    )


def send_mentions(
    task: Task, tables: list[MemberRows], answers: pl.DataFrame, gone_pairs: dict[str, pl.DataFrame], remarks: Remarks
) -> Mentions:
    """Tell each member's partition that these rows name it. This ends the stage that reads the rows."""
    known = task.before.scan(schema.MEMBERS).select("source", "id", "digest").collect()
    found = mentioned_members(task.config, tables, known)
    linking = dict(enumerate(table for table in tables if table.sources.keys() != {"id"}))
    linked = [pl.LazyFrame(schema={"id": pl.String, "digest": pl.Binary, "source": pl.String})]
    for name in {source for table in linking.values() for source in table.sources.values()}:
        linked.append(found[name].lazy().with_columns(source=pl.lit(name)))
    return Mentions(
        members={name: task.send(rows, NATURAL_VID) for name, rows in found.items()},
        answers=task.send(answers, MEMBER_KEY),
        requests=task.request(_records_named(task, gone_pairs), MEMBER_KEY),
        rows={number: task.keep(table.frame) for number, table in linking.items()},
        sources={number: table.sources for number, table in linking.items()} if task.number == 0 else None,
        linked=task.keep(pl.concat(linked)),
        gone_pairs={name: task.keep(rows) for name, rows in gone_pairs.items()},
        rejected=send_rejected(task, remarks, precedence=0),
    )


def _records_named(task: Task, gone_pairs: dict[str, pl.DataFrame]) -> pl.LazyFrame:
    """Return (source, id) for every record that this partition's pairs and references may name."""
    named = [pl.LazyFrame(schema={"source": pl.String, "id": pl.String})]
    for name, records in task.config.of_kind(RecordsSource).items():
        for column, target in records.references.items():
            ids = stored_column(column).map_batches(possible_ids, pl.String)
            named.append(task.tables.scan(schema.records(name)).select(source=pl.lit(target), id=ids))
    for name, matches in task.config.of_kind(MatchesSource).items():
        for rows in (task.tables.scan(schema.pairs(name)), *([gone_pairs[name].lazy()] if name in gone_pairs else [])):
            named += [rows.select(source=pl.lit(source), id=side) for side, source in matches.sides.items()]
    return pl.concat(named)


def _settle_members(
    task: Task, mentions: Mentions, wanted: pl.Series, consent: ConsentState | None, successors: pl.DataFrame
) -> tuple[Dataset, Dataset, dict[str, int], pl.DataFrame, tuple[dict[bytes, int], dict[bytes, int]], pl.DataFrame]:
    """Make this partition's members.

    Also return the records that others asked for, the counts, the `wanted` members, the vids that collisions
    displace now and displaced in the last run, and the opt-outs of those who are not members.
    """
    mentioned = {
        name: task.read(rows, lambda ids: ids.unique("digest", maintain_order=True))
        for name, rows in mentions.members.items()
    }
    members = build_members(task.config, mentioned)
    past = task.before.scan(schema.MEMBERS).select("vid", "digest").collect()
    opt_outs = pl.DataFrame(schema=OPT_OUTS)
    if consent:
        members, opt_outs = with_answers(task, consent, members, task.read(mentions.answers), successors)
    return (
        task.keep(members),
        task.answer(mentions.requests, members.select("source", "id", "vid")),
        {name: rows.height for name, rows in mentioned.items()},
        members.filter(among("digest", wanted) if len(wanted) else False),
        (displaced(members), displaced(past)),
        opt_outs,
    )


def _send_edges(
    task: Task, mentions: Mentions, members: Dataset, remote_records: Dataset, moved: dict[bytes, int]
) -> tuple[Dataset, Dataset, dict[str, int], Dataset]:
    """Send this partition's links and given pairs to their `src`, and write its references."""
    config, remarks, losses = task.config, Remarks(), {}
    vid = pl.col("digest").replace_strict(moved, default=NATURAL_VID, return_dtype=pl.Int64) if moved else NATURAL_VID
    tables = [MemberRows(task.read(mentions.rows[at]), sources) for at, sources in (mentions.sources or {}).items()]
    links = build_links(config, tables, task.read(mentions.linked).with_columns(vid=vid))

    own = task.scan(members).filter(kind="record").select("source", "id", "vid")
    own = own if config.relations or config.of_kind(MatchesSource) else own.clear()  # nothing else names records
    records = pl.concat([own.collect(), task.read(remote_records)], how="diagonal")
    given = [pl.DataFrame(schema=MATCHES)]
    for name, source in config.of_kind(MatchesSource).items():
        pairs = task.tables.scan(schema.pairs(name)).collect()
        given.append(pairs_of_members(name, source, pairs, records, remarks))
        if name in mentions.gone_pairs:  # only those count whose records still exist
            gone = pairs_of_members(name, source, task.read(mentions.gone_pairs[name]), records, Remarks())
            losses[name] = gone.height
    rows = {name: task.tables.scan(schema.records(name)) for name in config.of_kind(RecordsSource)}
    task.tables.put(schema.REFERENCES, build_references(config, rows, records, remarks))
    rejected = send_rejected(task, remarks, precedence=1)
    return task.send(links, "src"), task.send(pl.concat(given), "src"), losses, rejected


def _combine_edges(task: Task, links: Dataset, given: Dataset) -> tuple[Dataset, Dataset]:
    """Make one link, and one given score, for each pair of members."""
    return task.keep(task.read(links, summed_links)), task.keep(strongest(task.read(given)))
