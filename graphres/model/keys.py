"""The stable numbers of members, and the keys that spread rows over partitions.

A member's digest is 128 bits of BLAKE2b over `source:id`. It identifies the member for good. Its vid (vertex ID) is
the first 63 bits, which the graph uses as its key and to break ties. Two digests can share those bits, and then one
vid is moved up to the next free number.

A partition key is any integer whose lowest 48 bits are evenly spread, such as a vid. The keys here are the same in
every version of every library, so the store can be laid out by them.
"""

from collections.abc import Sequence
from hashlib import blake2b
from zlib import crc32

import polars as pl

from graphres.core.frames import all_distinct

KEY_RANGE = 2**48  # higher bits do not count, as the smaller end of an edge is biased in them

# The vid that a `digest` gives, unless it collides.
NATURAL_VID = (pl.col("digest").bin.slice(0, 8).bin.reinterpret(dtype=pl.UInt64, endianness="big") // 2).cast(pl.Int64)


def digest_of(key: Sequence[str]) -> bytes:
    """Return the digest of one member, given its source and ID."""
    return blake2b(":".join(key).encode(), digest_size=16).digest()


def erasure_mark(key: bytes, digest: bytes) -> bytes:
    """Return the keyed hash by which a store knows an erased member."""
    return blake2b(digest, key=key, digest_size=16, person=b"erased").digest()


def digests(source: str, ids: pl.Series) -> pl.Series:
    """Return the digest of each of these members of one source."""
    return _digests_of_refs(f"{source}:" + ids)


def with_vids(members: pl.DataFrame) -> pl.DataFrame:
    """Add a distinct `vid` to each member. The vids depend only on the set of digests."""
    members = members.with_columns(vid=NATURAL_VID)
    if not all_distinct(members["vid"]):
        place = pl.int_range(pl.len())
        members = members.sort("digest").with_columns(vid=(pl.col("vid") - place).cum_max() + place)
    return members


def displaced(members: pl.DataFrame) -> dict[bytes, int]:
    """Return the vids that a collision moved, by digest. While they stay the same, so does every member's vid."""
    return dict(members.select("digest", "vid").filter(pl.col("vid") != NATURAL_VID).iter_rows())


def partition_of(key: str | pl.Expr, count: int) -> pl.Expr:
    """Return the number of the partition that a key belongs to.

    Each partition has a range of keys, so a vid that a collision has moved stays beside its digest.
    """
    return (pl.coalesce(key) % KEY_RANGE).cast(pl.Int64) * count // KEY_RANGE


def is_in_partition(key: str | pl.Expr, number: int, count: int) -> pl.Expr:
    """Test whether a key belongs to one of `count` partitions. With only one, the key is not even computed."""
    return partition_of(key, count) == number if count > 1 else pl.lit(True)


def member_partition_key(source: str | pl.Expr) -> pl.Expr:
    """Return the partition key of the member whose ID is in the column `id`, whether or not that member exists."""
    ref = pl.concat_str(pl.lit(source) if isinstance(source, str) else source, "id", separator=":")
    return ref.map_batches(_natural_vids, pl.Int64, is_elementwise=True)


def pid_partition_key(column: str = "pid") -> pl.Expr:
    """Return the first 48 bits of a PID, which are random. So partitions of PIDs follow each other in sorted order."""
    digits = pl.col(column).str.slice(2, 10).str.replace_many(list("jkmnpqrstvwxyz"), list("ijklmnopqrstuv"))
    return digits.str.to_integer(base=32)


def text_partition_key(*columns: str) -> pl.Expr:
    """Return a partition key for the values in some columns."""
    text = pl.concat_str((pl.col(name).cast(pl.String).fill_null("") for name in columns), separator="\0")
    return text.map_batches(_checksums, pl.Int64, is_elementwise=True) * 2**16


def _digests_of_refs(refs: pl.Series) -> pl.Series:
    found = [blake2b(ref, digest_size=16).digest() for ref in refs.cast(pl.Binary).to_list()]
    return pl.Series("digest", found, pl.Binary)


def _natural_vids(refs: pl.Series) -> pl.Series:
    return _digests_of_refs(refs).to_frame().select(NATURAL_VID).to_series()


def _checksums(texts: pl.Series) -> pl.Series:
    return pl.Series(list(map(crc32, texts.cast(pl.Binary).to_list())), dtype=pl.Int64)


MEMBER_KEY = member_partition_key(pl.col("source"))  # of the member in the columns `source` and `id`
