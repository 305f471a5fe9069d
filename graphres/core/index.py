"""An index in memory, for a process that answers many questions about a few rows each."""

import numpy as np
import polars as pl
from numpy.typing import NDArray


class Index:
    """Finds the rows that hold a hash."""

    def __init__(self, hashes: pl.Series, rows: pl.Series | None = None) -> None:
        present = hashes.is_not_null()
        values = hashes.filter(present).to_numpy()
        order = np.argsort(values)
        self._hashes, self._rows = values[order], (present.arg_true() if rows is None else rows).to_numpy()[order]

    def __getitem__(self, value: int) -> NDArray[np.uint32]:
        sought = np.uint64(value)
        return self._rows[self._hashes.searchsorted(sought) : self._hashes.searchsorted(sought, "right")]
