"""Minting PIDs, and following their redirects."""

import hmac
import re

import polars as pl

from graphres.config.identifiers import Level

_ALPHABET = b"0123456789abcdefghjkmnpqrstvwxyz"  # Crockford's base 32
_PREFIX = {"entity": "e", "household": "h"}
PID = re.compile(r"[eh]_[0-9a-z]{26}")


def mint(secret: bytes, level: Level, run: int, keys: pl.Series) -> pl.Series:
    """A PID for each group, from the key of its smallest member: 128 bits of HMAC-SHA256, in 26 characters."""
    import numpy as np  # here, as a lookup starts sooner without it

    keyed = hmac.new(secret, f"{level}:{run}:".encode(), "sha256")

    def sign(key: bytes) -> bytes:
        signer = keyed.copy()
        signer.update(key)
        return signer.digest()[:16]

    digests = np.frombuffer(b"".join(map(sign, keys.cast(pl.Binary))), np.uint8).reshape(-1, 16)
    bits = np.pad(np.unpackbits(digests, axis=1), ((0, 0), (2, 0))).reshape(-1, 26, 5)
    letters = np.frombuffer(_ALPHABET, np.uint8)[np.packbits(bits, axis=2)[:, :, 0] >> 3]
    return f"{_PREFIX[level]}_" + pl.Series("pid", letters.view("S26").ravel(), pl.Binary).cast(pl.String)


def follow(pids: pl.LazyFrame, pid: str) -> list[dict[str, str]]:
    """The rows of `pid` and of each PID that it redirects through, ending in an active or retired one.

    Empty if the store never issued it.
    """
    chain = pids.filter(pid=pid).collect().to_dicts()
    while chain and chain[-1]["status"] == "merged":
        chain += pids.filter(pid=chain[-1]["into"]).collect().to_dicts()
    return chain
