"""What every step is given."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from graphres.config.identifiers import Level
from graphres.engines.base import Engine, Param
from graphres.steps.tiers import PARAMS


@dataclass(frozen=True)
class Job:
    """One level of one run. Its methods are the engine's, with the parameters that all queries share."""

    engine: Engine
    level: Level
    number: int  # of the run; vertices that it touches are marked with it
    shards: int = 1

    def run(self, query: str, **params: Param) -> int:
        return self.engine.run(query, **self._with(params))

    def fill(self, table: str, query: str, **params: Param) -> int:
        return self.engine.fill(table, query, **self._with(params))

    def read(self, query: str, schema: dict[str, Any], **params: Param) -> pl.DataFrame:
        return self.engine.read(query, schema, **self._with(params))

    def _with(self, params: dict[str, Param]) -> dict[str, Param]:
        return {**PARAMS, "run": self.number, "level": self.level, "shards": self.shards, **params}
