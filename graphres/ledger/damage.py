"""Tells when a file of the store is not as the store left it, and says how to restore it."""

import os
from collections.abc import Iterable
from pathlib import Path

from graphres.core.errors import GraphresError

_ENDINGS = {".parquet": b"PAR1", ".json": b"\n}"}  # of a table's file, and of a model's, which is indented
_SMALLEST_PARQUET = 12  # bytes. It starts as it ends


class Damaged(GraphresError):
    """A file of the store is missing, cut short, or not the store's own."""

    def __init__(self, file: Path, fault: str, loss: str = "") -> None:
        super().__init__(
            f"{file} {fault}. {loss}{' ' if loss else ''}Put the store's latest copy of that file back. If there is "
            "none, replace the whole store by a backup, run `graphres rebuild`, and repeat the erasures made since."
        )

    def __reduce__(self) -> tuple[type[GraphresError], tuple[str]]:
        return GraphresError, (str(self),)  # as a task on Spark sends it to the driver


def check_whole(files: Iterable[Path]) -> None:
    """Raise if one of these files of tables or models is missing or cut short. Only their last bytes are read."""
    for file in files:
        try:
            with file.open("rb", buffering=0) as opened:
                size = opened.seek(0, os.SEEK_END)
                opened.seek(max(size - _SMALLEST_PARQUET, 0))
                tail = opened.read()
        except FileNotFoundError:
            raise Damaged(file, "is missing") from None
        if size < _SMALLEST_PARQUET or not tail.endswith(_ENDINGS[file.suffix]):
            raise Damaged(file, "is cut short")
