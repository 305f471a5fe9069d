"""Counts what a run does to each source's rows, for its report and its guard."""

from typing import NamedTuple


class Tally(NamedTuple):
    """How many of a source's rows a run read, and what that did to the stored ones."""

    read: int = 0
    added: int = 0
    changed: int = 0
    deleted: int = 0
    lost: int = 0  # those of the deleted that a delivery lacks, or that new settings delete early
    previous: int = 0  # the rows that could have been lost
