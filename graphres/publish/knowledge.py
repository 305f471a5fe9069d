"""Exporters of entities with their references: RDF, and nested JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from graphres.core import files, plugins
from graphres.core.errors import GraphresError
from graphres.core.frames import among
from graphres.ledger import Ledger
from graphres.model import schema
from graphres.normalise.cells import listed
from graphres.publish import views
from graphres.publish.blend import UNION
from graphres.publish.entities import entity_name

MAX_LINE_BYTES = 16 << 20

_RDF, _RDFS = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://www.w3.org/2000/01/rdf-schema#"
_OWL = "http://www.w3.org/2002/07/owl#"


@dataclass(frozen=True)
class Knowledge:
    """What an exporter is given, besides the path to write."""

    entities: pl.DataFrame  # as in `export entities`, except that a field blended by union is a list
    names: pl.Series  # each entity's display name, or null if no field gives one
    references: pl.DataFrame  # (pid, relation, other_pid), between those entities
    redirects: pl.DataFrame  # (pid, into), to those entities
    hops: int  # how deep nested JSON follows references
    base: str  # how each IRI starts


def knowledge(ledger: Ledger, *, consented: bool, hops: int, base: str) -> Knowledge:
    """Gather the last run's entities, their references and the redirects to them, for an exporter."""
    entities = views.table(ledger, "entities", consented=consented).collect()
    columns = views.field_columns(ledger)
    unions = [name for field, name in columns.items() if ledger.config().field(field).blend == UNION]
    lists = (
        pl.Series(name, [text and (listed(text) or [text]) for text in entities[name]], pl.List(pl.String))
        for name in unions
    )
    stored = ledger.scan(schema.ENTITIES)
    names = stored.select("pid", name=entity_name(stored.collect_schema().names())).collect()
    names = entities.select("pid").join(names, on="pid", maintain_order="left")
    references = views.references(ledger).filter(among("pid", entities["pid"]), among("other_pid", entities["pid"]))
    redirects = ledger.scan(schema.PIDS).filter(status="merged", level="entity").select("pid", "into").collect()
    while redirects.select(among("into", redirects["pid"]).any()).item():  # follow each chain to its end
        redirects = redirects.with_columns(pl.col("into").replace(redirects["pid"], redirects["into"]))
    redirects = redirects.filter(among("into", entities["pid"])).sort("pid")
    base = base if base.endswith(("/", "#", ":")) else f"{base}/"
    return Knowledge(entities.with_columns(lists), names["name"], references.collect(), redirects, hops, base)


def export(knowledge: Knowledge, exporter: str, path: Path) -> None:
    """Write a file with the named exporter, built-in or plugin. The file appears whole or not at all."""
    with files.replacing(path) as draft:
        plugins.find("exporter", exporter, _EXPORTERS, _check_written)(knowledge, draft)


def _check_written(_: object, knowledge: Knowledge, path: Path) -> None:
    if not path.exists():
        raise ValueError("it wrote nothing to the path that it was given")


def write_rdf(knowledge: Knowledge, path: Path, syntax: str) -> None:
    """Write the entities, references and redirects as RDF. `syntax` is "nt" or "ttl"."""
    import pyoxigraph as rdf

    def node(kind: str, name: str) -> rdf.NamedNode:
        return rdf.NamedNode(f"{knowledge.base}{kind}/{quote(name, safe='')}")

    def triples() -> Iterator[rdf.Triple]:
        predicates = {name: node("field", name) for name in knowledge.entities.columns}
        for row, name in zip(knowledge.entities.iter_rows(named=True), knowledge.names, strict=True):
            subject = node("entity", row.pop("pid"))
            yield rdf.Triple(subject, rdf.NamedNode(f"{_RDF}type"), node("type", row.pop("type")))
            if name:
                yield rdf.Triple(subject, rdf.NamedNode(f"{_RDFS}label"), rdf.Literal(name))
            if home := row.pop("household_pid"):
                yield rdf.Triple(subject, rdf.NamedNode(f"{knowledge.base}livesIn"), node("household", home))
            for field, value in row.items():
                values = value if isinstance(value, list) else [value]
                yield from (rdf.Triple(subject, predicates[field], rdf.Literal(v)) for v in values if v is not None)
        for pid, relation, other in knowledge.references.iter_rows():
            yield rdf.Triple(node("entity", pid), node("relation", relation), node("entity", other))
        for pid, into in knowledge.redirects.iter_rows():
            yield rdf.Triple(node("entity", pid), rdf.NamedNode(f"{_OWL}sameAs"), node("entity", into))

    try:
        prefixes = {kind: node(kind, "").value for kind in ("entity", "household", "type", "field", "relation")}
    except ValueError:
        raise GraphresError(
            f'--base "{knowledge.base}" is not the start of an IRI, such as https://example.org/kb/.'
        ) from None
    prefixes |= {"rdfs": _RDFS, "owl": _OWL}
    with path.open("wb") as file:
        rdf.serialize(triples(), file, rdf.RdfFormat.from_extension(syntax), prefixes=prefixes)


def write_nested(knowledge: Knowledge, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(nested_lines(knowledge))


def nested_lines(knowledge: Knowledge) -> Iterator[str]:
    """Return JSON Lines, one entity a line, with a list of the entities that it refers to under each relation.

    Those within `hops` references are nested whole, and those beyond have only their `pid`.
    """
    rows = {row["pid"]: row for row in knowledge.entities.iter_rows(named=True)}
    links: dict[str, dict[str, list[str]]] = {}
    for pid, relation, other in knowledge.references.iter_rows():
        key = f"relation_{relation}" if relation in knowledge.entities.columns else relation
        links.setdefault(pid, {}).setdefault(key, []).append(other)
    # Nesting can grow exponentially, so estimate each line's size before writing any.
    sizes = own = {pid: len(str(row)) for pid, row in rows.items()}
    for _ in range(knowledge.hops):
        sizes = {
            pid: own[pid] + sum(sizes[one] for each in links.get(pid, {}).values() for one in each) for pid in rows
        }
    if (largest := max(sizes, key=sizes.__getitem__, default=None)) and sizes[largest] > MAX_LINE_BYTES:
        raise GraphresError(
            f"With {knowledge.hops} hops, {largest} would take over {MAX_LINE_BYTES >> 20} MB. Use fewer --hops."
        )

    def nested(pid: str, hops: int) -> dict[str, Any]:
        if hops < 0:
            return {"pid": pid}
        return rows[pid] | {key: [nested(one, hops - 1) for one in each] for key, each in links.get(pid, {}).items()}

    return (json.dumps(nested(pid, knowledge.hops), ensure_ascii=False) + "\n" for pid in rows)


_EXPORTERS: dict[str, plugins.Function] = {
    "nt": lambda knowledge, path: write_rdf(knowledge, path, "nt"),
    "ttl": lambda knowledge, path: write_rdf(knowledge, path, "ttl"),
    "nested": write_nested,
}
