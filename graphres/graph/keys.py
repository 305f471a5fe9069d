"""Stable numbers for members.

A member's digest is 128 bits of BLAKE2b over `source:id`: its identity, for good. Its vid is the first 63 bits,
which the graph uses as its key and to break ties. Two digests can share those, so a vid is moved up to the
next free number where they do.
"""

from hashlib import blake2b

import polars as pl

KEY = pl.concat_str("source", "id", separator=":")
_HEAD = (pl.col("digest").bin.slice(0, 8).bin.reinterpret(dtype=pl.UInt64, endianness="big") // 2).cast(pl.Int64)


def digest_of(key: bytes) -> bytes:
    return blake2b(key, digest_size=16).digest()


def with_digests(members: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Add `digest` to (source, id) rows, hashing only those that are not among the `known`."""
    members = members.join(known.select("source", "id", "digest"), on=["source", "id"], how="left")
    new = members.filter(pl.col("digest").is_null())
    keys = new.select(KEY.cast(pl.Binary)).to_series()
    digests = pl.Series("digest", [digest_of(key) for key in keys], pl.Binary)
    return pl.concat([members.filter(pl.col("digest").is_not_null()), new.with_columns(digests)])


def with_vids(members: pl.DataFrame) -> pl.DataFrame:
    """Add distinct vids, which depend only on the set of digests, and sort by them."""
    members = members.with_columns(vid=_HEAD).sort("vid")
    if (members["vid"].diff() == 0).any():
        place = pl.int_range(pl.len())
        members = members.sort("digest").with_columns(vid=(pl.col("vid") - place).cum_max() + place)
    return members


def displaced(members: pl.DataFrame) -> dict[bytes, int]:
    """The vids that were moved. While these stay the same, a vid means the same member from run to run."""
    return dict(members.select("digest", "vid").filter(pl.col("vid") != _HEAD).iter_rows())
