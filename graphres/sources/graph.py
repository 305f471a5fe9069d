"""Works out the members and edges that should exist, from what the sources say."""

from collections.abc import Iterable, Mapping
from itertools import combinations

import polars as pl

from graphres.config import Config, RecordsSource
from graphres.core.frames import marked, places_in
from graphres.model.graph import ANSWERS, ENDS, LINKS, MEMBERS, RULES, ordered_ends
from graphres.model.keys import digests, with_vids
from graphres.sources.rows import SPREAD, MemberRows

_SUPPORT = ["count", "first_seen", "last_seen"]  # what a row says of its links


def mentioned_members(config: Config, tables: list[MemberRows], known: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return (id, digest) for each record and each distinct identifier in these rows, by source or identifier type.

    Those among the `known` members come first, in their order, and are not hashed again.
    """
    found = {}
    for source, kind in traits_of(config).select("source", "kind").rows():
        mentions = [table.frame[name] for table in tables for name, of in table.sources.items() if of == source]
        ids = pl.concat([known["id"].clear(), *mentions]).drop_nulls().to_frame("id")
        ids = ids if kind == "record" else ids.unique()
        were = known.filter(source=source).select("id", "digest")
        places = places_in(were.select("id"), ids)
        new = ids.filter(places.is_null())
        still_there = were.filter(marked(were.height, places))
        found[source] = pl.concat([still_there, new.with_columns(digest=digests(source, new["id"]))])
    return found


def build_members(config: Config, mentioned: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Return the rows of members for each source's distinct (id, digest), with the settings that the steps need."""
    frames = [pl.DataFrame(schema=MEMBERS)]
    for traits in traits_of(config).iter_rows(named=True):
        constants = traits | {"vid": 0, "placeholder": False} | dict.fromkeys(ANSWERS)
        columns = (pl.lit(value, MEMBERS[name]).alias(name) for name, value in constants.items())
        frames.append(mentioned[traits["source"]].with_columns(columns).select(*MEMBERS))
    return with_vids(pl.concat(frames))


def build_links(config: Config, tables: list[MemberRows], members: pl.DataFrame) -> pl.DataFrame:
    """Return a link for each two members that share a row, but for two household identifiers.

    A link also has `src_source` and `dst_source`, which say all that another partition needs to know of its ends.
    """
    sources = pl.Enum(traits_of(config)["source"])
    seen = [pl.LazyFrame(schema={**LINKS, "src_source": sources, "dst_source": sources})]
    for table in tables:
        frame = table.frame
        for column, source in table.sources.items():
            frame = with_vid(frame, column, source, members)
        of = {column: pl.lit(source, sources) for column, source in table.sources.items()}
        if frame[SPREAD].count():
            seen.append(_links_in_spread_rows(frame.lazy().drop_nulls(SPREAD), of))
            frame = frame.filter(pl.col(SPREAD).is_null())
        pairs = list(combinations(table.sources, 2))
        for a, b in pairs:  # a value that fills two columns of one row was still seen once
            if table.sources[a] == table.sources[b]:
                frame = frame.with_columns(pl.when(pl.col(b).ne_missing(pl.col(a))).then(b))
        seen += [_links_between(frame.lazy().drop_nulls([a, b]), a, b, of[a], of[b]) for a, b in pairs]
    homes = list(config.household_types)
    is_between_homes = pl.col("src_source").is_in(homes) & pl.col("dst_source").is_in(homes)
    return summed_links(pl.concat(seen).filter(~is_between_homes)).collect(engine="streaming")


def _links_between(rows: pl.LazyFrame, a: str, b: str, a_source: pl.Expr, b_source: pl.Expr) -> pl.LazyFrame:
    """Return a link for each row, between the vids in two of its columns."""
    is_in_order = pl.col(a) < pl.col(b)
    return rows.select(
        *ordered_ends(a, b),
        *_SUPPORT,
        src_source=pl.when(is_in_order).then(a_source).otherwise(b_source),
        dst_source=pl.when(is_in_order).then(b_source).otherwise(a_source),
    )


def _links_in_spread_rows(rows: pl.LazyFrame, sources: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    """Return a link for each two distinct members whose rows share a number in SPREAD."""
    ends = pl.concat(rows.select(SPREAD, *_SUPPORT, vid=column, source=source) for column, source in sources.items())
    ends = ends.drop_nulls("vid").unique([SPREAD, "vid"])
    pairs = ends.join(ends.drop(_SUPPORT), on=SPREAD).filter(pl.col("vid") < pl.col("vid_right"))
    return _links_between(pairs, "vid", "vid_right", pl.col("source"), pl.col("source_right"))


def summed_links(seen: pl.LazyFrame) -> pl.LazyFrame:
    """Add up the links that join the same two members."""
    totals = pl.col("count").sum(), pl.col("first_seen").min(), pl.col("last_seen").max()
    return seen.group_by(ENDS).agg(*totals, pl.col("src_source", "dst_source").first())


def links_from(links: pl.LazyFrame, near: Iterable[str], far: Iterable[str]) -> pl.LazyFrame:
    """Return the links between members of two sets of sources, turned so that `src` is of one of the `near` ones."""
    turned = links.with_columns(src="dst", dst="src", src_source="dst_source", dst_source="src_source")
    is_wanted = pl.col("src_source").is_in(list(near)) & pl.col("dst_source").is_in(list(far))
    return pl.concat([links.filter(is_wanted), turned.filter(is_wanted)])


def located(entries: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """Return (src, dst, same, position) for the journal's latest entry on each pair whose members are both there."""
    if entries.is_empty():
        return pl.DataFrame(schema=RULES).rename({"decision": "position"})
    for side in ("a", "b"):
        ends = members.select("source", "id", pl.col("vid").alias(side))
        entries = entries.join(ends, left_on=[f"{side}_source", f"{side}_id"], right_on=["source", "id"])
    pairs = entries.sort("position").filter(pl.col("a") != pl.col("b"))
    return pairs.select(*ordered_ends("a", "b"), "same", "position").unique(ENDS, keep="last")


def with_vid(frame: pl.DataFrame, column: str, source: str, members: pl.DataFrame) -> pl.DataFrame:
    """Replace the IDs in `column` by the vids of those members of `source`, or by null where there is none."""
    vids = members.filter(source=source).select(pl.col("id").alias(column), "vid")
    return frame.join(vids, on=column, how="left").with_columns(pl.col("vid").alias(column)).drop("vid")


def strongest(pairs: pl.DataFrame) -> pl.DataFrame:
    """Keep one match for each pair of records, however many sources scored it: the highest score."""
    return pairs.group_by(ENDS).agg(pl.col("score").max())


def traits_of(config: Config) -> pl.DataFrame:
    """Return, for each source and identifier type, the columns that all its members share."""
    records = config.of_kind(RecordsSource)
    rows = [
        (name, "record", source.type, "entity", "record", config.max_records, int(source.duplicate_free), "most")
        for name, source in records.items()
    ]
    for name, settings in config.types.items():
        cap = settings.max_people if settings.level == "household" else settings.hub_above
        rows.append((name, "identifier", "", settings.level, settings.strength, cap, settings.limit, settings.shared))
    columns = ("source", "kind", "type", "level", "role", "cap", "limit", "shared")
    return pl.DataFrame(rows, schema={name: MEMBERS[name] for name in columns}, orient="row")
