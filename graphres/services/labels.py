"""Labels: answers to "are these two records the same?", kept in the journal and exchanged as files."""

import polars as pl

from graphres.config import Config
from graphres.core.errors import GraphresError
from graphres.core.frames import among
from graphres.ledger import Journal, Ledger, inbox
from graphres.matching.candidates import Scorer
from graphres.model import schema
from graphres.model.graph import ENDS, REF, ordered_ends
from graphres.sources.delimited import LINE
from graphres.sources.graph import located
from graphres.sources.table import FileTable

ANSWERS = {
    **dict.fromkeys(("y", "yes", "1", "true", "match", "same"), True),
    **dict.fromkeys(("n", "no", "0", "false", "non-match", "different"), False),
    **dict.fromkeys(("u", "unsure", "?"), None),
}
COLUMNS = ("left", "right", "label")


def stored_labels(ledger: Ledger, vids: pl.Series) -> pl.DataFrame:
    """Return (src, dst, same) for the latest answer on each pair of these records. `same` is null for unsure."""
    members = ledger.table(schema.MEMBERS).filter(among("vid", vids))
    with Journal(ledger.path) as journal:
        return located(inbox.read_labels(journal, ledger.manifest), members).drop("position")


def store_labels(ledger: Ledger, labels: pl.DataFrame) -> None:
    """Add (src, dst, same) labels to the journal, in one transaction."""
    keys = ledger.table(schema.MEMBERS).select("vid", "source", "id")
    named = labels.join(keys, left_on="src", right_on="vid").join(keys, left_on="dst", right_on="vid")
    rows = named.select("source", "id", "source_right", "id_right", "same").iter_rows()
    with Journal(ledger.path) as journal, journal.transaction():
        for left_source, left_id, right_source, right_id, same in rows:
            inbox.add_label(journal, (left_source, left_id), (right_source, right_id), same)


def read_labels(table: FileTable, ledger: Ledger) -> pl.DataFrame:
    """Return a file's answered rows as (src, dst, same). Each side is a REF, or a bare ID that only one source has."""
    left, right, label = (table.column(name, "a file of labels, which has left, right and label") for name in COLUMNS)
    rows = table.frame.select(LINE, left=left, right=right, label=pl.col(label).str.to_lowercase()).drop_nulls("label")
    wrong = rows.filter(~pl.col("label").is_in(list(ANSWERS)))
    if not wrong.is_empty():
        raise GraphresError(
            f'{table.at(wrong[LINE][0])}: "{wrong["label"][0][:40]}" is not a label. Write yes, no or unsure.'
        )
    records = ledger.table(schema.MEMBERS).filter(kind="record")
    bare = records.filter(pl.col("id").is_unique()).select("vid", ref="id")
    refs = pl.concat([records.select("vid", REF), bare]).unique("ref", keep="first")
    for side in ("left", "right"):
        vids = refs.rename({"vid": f"{side}_vid"})
        rows = rows.join(vids, left_on=side, right_on="ref", how="left", maintain_order="left")
        unknown = rows.filter(pl.col(f"{side}_vid").is_null())
        if not unknown.is_empty():
            raise GraphresError(
                f'{table.at(unknown[LINE][0])}: "{unknown[side][0] or ""}" is not a record of the last run. '
                "Write it as source:id, or remove the row."
            )
    same = pl.col("label").replace_strict(ANSWERS, return_dtype=pl.Boolean)
    labels = rows.select(*ordered_ends("left_vid", "right_vid"), same=same)
    return labels.filter(pl.col("src") != pl.col("dst")).unique(ENDS, keep="last", maintain_order=True)


def side_by_side(ledger: Ledger, pairs: pl.DataFrame) -> pl.DataFrame:
    """Return the pairs for people to read: `left` and `right` REFs, then each `left FIELD` and `right FIELD`."""
    vids = pl.concat([pairs["src"], pairs["dst"]]).implode()
    members = ledger.table(schema.MEMBERS).filter(pl.col("vid").is_in(vids), kind="record")
    # Each column is named by what will follow "left" or "right". For the REF that is nothing, and "\0" stands in.
    frames = [pl.DataFrame(schema={"vid": pl.Int64, "\0": pl.String})]
    for name, state in ledger.manifest.sources.items():
        if state.kind == "records":
            rows = members.filter(source=name).select("vid", "id").join(ledger.table(schema.records(name)), on="id")
            values = {
                f" {field}": pl.coalesce(f":{c}" for c, f in state.fields.items() if f == field)
                for field in state.fields.values()
            }
            frames.append(rows.select("vid", (f"{name}:" + pl.col("id")).alias("\0"), **values))
    records = pl.concat(frames, how="diagonal")
    sides = {
        side: pairs.select(vid=end).join(records, on="vid", maintain_order="left")
        for side, end in (("left", "src"), ("right", "dst"))
    }
    return pl.DataFrame({side + name.strip("\0"): sides[side][name] for name in records.columns[1:] for side in sides})


def scorers(config: Config, ledger: Ledger) -> dict[str, Scorer]:
    """Return a Scorer for each entity type, over the last run's records and with the store's model."""
    return {
        name: Scorer(model, ledger.table(schema.features(name)).sort("vid"), config.duplicate_free)
        for name, model in ledger.model().types.items()
    }


def scorer_for_type(config: Config, ledger: Ledger, type_name: str | None) -> tuple[str, Scorer]:
    """Return one entity type's name and Scorer. `type_name` may be None if the project has only one type."""
    found = scorers(config, ledger)
    if not found:
        raise GraphresError(
            "No source of the last run has fields to match on, so there is nothing to learn. Remove `fields = {}`."
        )
    if type_name is None and len(found) == 1:
        [type_name] = found
    if type_name not in found:
        raise GraphresError(f"Name one entity type with --type: {', '.join(found)}.")
    return type_name, found[type_name]
