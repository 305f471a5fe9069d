"""Stops a run that would take a missing or truncated feed for a mass deletion."""

from graphres.errors import GraphresError, counted


def too_many_pairs_gone(missing: int, previous: int) -> bool:
    return missing > 100 and missing > 0.2 * previous


def too_many_records_gone(missing: int, previous: int) -> bool:
    return (
        0 < missing == previous or (missing > 10 and missing > 0.5 * previous) or too_many_pairs_gone(missing, previous)
    )


def refusal(source: str, missing: int, previous: int, noun: str, cause: str) -> GraphresError:
    return GraphresError(
        f'Source "{source}" would lose {missing:,} of its {counted(previous, noun)}: {cause}. '
        "Nothing was changed. If the deletion is real, run again with --allow-deletes."
    )
