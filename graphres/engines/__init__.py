"""The graph databases. Nothing outside this folder asks which one it has."""

from pathlib import Path

from graphres.engines.base import Engine, Stamp
from graphres.errors import GraphresError

__all__ = ["Engine", "Stamp", "open_engine"]


def open_engine(url: str, store: Path) -> Engine:
    """The engine that `url` names. The embedded one keeps its file in the folder `store`."""
    if url == "embedded":
        from graphres.engines.ladybug import Ladybug

        return Ladybug(store)
    scheme = url.partition("://")[0]  # the rest might hold a password
    raise GraphresError(f'"{scheme}" is not an engine. Set engine to "embedded".')
