"""The `export` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphres.commands.options import OUTPUT_FILE, config_option, json_option, open_config
from graphres.core.errors import GraphresError

if TYPE_CHECKING:
    from graphres.ledger import Ledger
    from graphres.publish.knowledge import Knowledge

TABLES = ("members", "entities", "changes", "references", "provenance", "pruned", "refused", "rejected", "graph")


@click.command()
@click.argument("table", type=click.Choice(TABLES))
@click.argument("ref", required=False)
@config_option
@click.option(
    "-o",
    "--output",
    type=OUTPUT_FILE,
    help="A .csv, .tsv, .parquet, .jsonl or .json file; for entities also .nt or .ttl.",
)
@click.option(
    "--since", type=click.IntRange(0, 2**31), metavar="RUN", help="For changes: those of every run after this one."
)
@click.option("--consented", is_flag=True, help="For members or entities: only those whose consent is yes.")
@click.option("--hops", type=click.IntRange(0, 5), help="For entities: JSON Lines, with references nested this deep.")
@click.option("--base", metavar="IRI", default="urn:graphres:", show_default=True, help="For RDF: how each IRI starts.")
@json_option
def export(
    table: str,
    ref: str | None,
    config_file: Path,
    output: Path | None,
    since: int | None,
    consented: bool,
    hops: int | None,
    base: str,
    as_json: bool,
) -> None:
    """Write a table of the last run, as CSV on standard output or to a file; or an entity's graph, as GraphML.

    Example: graphres export changes --since 3 -o changes.parquet
    """
    if since is not None and table != "changes":
        raise click.UsageError("--since goes with `export changes`.")
    if (table == "graph") != bool(ref):
        raise click.UsageError("`export graph` takes a REF, and the tables take none.")
    if hops is not None and (table != "entities" or (output and output.suffix.lower() not in (".jsonl", ".ndjson"))):
        raise click.UsageError("--hops goes with `export entities`, to a .jsonl file or standard output.")
    if consented and table not in ("members", "entities"):
        raise click.UsageError("--consented goes with `export members` or `export entities`.")
    from graphres.ledger import Ledger
    from graphres.publish import views
    from graphres.publish.export import as_csv, write_table

    config = open_config(config_file)
    if output and config.owns(output):
        raise GraphresError(f"{output} is a source of this project, or in its store. Name another file with -o.")
    ledger = Ledger.published(config.locate(config.store))
    extension = output.suffix.lower().lstrip(".") if output else ""
    exporters = {"nt": "nt", "ttl": "ttl"} | {key.lower().lstrip("."): name for key, name in config.exporters.items()}
    if table == "entities" and (exporter := "nested" if hops is not None else exporters.get(extension)):
        from graphres.publish.knowledge import knowledge

        return _export_knowledge(knowledge(ledger, consented=consented, hops=hops or 0, base=base), exporter, output)
    if ref:
        return _export_graph(ledger, ref, output)
    rows = views.changes(ledger, since) if table == "changes" else views.table(ledger, table, consented=consented)
    frame = rows.collect()
    if output:
        write_table(frame, output)
        click.echo(f"Wrote {frame.height:,} rows to {output}.", err=True)
    else:
        click.echo((frame.write_json() + "\n" if as_json else as_csv(frame)).encode(), nl=False)
    return None


def _export_knowledge(knowledge: "Knowledge", exporter: str, output: Path | None) -> None:
    """Run an exporter of entities to a file, or else print them nested."""
    from graphres.publish.knowledge import export, nested_lines

    if output:
        export(knowledge, exporter, output)
        click.echo(f"Wrote {knowledge.entities.height:,} entities to {output}.", err=True)
    else:
        click.echo("".join(nested_lines(knowledge)).encode(), nl=False)


def _export_graph(ledger: "Ledger", ref: str, output: Path | None) -> None:
    """Write the graph around a REF as GraphML, to a file or else to standard output."""
    from graphres.core import files
    from graphres.services.browse.neighbourhood import as_graphml, neighbourhood

    text = as_graphml(neighbourhood(ledger, ref))
    if output and output.suffix.lower() != ".graphml":
        raise GraphresError(f"A graph is written as GraphML. End the name {output} in .graphml.")
    if output:
        files.write_text(output, text)
    else:
        click.echo(text, nl=False)
