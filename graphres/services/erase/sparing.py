"""Tells which members of an entity to erase are, or may be, someone else."""

from collections.abc import Iterable
from functools import cached_property

import polars as pl

from graphres.core.errors import GraphresError
from graphres.core.frames import among
from graphres.core.progress import Progress
from graphres.engines import open_engine
from graphres.ledger import Inbox, Journal, Ledger
from graphres.ledger.decisions import Decision
from graphres.model import schema, tiers
from graphres.model.graph import ENDS, IS_ANCHOR, Graph
from graphres.model.journal import Key
from graphres.pipeline.decisions import with_decisions
from graphres.services.erase.subjects import Holders
from graphres.services.fastpath.rows import identifiers_in
from graphres.steps.evidence import evidence_among
from graphres.steps.job import Job
from graphres.steps.resolve import PRUNING, TRAITS, Grouping

Pair = tuple[Key, Key]


class Entities:
    """The entities to erase, with the evidence within them and stewards' decisions up to now.

    `members` are the last run's rows, `pid_of` also has FastPath's members, and `named` are those that the REFs name.
    """

    def __init__(
        self, ledger: Ledger, journal: Journal, members: pl.DataFrame, pid_of: dict[Key, str], named: Holders
    ) -> None:
        self._ledger, self._members, self._pid_of, self._named = ledger, members, pid_of, named
        self._keys = {vid: (source, value) for vid, source, value in members.select("vid", "source", "id").rows()}
        inbox = Inbox.of(ledger).with_todays_names(ledger.manifest.todays_names, ledger.config().types)
        self._decisions = inbox.decisions
        self._written = [pair for pid in named for pair in self._written_pairs(journal, pid)]

    def split_off(self) -> set[Key]:
        """Return the members that the next run would part from those named, for a decision that is waiting."""
        pids = {self._pid_of[one.member] for one in self._decisions if self._will_separate(one)}
        if not pids:
            return set()
        vids = pl.Series([vid for vid, key in self._keys.items() if self._pid_of[key] in pids], dtype=pl.Int64)
        vertices = self._members.filter(among("vid", vids)).select(*TRAITS, *PRUNING, live=True)
        with open_engine("embedded", self._ledger.path) as engine:
            grouping = Grouping(Job(engine), "entity", Progress(), vertices)
            grouping.form_groups(self._evidence.filter(among("src", vids)))
        together = self._pairs(grouping.vertices.select("vid", "label").drop_nulls())
        # A write ties a new member to the first placed one that it names, and so never joins two of those groups.
        placed = set(self._keys.values())
        written = [pair for pair in self._written if self._pid_of[pair[0]] in pids]
        for new, other in written:
            if new not in placed and other in placed:
                placed.add(new)
                together.append((new, other))
        groups = self._groups(together + [pair for pair in written if placed.isdisjoint(pair)], pids)
        return groups.keys() - self._with_named(groups)

    def tied_by_score_alone(self) -> set[Key]:
        """Return the records that no identifier, rule, decision or certain match ties to a named member."""
        sources = self._ledger.manifest.sources
        return {key for key in self._firm_groups.keys() - self._firmly_named if key[0] in sources}

    def tied_to(self, to_keep: dict[str, Key]) -> set[Key]:
        """Return the members to keep, by their REFs, with whatever more than a score ties to them."""
        for ref, key in to_keep.items():
            if key not in self._pid_of:
                raise GraphresError(
                    f"{ref} is to be kept, but is in none of the entities to erase. Nothing was erased."
                )
            if key in self._firmly_named:
                raise GraphresError(
                    f"{ref} cannot be kept: more than a score ties it to the person to erase. If it is someone else, "
                    "say so with `graphres curate split`, and erase again. Nothing was erased."
                )
        return {key for kept in to_keep.values() for key in self._firm_groups[kept]}

    @cached_property
    def _evidence(self) -> pl.DataFrame:
        """The edges within each entity, as the next run will rank them."""
        ledger, members = self._ledger, self._members
        inside = among("src", members["vid"]) & among("dst", members["vid"])
        tables = (schema.LINKS, schema.MATCHES, schema.RULES)
        links, matches, rules = (ledger.scan(table).filter(inside).collect() for table in tables)
        in_force = [one for one in self._decisions if one.other and not one.undone]
        rules = with_decisions(rules.filter(pl.col("decision").is_null()).drop("decision"), in_force, members)
        edges = evidence_among(
            Graph(members, links, matches, rules), members, members["vid"].clear(), ledger.config().cut
        )
        is_within = [self._pid_of[a] == self._pid_of[b] for a, b in self._pairs(edges.select(ENDS))]
        return edges.filter(pl.Series(is_within, dtype=pl.Boolean))

    @cached_property
    def _firm_groups(self) -> dict[Key, set[Key]]:
        """Each member's group, if scored matches did not count."""
        firm = self._evidence.filter(pl.col("tier") > 0, pl.col("tier") != tiers.SCORED)
        return self._groups([*self._pairs(firm.select(ENDS)), *self._written], self._named)

    @cached_property
    def _firmly_named(self) -> set[Key]:
        return self._with_named(self._firm_groups)

    def _will_separate(self, decision: Decision) -> bool:
        """Test for a split, or the undoing of a merge, that no run has seen and that is within one of the entities."""
        if decision.undone:
            separates, position = decision.action == "merge", decision.undone["number"]
        else:
            separates, position = decision.action == "split", decision.number
        is_inside = decision.other and self._pid_of.get(decision.member, "") == self._pid_of.get(decision.other)
        return bool(separates and is_inside and position > self._ledger.manifest.records_upto)

    def _written_pairs(self, journal: Journal, pid: str) -> list[Pair]:
        """Return both ways round each two of an entity's members that one of FastPath's writes has together."""
        config, pairs = self._ledger.config(), list[Pair]()
        for entry in journal.writes_about(pid, self._ledger.manifest.records_upto):
            body = entry.body
            columns = getattr(config.sources.get(body["source"]), "identifiers", {})
            held = [
                (body["source"], body["id"]),
                *(one.key for one in identifiers_in(config, columns, body["row"] or {})),
            ]
            keys = [key for key in held if self._pid_of.get(key) == pid]
            pairs += [(a, b) for a in keys for b in keys if a != b]
        return pairs

    def _pairs(self, vids: pl.DataFrame) -> list[Pair]:
        return [(self._keys[a], self._keys[b]) for a, b in vids.rows()]

    def _groups(self, pairs: list[Pair], pids: Iterable[str]) -> dict[Key, set[Key]]:
        """Return, for each member of these entities, the members that these pairs connect it with."""
        import networkx

        graph, pids = networkx.Graph(pairs), set(pids)
        graph.add_nodes_from(key for key, pid in self._pid_of.items() if pid in pids)
        return {key: group for group in networkx.connected_components(graph) for key in group}

    def _with_named(self, groups: dict[Key, set[Key]]) -> set[Key]:
        """Return the members of the groups that have a named member.

        Where an entity has none, as its PID was named, it is the group with the best claim to that PID: the one with
        most anchors, then most members, then the longest tenure.
        """
        rows = self._members.select("vid", IS_ANCHOR, "since").rows()
        traits = {self._keys[vid]: (is_anchor, since or 0) for vid, is_anchor, since in rows}

        def weakness(group: set[Key]) -> tuple[int, int, float, Key]:
            known = [traits[key] for key in group if key in traits]
            since = min((since for _, since in known), default=float("inf"))
            return -sum(is_anchor for is_anchor, _ in known), -len(group), since, min(group)

        by_pid: dict[str, dict[int, set[Key]]] = {}
        for key, group in groups.items():
            by_pid.setdefault(self._pid_of[key], {})[id(group)] = group
        chosen = set[Key]()
        for pid, own in by_pid.items():
            named = [group for group in own.values() if group & self._named.get(pid, set())]
            chosen.update(*(named or [min(own.values(), key=weakness)]))
        return chosen
