"""Infers which sources hold each entity only once. In those, a record's true match crowds its lookalikes out."""

import polars as pl

FEWEST_MATCHED = 15  # records of a source that match another source's, before anything is inferred
# Records with a plain duplicate in their own source, for each that matches in another.
MOST_OF_PEOPLE, MOST_OF_THINGS = 0.05, 0.15
FEW = 0.05  # of a source's records


def seeming_duplicate_free(matches: pl.DataFrame, sources: pl.Series, of_things: bool) -> set[str]:
    """Return the sources whose records often match those of others, and hardly ever each other.

    `matches` are (a, b) as row numbers in `sources`.
    """
    ends = pl.concat([matches, matches.select(a="b", b="a")])
    ends = ends.select("a", source=sources.gather(ends["a"]), other=sources.gather(ends["b"]))
    is_within = pl.col("source") == pl.col("other")
    counts = ends.group_by("source").agg(
        within=pl.col("a").filter(is_within).n_unique(), across=pl.col("a").filter(~is_within).n_unique()
    )
    across, within = pl.col("across"), pl.col("within")
    is_rare = within <= (MOST_OF_THINGS if of_things else MOST_OF_PEOPLE) * across
    if of_things:  # two catalogues may overlap little, and each list a few things twice
        is_rare |= within <= FEW * pl.col("count")
        is_rare |= (within / across == (within / across).min()) & (2 * within <= across)  # the one to link the rest to
    return set(counts.join(sources.value_counts(), on="source").filter(across >= FEWEST_MATCHED, is_rare)["source"])
