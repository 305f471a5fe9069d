"""Minting PIDs."""

import hmac
import re
import secrets
from hashlib import blake2b

import polars as pl

from graphres.model.terms import Level

_ALPHABET = b"0123456789abcdefghjkmnpqrstvwxyz"  # Crockford's base 32
_PREFIX = {"entity": "e", "household": "h"}
PID = re.compile(r"[eh]_[0-9a-z]{26}")


def mint(secret: bytes, level: Level, run: int, digests: pl.Series) -> pl.Series:
    """Make a new PID for each group, from the digest of its smallest member: 128 bits in 26 characters.

    They are BLAKE2b keyed with HMAC(secret, level, run), which costs a quarter of an HMAC for each group.
    """
    import numpy as np  # here, as a lookup starts sooner without it

    keyed = blake2b(key=hmac.digest(secret, f"{level}:{run}".encode(), "sha256"), digest_size=16)

    def sign(digest: bytes) -> bytes:
        signer = keyed.copy()
        signer.update(digest)
        return signer.digest()

    high, low = np.frombuffer(b"".join(map(sign, digests.to_list())), ">u8").reshape(-1, 2).T.astype(np.uint64)
    letters = np.empty((len(digests), 26), np.uint8)
    for place in reversed(range(26)):
        letters[:, place] = low & 31
        low >>= 5
        low |= high << 59
        high >>= 5
    text = np.frombuffer(_ALPHABET, np.uint8)[letters].view("S26").ravel()
    return f"{_PREFIX[level]}_" + pl.Series("pid", text, pl.Binary).cast(pl.String)


def random_pid() -> str:
    """Make a new PID at random. It is for FastPath, which cannot know what a run will make of the group."""
    number = secrets.randbits(128)
    return f"{_PREFIX['entity']}_" + bytes(_ALPHABET[number >> shift & 31] for shift in range(125, -1, -5)).decode()
